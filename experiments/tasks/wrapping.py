"""Changes an environment, and keeps what the environment knows of its own state."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

import pseudocount_jax as pc
from pseudocount_jax.envs import Environment, TimeStep


def extended(
    env: Environment,
    start: Callable[[jax.Array], Any],
    follow: Callable[[Any, Any, TimeStep], tuple[Any, jax.Array]],
    **changes: Any,
) -> Environment:
    """Its state is (own, inner).

    Args:
        env: the inner environment.
        start: `key -> own`.
        follow: `(own, inner, timestep) -> (own, observations)`, after each reset and step.
        **changes: other fields of the new environment.
    """

    def shown(own: Any, inner: Any, timestep: TimeStep) -> tuple:
        own, observation = follow(own, inner, timestep)
        return (own, inner), dataclasses.replace(timestep, observation=observation)

    def of_inner(reader: Any) -> Any:
        return reader and (lambda state: reader(state[1]))

    readers = {
        n: of_inner(getattr(env, n)) for n in ("draw", "positions", "measures", "count_keys")
    }
    return dataclasses.replace(
        env,
        reset=lambda key: shown(start(jax.random.fold_in(key, 2**31)), *env.reset(key)),
        step=lambda state, actions: shown(state[0], *env.step(state[1], actions)),
        **readers | changes,
    )


def repaid(env: Environment, pay: Callable[[TimeStep], jax.Array]) -> Environment:
    """Each step's reward is `pay(timestep)`."""

    def step(state: Any, actions: jax.Array) -> tuple:
        state, timestep = env.step(state, actions)
        return state, dataclasses.replace(timestep, reward=pay(timestep))

    return dataclasses.replace(env, step=step)


def with_cells_counted(env: Environment, side: int) -> pc.envs.Environment:
    """Each episode's `cells` are the distinct ones that it entered, in a square grid."""

    def follow(entered: jax.Array, inner: Any, timestep: TimeStep) -> tuple:
        row, column = env.positions(inner).T
        entered &= ~timestep.first[:, None]
        entered = entered.at[jnp.arange(env.num_envs), row * side + column].set(True)
        return entered, timestep.observation

    return extended(
        env,
        lambda key: jnp.zeros((env.num_envs, side * side), bool),
        follow,
        measures=lambda state: {"cells": state[0].sum(axis=1)},
    )
