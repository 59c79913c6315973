"""The maze with a television, which shows fresh noise while the agent is in the first room."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

import pseudocount_jax as pc

SCREEN, GREYS = 4, np.array([0, 128, 255], np.uint8)


def noisy_maze(num_envs: int) -> pc.envs.Environment:
    maze = pc.envs.maze(num_envs)
    height, width, _ = maze.observation_shape

    def shown(key: jax.Array, inner: object, timestep: pc.envs.TimeStep) -> tuple:
        key, noise_key = jax.random.split(key)
        noise = jax.random.choice(noise_key, GREYS, (num_envs, SCREEN, SCREEN, 1))
        noise = jnp.where((timestep.room == 0)[:, None, None, None], noise, 0)
        margin = jnp.pad(noise, ((0, 0), (0, height - SCREEN), (0, 0), (0, 0)))
        observation = jnp.concatenate([timestep.observation, margin], axis=2)
        return (key, inner), dataclasses.replace(timestep, observation=observation)

    return dataclasses.replace(
        maze,
        reset=lambda key: shown(key, *maze.reset(key)),
        step=lambda state, actions: shown(state[0], *maze.step(state[1], actions)),
        positions=None,
        observation_shape=(height, width + SCREEN, 1),
    )
