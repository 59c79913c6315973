"""MountainCar with a reward of 1 at the goal, and no other."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

import pseudocount_jax as pc

CELLS_A_SIDE = 20


def sparse_car(num_envs: int, *, limit: int = 500) -> pc.envs.Environment:
    """Its actions are continuous. For coverage, its plane of places and speeds is cut into cells."""
    config = pc.envs.GymnaxConfig(max_episode_steps=limit)
    car = pc.envs.gymnax("MountainCarContinuous-v0", num_envs, config)

    def paid(inner: Any, timestep: pc.envs.TimeStep) -> tuple:
        reward = jnp.float32(timestep.terminated)
        return (timestep.observation, inner), dataclasses.replace(timestep, reward=reward)

    def cells(state: tuple) -> jax.Array:
        return jnp.int32((state[0] + 1) / 2 * CELLS_A_SIDE).clip(0, CELLS_A_SIDE - 1)

    return dataclasses.replace(
        car,
        reset=lambda key: paid(*car.reset(key)),
        step=lambda state, actions: paid(*car.step(state[1], actions)),
        positions=cells,
        draw=None,
    )
