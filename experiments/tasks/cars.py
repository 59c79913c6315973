"""MountainCar with continuous actions."""

import jax.numpy as jnp

import pseudocount_jax as pc
from experiments.tasks.wrapping import repaid


def sparse_car(num_envs: int) -> pc.envs.Environment:
    """The only reward is 1, at the goal, and an episode has 500 steps."""
    config = pc.envs.GymnaxConfig(max_episode_steps=500)
    car = pc.envs.gymnax("MountainCarContinuous-v0", num_envs, config)
    return repaid(car, lambda timestep: jnp.float32(timestep.terminated))
