"""Draws MultiRoom's chains of rooms, with the chances that the minigrid package gives them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import tree_where

SIDE, SMALLEST = 25, 4
HEADINGS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]], np.int32)  # east, south, west and north
_TRIES_A_ROOM, _CHAINS_AT_ONCE = 8, 4


class Rooms(NamedTuple):
    """Each is [..., 2], as x and y. Sizes include the walls."""

    corner: jax.Array
    size: jax.Array
    door: jax.Array  # by which it is entered


def draw_rooms(key: jax.Array, count: int, largest: int) -> Rooms:
    """Chains are begun afresh until one has room for all `count`."""

    def attempt(carry: tuple) -> tuple:
        keys = jax.random.split(carry[0], _CHAINS_AT_ONCE + 1)
        chains, are_whole = jax.vmap(lambda key: _chain(key, count, largest))(keys[1:])
        return keys[0], jax.tree.map(lambda leaf: leaf[are_whole.argmax()], chains), are_whole.any()

    nothing = Rooms(*jnp.zeros((3, count, 2), jnp.int32))
    return jax.lax.while_loop(lambda carry: ~carry[2], attempt, (key, nothing, False))[1]


def _chain(key: jax.Array, count: int, largest: int) -> tuple[Rooms, jax.Array]:
    draws = jax.random.uniform(key, (count, _TRIES_A_ROOM, 5), jnp.float32)
    corner = _between(draws[0, 0, :2], 0, SIDE - 3)
    first = Rooms(corner, _between(draws[0, 0, 2:4], SMALLEST, largest), corner)

    def extend(carry: tuple, step: tuple) -> tuple[tuple, jax.Array]:
        (rooms, heading), (index, draws) = carry, step
        last = jax.tree.map(lambda leaf: leaf[index - 1], rooms)
        tries, headings = jax.vmap(lambda own: _next_to(last, heading, own, largest))(draws)
        is_earlier = jnp.arange(count) < index - 1  # the last shares a wall with it
        fits = jax.vmap(lambda room: _fits(room) & ~(_meets(room, rooms) & is_earlier).any())(tries)
        chosen = jax.tree.map(lambda leaf: leaf[fits.argmax()][None], tries)
        chosen = jax.tree.map(lambda leaf: leaf.repeat(count, axis=0), chosen)
        rooms = tree_where(jnp.arange(count) == index, chosen, rooms)
        return (rooms, headings[fits.argmax()]), fits.any()

    start = jax.tree.map(lambda leaf: jnp.tile(leaf, (count, 1)), first), jnp.int32(0)
    (rooms, _), fits = jax.lax.scan(extend, start, (jnp.arange(1, count), draws[1:]))
    return rooms, _fits(first) & fits.all()


def _next_to(
    last: Rooms, came_by: jax.Array, draws: jax.Array, largest: int
) -> tuple[Rooms, jax.Array]:
    """A room beyond any wall of `last` but the one that it was entered by, and the way into it."""
    heading = (came_by + _between(draws[0], -1, 1)) % len(HEADINGS)
    way, size = jnp.asarray(HEADINGS)[heading], _between(draws[1:3], SMALLEST, largest)
    in_last = jnp.where(way == 0, _between(draws[3], 1, last.size - 2), (way > 0) * (last.size - 1))
    in_next = jnp.where(way == 0, _between(draws[4], 1, size - 2), (way < 0) * (size - 1))
    door = last.corner + in_last
    return Rooms(door - in_next, size, door), heading


def _fits(room: Rooms) -> jax.Array:
    """As in MiniGrid, the last row is never used."""
    return ((room.corner >= 0) & (room.corner + room.size <= jnp.array([SIDE, SIDE - 1]))).all()


def _meets(room: Rooms, others: Rooms) -> jax.Array:
    """As in MiniGrid, a room must also leave a cell free to its east and south."""
    start, end = room.corner[None], (room.corner + room.size)[None]
    return ((end >= others.corner) & (start < others.corner + others.size)).all(axis=1)


def _between(draw: jax.Array, low: int, high: jax.Array | int) -> jax.Array:
    """A whole number from `low` to `high`, both included, from a `draw` in [0, 1)."""
    return jnp.minimum(low + (draw * (high - low + 1)).astype(jnp.int32), high)
