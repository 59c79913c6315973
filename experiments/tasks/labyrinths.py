"""Mazes of corridors, seen whole, that pay nothing."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from scipy.sparse import coo_array, csgraph

import pseudocount_jax as pc
from experiments.tasks.wrapping import with_cells_counted
from pseudocount_jax.envs import Environment

SIDE = 21
FLOOR_CELLS = 2 * (SIDE // 2) ** 2 - 1
MOVES = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]], np.int32)
_LAYOUTS = 4096
# The agent alone is green.
_GREEN = np.float32([0, 1, 0])
_WALL_COLOURS = np.float32([[1, 0, 0], [0, 0, 1], [1, 0, 1], [1, 0, 0.5], [0.5, 0, 1]])


@functools.cache
def layouts(count: int, side: int = SIDE) -> np.ndarray:
    """The walls, [count, side, side]. Each has one way between any two cells."""
    random, cells = np.random.default_rng(0), np.arange(side**2).reshape(side, side)[1::2, 1::2]
    ends = np.hstack([np.stack([own[:-1].ravel(), own[1:].ravel()]) for own in (cells, cells.T)])
    walls = np.ones((count, side**2), bool)
    for own in walls:
        lengths = coo_array((1 + random.random(ends.shape[1]), np.int32(ends)), (side**2,) * 2)
        one, other = csgraph.minimum_spanning_tree(lengths).nonzero()
        own[np.concatenate([one, other, (one + other) // 2])] = False
    return walls.reshape(count, side, side)


def _with_agent(picture: jax.Array, place: jax.Array) -> jax.Array:
    rows, columns = np.indices((SIDE, SIDE, 1))[:2]
    return jnp.where((rows == place[0]) & (columns == place[1]), _GREEN[None, None], picture)


def disco_maze(num_envs: int) -> Environment:
    """NGU's: each wall takes a random colour at each step, and to walk into one ends the episode.

    An episode has one of 4,096 layouts, and starts anywhere.
    """
    walls = layouts(_LAYOUTS)

    def shown(key: jax.Array, layout: jax.Array, place: jax.Array) -> tuple:
        colours = jax.random.choice(key, _WALL_COLOURS, (SIDE, SIDE))
        picture = jnp.asarray(walls)[layout][..., None] * colours
        return (layout, place), _with_agent(picture, place)

    def reset(key: jax.Array) -> tuple:
        keys = jax.random.split(key, 3)
        place = 2 * jax.random.randint(keys[0], (2,), 0, SIDE // 2) + 1
        return shown(keys[1], jax.random.randint(keys[2], (), 0, _LAYOUTS), place)

    def step(key: jax.Array, state: tuple, action: jax.Array) -> tuple:
        layout, place = state
        target = place + jnp.asarray(MOVES)[action]
        crashed = jnp.asarray(walls)[layout, *target]
        return *shown(key, layout, jnp.where(crashed, place, target)), 0.0, crashed

    env = pc.envs.from_functions(
        reset,
        step,
        num_envs,
        num_actions=len(MOVES),
        max_episode_steps=500,
        position=lambda state: state[1],
        picture=lambda seen: (255 * seen.mean(axis=-1)).astype(jnp.uint8),
        slow_reset=True,
    )
    return with_cells_counted(env, SIDE)


class Surroundings(nn.Module):
    """A policy's network, which reads the 5×5 pixels around the green one."""

    @nn.compact
    def __call__(self, pictures: jax.Array) -> jax.Array:
        def around(picture: jax.Array) -> jax.Array:
            green = picture[..., 1]
            corner = [jnp.int32(green.sum(axis) @ np.arange(SIDE, dtype="f")) for axis in (1, 0)]
            rows, columns = (start + np.arange(-2, 3, dtype=np.int32) for start in corner)
            return picture.at[rows[:, None], columns[None]].get(mode="clip").ravel()

        return nn.relu(nn.Dense(128)(jax.vmap(around)(pictures)))


def surroundings(env: Environment) -> nn.Module:
    return Surroundings()
