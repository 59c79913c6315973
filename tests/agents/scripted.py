"""An environment and a bonus whose every number can be followed by hand."""

import jax.numpy as jnp

import pseudocount_jax as pc
from pseudocount_jax.agents.rollout import play, with_bonus


def collect(env, bonus, policy, actor, key, steps):
    return with_bonus(bonus, *play(env, policy, actor, key, steps))


def scripted_env(rewards, terminated_at=(), truncated_at=(), rooms=None):
    """One environment whose observation after t steps is t. The lists are indexed by t − 1."""
    times = range(len(rewards) + 1)
    terminated = jnp.array([t in terminated_at for t in times])
    truncated = jnp.array([t in truncated_at for t in times])
    first = jnp.array([t == 0 or t - 1 in (*terminated_at, *truncated_at) for t in times])

    def show(time):
        return time, pc.envs.TimeStep(
            observation=time.astype(jnp.uint8).reshape(1, 1, 1, 1),
            reward=jnp.array([0, *rewards], jnp.float32)[time],
            terminated=terminated[time],
            truncated=truncated[time],
            first=first[time],
            room=jnp.array([0, *(rooms or [0] * len(rewards))])[time],
        )

    return pc.envs.Environment(
        reset=lambda key: show(jnp.zeros(1, jnp.int32)),
        step=lambda time, actions: show(time + 1),
        num_envs=1,
        num_actions=2,
        observation_shape=(1, 1, 1),
        max_episode_steps=4,
        num_rooms=9,
    )


def tenth_of_the_observation():
    """Its state is the sum of the observations that it was allowed to learn."""

    def update_many(state, rollout, mask=None, *, first=None):
        learnt = jnp.where(mask, rollout[..., 0, 0, 0].astype(jnp.float32), 0)
        return state + learnt.sum(), learnt / 10, None

    return pc.bonus.Bonus(lambda key, example, num_envs: jnp.float32(0), None, None, update_many)
