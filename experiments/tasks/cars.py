"""MountainCar with continuous actions. For coverage, its plane of places and speeds has cells."""

import jax
import jax.numpy as jnp

import pseudocount_jax as pc
from experiments.tasks.wrapping import extended, repaid

CELLS_A_SIDE = 20


def car(num_envs: int, limit: int | None = None) -> pc.envs.Environment:
    """Every push costs, and the goal pays 100."""
    config = pc.envs.GymnaxConfig(max_episode_steps=limit)

    def cells(state: tuple) -> jax.Array:
        return jnp.int32((state[0] + 1) / 2 * CELLS_A_SIDE).clip(0, CELLS_A_SIDE - 1)

    return extended(
        pc.envs.gymnax("MountainCarContinuous-v0", num_envs, config),
        lambda key: None,
        lambda _, inner, timestep: (timestep.observation, timestep.observation),
        positions=cells,
    )


def sparse_car(num_envs: int) -> pc.envs.Environment:
    """The only reward is 1, at the goal, and an episode has 500 steps."""
    return repaid(car(num_envs, 500), lambda timestep: jnp.float32(timestep.terminated))
