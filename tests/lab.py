"""Parts as a researcher would write them."""

import flax.linen as nn
import jax
import jax.numpy as jnp

import pseudocount_jax as pc


def corridor(num_envs, *, length=4, prize=1.0):
    """Action 1 goes right. The end pays `prize`, and an episode has twice `length` steps."""

    def endings(state):
        arrived = state["place"] == length
        return arrived, (state["steps"] == 2 * length) & ~arrived

    def show(state):
        terminated, truncated = endings(state)
        return state, pc.envs.TimeStep(
            observation=jax.nn.one_hot(state["place"], length + 1),
            reward=prize * terminated.astype(jnp.float32),
            terminated=terminated,
            truncated=truncated,
            first=state["steps"] == 0,
            room=jnp.zeros(num_envs, jnp.int32),
        )

    def step(state, actions):
        moved = {"place": state["place"] + actions, "steps": state["steps"] + 1}
        ended = jnp.logical_or(*endings(state))
        return show(jax.tree.map(lambda part: jnp.where(ended, 0, part), moved))

    return pc.envs.Environment(
        reset=lambda key: show(dict.fromkeys(("place", "steps"), jnp.zeros(num_envs, jnp.int32))),
        step=step,
        has_frames=False,
        num_envs=num_envs,
        num_actions=2,
        observation_shape=(length + 1,),
        max_episode_steps=2 * length,
    )


def pairs(env, *, beta=0.5, power=0.5):
    """Counts of each state and action.

    Args:
        power: how fast the bonus falls.
    """
    size = int(jnp.prod(jnp.array(env.observation_shape)))

    def start(key, transition, num_envs):
        return {"pairs/seen.so far": jnp.zeros((size, env.num_actions))}

    def step(state, transitions, mask, first):
        at = transitions.observation.reshape(-1, size).argmax(axis=1), transitions.action
        counts = state["pairs/seen.so far"].at[at].add(mask.astype(jnp.float32))
        info = {"Steps Seen": counts.sum(), "went": transitions.action, "table": counts}
        return {"pairs/seen.so far": counts}, beta * counts[at] ** -power, info

    return pc.bonus.from_step(start, step)


def narrow(env, *, widths=(6,)):
    layers = [nn.Dense(width, kernel_init=nn.initializers.orthogonal()) for width in widths]
    return nn.Sequential([lambda x: x.reshape(len(x), -1), *layers, nn.tanh])


OWN = {"env": "tests.lab:corridor", "bonus": "tests.lab:pairs", "network": "tests.lab:narrow"}
SMALL = {"agent": "a2c", "num_envs": 4, "seeds": 2, "frames": 400, "log_every": 100}


def explore_then_commit(prior, *, steps, share=0.5):
    """A bandit policy. The state is each arm's pulls and rewards."""

    def select(state, key):
        time = state[0].sum().astype(int)
        return jnp.where(
            time < share * steps, time % prior.num_arms, (state[1] / state[0]).argmax()
        )

    def update(state, arm, reward):
        return state.at[:, arm].add(jnp.array([1, reward]))

    return pc.bandits.Policy(
        lambda key: jnp.zeros((2, prior.num_arms)), select, update, prior.num_arms
    )
