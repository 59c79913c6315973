"""Tasks whose observations hold something that does not matter."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import pseudocount_jax as pc
from experiments.tasks.fixed_labyrinths import distances_from_start, labyrinth
from experiments.tasks.wrapping import extended
from pseudocount_jax.envs import Environment, TimeStep

GREYS = np.array([0, 128, 255], np.uint8)


def maze_with_static(num_envs: int, *, columns: int = 9) -> Environment:
    """Fresh noise fills so many columns beside the maze, at every step. Nine are 41% of it all."""
    return _with_noise(pc.envs.maze(num_envs), 13, columns)


def labyrinth_with_static(num_envs: int, *, side: int) -> Environment:
    """Fresh noise fills two columns beside the labyrinth, at every step."""
    return _with_noise(labyrinth(num_envs, side=side), side, 2)


def labyrinth_with_tv(num_envs: int, *, side: int) -> Environment:
    """A screen of 3×3 pixels shows fresh noise while the agent is within two steps of the start."""
    is_near = distances_from_start(side) <= 2
    return _with_noise(labyrinth(num_envs, side=side), 3, 3, lambda at: jnp.asarray(is_near)[*at.T])


def _with_noise(
    env: Environment,
    rows: int,
    columns: int,
    is_on: Callable[[jax.Array], jax.Array] = lambda positions: positions[:, 0] >= 0,
) -> Environment:
    height, width, _ = env.observation_shape
    greys = GREYS if env.has_frames else np.float32([0, 0.5, 1])

    def follow(key: jax.Array, inner: Any, timestep: TimeStep) -> tuple:
        key, noise_key = jax.random.split(key)
        noise = jax.random.choice(noise_key, greys, (env.num_envs, rows, columns, 1))
        noise = jnp.where(is_on(env.positions(inner))[:, None, None, None], noise, 0)
        margin = jnp.pad(noise, ((0, 0), (0, height - rows), (0, 0), (0, 0)))
        return key, jnp.concatenate([timestep.observation, margin], axis=2)

    return extended(env, lambda key: key, follow, observation_shape=(height, width + columns, 1))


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
