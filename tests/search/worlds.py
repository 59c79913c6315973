import jax
import jax.numpy as jnp

import pseudocount_jax as pc

LENGTH = 12


def errand(num_envs, *, cost=0.0, prize=10.0):
    """A key at the corridor's far end pays 1, unseen, and opens a door at the start. A step slips
    one time in ten."""

    def step(key, state, action):
        place, had_key = state
        move = jnp.where(jax.random.uniform(key) < 0.1, 0, 2 * action - 1)
        place = jnp.clip(place + move, 0, LENGTH)
        has_key = had_key | (place == LENGTH)
        is_out = has_key & (place == 0)
        reward = (has_key & ~had_key) + jnp.where(is_out, prize, 0) - cost
        return (place, has_key), jax.nn.one_hot(place, LENGTH + 1), reward, is_out

    def reset(key):
        return (jnp.int32(0), jnp.bool_(False)), jax.nn.one_hot(0, LENGTH + 1)

    return pc.envs.from_functions(reset, step, num_envs, num_actions=2, max_episode_steps=200)


def picture(observation):
    """Wide enough that the corridor is one scene."""
    return jnp.pad(255 * observation, (0, 30)).astype(jnp.uint8)[None]


def counts(env, *, power=0.5):
    def step(seen, steps, mask, first):
        place = steps.next_observation.argmax(axis=1)
        seen = seen.at[place].add(mask.astype(jnp.float32))
        return seen, jnp.maximum(seen[place], 1) ** -power, {}

    return pc.bonus.from_step(lambda *_: jnp.zeros(LENGTH + 1), step)


def played(env, key, actions):
    """The score, whether the episode has ended, and the last observation."""
    (state, timestep), step, scores = jax.jit(env.reset)(key), jax.jit(env.step), [0.0]
    for action in actions:
        assert not timestep.last[0]
        state, timestep = step(state, jnp.asarray(action, env.zero_actions().dtype)[None])
        scores.append(scores[-1] + float(timestep.reward[0]))
    return scores[-1], bool(timestep.last[0]), timestep.observation[0]
