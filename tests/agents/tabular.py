"""Q-learning on a table, as a user would write it, with the mistakes that one could make."""

import jax
import jax.numpy as jnp

import pseudocount_jax as pc


def corridor(num_envs, *, length=4):
    """Only the far end pays."""

    def step(key, place, action):
        place = jnp.clip(place + 2 * action - 1, 0, length - 1)
        return place, jax.nn.one_hot(place, length), place == length - 1, place == length - 1

    return pc.envs.from_functions(
        lambda key: (0, jax.nn.one_hot(0, length)),
        step,
        num_envs,
        num_actions=2,
        max_episode_steps=6,
        position=lambda place: jnp.array([0, place]),
        measures=lambda place: {"Last place": place},
    )


def tabular(env, bonus, *, step_size=0.5, fault=""):
    def init(key, observation):
        return jnp.zeros((observation.size, env.num_actions), jnp.float32)

    def act(q, key, observations):
        values = q[observations.reshape(len(observations), -1).argmax(1)]
        actions = jax.random.categorical(key, 5 * values) + 2 * (fault == "range")
        return actions, {"value": values.max(1)}

    def learn(q, key, rollout):
        def update(q, step):
            x, after = step.observation.argmax(), step.next_observation.argmax()
            ends = step.terminated | (step.truncated & (fault == "truncation"))
            target = step.reward + step.bonus * (fault != "bonus") + 0.9 * ~ends * q[after].max()
            error = (target - q[x, step.action]) * (step.mask | (fault == "mask"))
            return q.at[x, step.action].add(step_size * error), error

        steps = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), rollout)
        q, errors = jax.lax.scan(update, q, steps)
        return q / 0 if fault == "nan" else q, {"TD error": abs(errors).mean()}

    return pc.agents.from_functions(env, bonus, init, act, learn, rollout_steps=8)
