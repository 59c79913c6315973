"""Mazes of corridors that keep their layout. Any cell that is farthest from the start is a goal."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.sparse import csgraph

import pseudocount_jax as pc
from experiments.tasks.labyrinths import MOVES, layouts
from pseudocount_jax.envs import Environment


def distances_from_start(side: int) -> np.ndarray:
    """[side, side], with −1 at the walls."""
    floor = np.argwhere(~layouts(1, side)[0])
    steps = csgraph.shortest_path(np.abs(floor[:, None] - floor[None]).sum(axis=2) == 1)
    distances = np.full((side, side), -1)
    # In a tree, the cell farthest from any other is an end of the longest way.
    distances[*floor.T] = steps[steps[0].argmax()]
    return distances


def labyrinth(num_envs: int, *, side: int, has_goal: bool = True) -> Environment:
    """It is seen whole, with a floor of 0, walls of ½ and an agent of 1. The goal pays 1."""
    distances = distances_from_start(side)
    rows, columns = np.indices((side, side))

    def shown(place: jax.Array) -> tuple:
        here = (rows == place[0]) & (columns == place[1])
        return place, jnp.where(here, 1, np.float32(distances < 0) / 2)[..., None]

    def step(key: jax.Array, place: jax.Array, action: jax.Array) -> tuple:
        place, arrived = _walked(distances, place, jnp.asarray(MOVES)[action])
        return *shown(place), arrived & has_goal, arrived & has_goal

    return pc.envs.from_functions(
        lambda key: shown(jnp.int32(np.argwhere(distances == 0)[0])),
        step,
        num_envs,
        num_actions=len(MOVES),
        max_episode_steps=2 * int(distances.max()),
        position=lambda place: place,
        picture=lambda seen: jnp.uint8(255 * seen[..., 0]),
        picture_levels=3,
    )


def continuous_labyrinth(num_envs: int, *, side: int) -> Environment:
    """The agent sees only its row and column, in [−1, 1]. A step is from ½ to 1 cell long."""
    distances = distances_from_start(side)

    def shown(place: jax.Array) -> tuple:
        return place, 2 * place / side - 1

    def step(key: jax.Array, place: jax.Array, action: jax.Array) -> tuple:
        move = jnp.asarray(MOVES)[action] * jax.random.uniform(key, minval=0.5)
        place, arrived = _walked(distances, place, move)
        return *shown(place), arrived, arrived

    return pc.envs.from_functions(
        lambda key: shown(np.argwhere(distances == 0)[0] + jax.random.uniform(key, (2,))),
        step,
        num_envs,
        num_actions=len(MOVES),
        max_episode_steps=3 * int(distances.max()),
        position=jnp.int32,
    )


def _walked(
    distances: np.ndarray, place: jax.Array, move: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Where the agent is then, and whether that is the goal. A move into a wall does nothing."""
    distance = jnp.asarray(distances)[*jnp.int32(place + move)]
    return jnp.where(distance < 0, place, place + move), distance == distances.max()
