"""Tasks whose observations hold something that does not matter."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import pseudocount_jax as pc
from experiments.tasks.wrapping import extended
from pseudocount_jax.envs import Environment, TimeStep

GREYS = np.array([0, 128, 255], np.uint8)


def maze_with_static(num_envs: int, *, columns: int = 9) -> Environment:
    """Fresh noise fills so many columns beside the maze, at every step. Nine are 41% of it all."""
    return _beside_maze(num_envs, 13, columns, lambda timestep: timestep.room >= 0)


def maze_with_tv(num_envs: int, *, screen: int = 4) -> Environment:
    """A square of so many pixels a side shows fresh noise while the agent is in the first room."""
    return _beside_maze(num_envs, screen, screen, lambda timestep: timestep.room == 0)


def _beside_maze(
    num_envs: int, rows: int, columns: int, is_on: Callable[[TimeStep], jax.Array]
) -> Environment:
    maze = pc.envs.maze(num_envs)
    height, width, _ = maze.observation_shape

    def follow(key: jax.Array, inner: Any, timestep: TimeStep) -> tuple:
        key, noise_key = jax.random.split(key)
        noise = jax.random.choice(noise_key, GREYS, (num_envs, rows, columns, 1))
        noise = jnp.where(is_on(timestep)[:, None, None, None], noise, 0)
        margin = jnp.pad(noise, ((0, 0), (0, height - rows), (0, 0), (0, 0)))
        return key, jnp.concatenate([timestep.observation, margin], axis=2)

    return extended(maze, lambda key: key, follow, observation_shape=(height, width + columns, 1))


def multiroom_with_clock(num_envs: int, *, layout: str = "N7-S4") -> Environment:
    """The view in one row, and then the share of the episode's time that has passed."""
    rooms = pc.envs.minigrid(f"MiniGrid-MultiRoom-{layout}-v0", num_envs)

    def follow(own: None, inner: Any, timestep: TimeStep) -> tuple:
        clock = inner.steps[:, None] / rooms.max_episode_steps
        return own, jnp.hstack([timestep.observation.reshape(num_envs, -1), clock])

    return extended(
        rooms,
        lambda key: None,
        follow,
        observation_shape=(math.prod(rooms.observation_shape) + 1,),
        picture=lambda seen: rooms.picture(seen[:-1].reshape(rooms.observation_shape)),
    )
