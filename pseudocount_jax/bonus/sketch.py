"""A count-min sketch: counts of binary codes, or of exact values, in a table of fixed size."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import pytree_dataclass

ROWS = 4
# Codes are counted this many at a time, at the cost of comparing each pair of them.
_BLOCK = 64


@pytree_dataclass
class Sketch:
    """A code has a cell in each row. Its count is their least, so it is never too low."""

    cells: jax.Array  # [rows × size] uint32
    salts: jax.Array  # [bits, rows] uint32, summed over a code's set bits to find its cells

    @classmethod
    def empty(cls, key: jax.Array, bits: int, size: int) -> "Sketch":
        salts = jax.random.bits(key, (bits, ROWS), jnp.uint32)
        return cls(cells=jnp.zeros(ROWS * size, jnp.uint32), salts=salts)

    def hash_codes(self, codes: jax.Array) -> jax.Array:
        """bool [n, bits] -> [n, rows]."""
        return jnp.where(codes[:, :, None], self.salts[None], 0).sum(axis=1, dtype=jnp.uint32)

    def hash_values(self, values: jax.Array) -> jax.Array:
        return hash_values(values, self.salts[0])

    def counts(self, hashes: jax.Array) -> jax.Array:
        """[n, rows] -> [n]."""
        return self.cells[self._places(hashes)].min(axis=1)

    def add(self, hashes: jax.Array, mask: jax.Array) -> tuple["Sketch", jax.Array]:
        """Counts the unmasked hashes in order, and returns each one's count just afterwards."""
        block = min(_BLOCK, max(len(hashes), 1))
        spare = -len(hashes) % block
        places = jnp.pad(self._places(hashes), ((0, spare), (0, 0))).reshape(-1, block, ROWS)
        steps = jnp.pad(mask, (0, spare)).astype(jnp.uint32).reshape(-1, block)
        cells, counts = jax.lax.scan(_add_block, self.cells, (places, steps))
        return dataclasses.replace(self, cells=cells), counts.ravel()[: len(hashes)]

    def _places(self, hashes: jax.Array) -> jax.Array:
        size = len(self.cells) // ROWS
        # Mixing keeps two codes that collide from making all pairs that differ alike collide.
        mixed = (hashes ^ (hashes >> 16)) * jnp.uint32(0x9E3779B1)
        columns = ((mixed ^ (mixed >> 15)) % size).astype(jnp.int32)
        return columns + size * jnp.arange(ROWS, dtype=jnp.int32)[None]


def widened(cells: np.ndarray, length: int) -> np.ndarray:
    """A sketch's cells [..., n], repeated up to a multiple of n. Every code keeps its count."""
    rows = cells.reshape(*cells.shape[:-1], ROWS, -1)
    return np.tile(rows, max(1, length // cells.shape[-1])).reshape(*cells.shape[:-1], -1)


def hash_values(values: jax.Array, salts: ArrayLike) -> jax.Array:
    """Numbers [n, size] -> [n, salts]. Values that differ at all have unrelated hashes."""
    places = jnp.arange(values.shape[1], dtype=jnp.uint32)
    by_place = _scramble(_scramble(places)[None] + jnp.asarray(salts)[:, None])
    return _scramble(_words(values)[:, None] ^ by_place[None]).sum(axis=2, dtype=jnp.uint32)


def _add_block(cells: jax.Array, block: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
    places, steps = block
    steps_so_far = jnp.tril(jnp.broadcast_to(steps, (len(steps), len(steps))))
    shared = places[:, None] == places[None]
    added = (shared * steps_so_far[:, :, None]).sum(axis=1, dtype=jnp.uint32)
    after = saturating_add(cells[places], added)
    return cells.at[places].max(after), after.min(axis=1)


def _words(values: jax.Array) -> jax.Array:
    """32 bits for each number. Up to 2²⁴, an integer has those of the float that equals it."""
    rounded = values.astype(jnp.float32)
    words = _bits(jnp.where(rounded == 0, 0, rounded))  # −0 is 0
    if values.dtype.itemsize < 4 or values.dtype == jnp.float32:
        return words
    halves = _bits(values).reshape(*values.shape, -1)
    finer = _scramble(halves[..., 0])
    if values.dtype.itemsize > 4:
        finer = _scramble(finer + halves[..., 1])
    is_exact = abs(rounded) < 2**24 if values.dtype.kind in "iu" else rounded == values
    return jnp.where(is_exact, words, finer)


def _bits(values: jax.Array) -> jax.Array:
    return jax.lax.bitcast_convert_type(values, jnp.uint32)


def _scramble(words: jax.Array) -> jax.Array:
    """A bijection in which each bit moves all the others, with the constants of MurmurHash3."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        words = (words ^ (words >> shift)) * jnp.uint32(factor)
    return words ^ (words >> 16)
