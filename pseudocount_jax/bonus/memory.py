"""A memory of fixed size, for an episode or for a whole run."""

import dataclasses

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass


@pytree_dataclass
class Memory:
    """Once it is full, each new entry takes the place of the oldest."""

    entries: PyTree  # [capacity, ...]
    size: jax.Array  # [] int32
    next_slot: jax.Array  # [] int32

    @classmethod
    def empty(cls, example: PyTree, capacity: int) -> "Memory":
        """`example` is a batch of entries, of which only shapes and dtypes are read."""
        entries = jax.tree.map(
            lambda leaf: jnp.zeros((capacity, *leaf.shape[1:]), leaf.dtype), example
        )
        return cls(
            entries=entries, size=jnp.zeros((), jnp.int32), next_slot=jnp.zeros((), jnp.int32)
        )

    @property
    def capacity(self) -> int:
        return jax.tree.leaves(self.entries)[0].shape[self.size.ndim]

    @property
    def is_full(self) -> jax.Array:
        return self.size == self.capacity

    @property
    def is_used(self) -> jax.Array:
        """[capacity]."""
        return jnp.arange(self.capacity, dtype=jnp.int32) < self.size

    def cleared(self, condition: jax.Array) -> "Memory":
        size, next_slot = (jnp.where(condition, 0, count) for count in (self.size, self.next_slot))
        return dataclasses.replace(self, size=size, next_slot=next_slot)

    def add(self, entries: PyTree, mask: jax.Array) -> "Memory":
        """Takes in the `entries` [n, ...] where `mask` [n] is true, in order."""
        places, added = jnp.cumsum(mask, dtype=jnp.int32) - 1, mask.sum(dtype=jnp.int32)
        is_kept = mask & (places >= added - self.capacity)
        slots = (self.next_slot + places) % self.capacity
        return Memory(
            entries=with_rows(self.entries, slots, entries, is_kept),
            size=jnp.minimum(self.size + added, self.capacity),
            next_slot=(self.next_slot + added) % self.capacity,
        )


def with_rows(tree: PyTree, rows: jax.Array, new: PyTree, mask: jax.Array) -> PyTree:
    """Writes `new` [n, ...] to `rows` [n] of each leaf where `mask` is true. Those must differ."""
    past_end = len(jax.tree.leaves(tree)[0]) + jnp.arange(len(rows), dtype=rows.dtype)
    rows = jnp.where(mask, rows, past_end)
    return jax.tree.map(
        lambda old, part: old.at[rows].set(part, mode="drop", unique_indices=True), tree, new
    )


def one_for_each(num_envs: int, memory: Memory) -> Memory:
    return jax.vmap(lambda: memory, axis_size=num_envs)()


def nearest(memory: Memory, point: jax.Array, k: int) -> jax.Array:
    """The k least squared distances from `point` [D], in order, and ∞ for want of entries."""
    # Not by a matrix product, whose rounding would leave a point some way from itself.
    squares = ((memory.entries - point[None]) ** 2).sum(axis=1)
    return -jax.lax.top_k(jnp.where(memory.is_used, -squares, -jnp.inf), k)[0]


def nearest_to_each(memory: Memory, points: jax.Array, k: int) -> jax.Array:
    """`nearest` for each of `points` [N, D], three times as fast where they are well apart.

    A matrix product picks the neighbours, whose distances are then measured exactly. If its
    rounding could have misplaced the kth by 0.1% or so, every distance is measured.
    """
    entries, norms = memory.entries, (memory.entries**2).sum(axis=1)
    closeness = 2 * jnp.matmul(points, entries.T, precision="highest") - norms[None]
    _, picked = jax.lax.top_k(jnp.where(memory.is_used[None], closeness, -jnp.inf), k)
    squares = ((entries[picked] - points[:, None]) ** 2).sum(axis=2)
    squares = jnp.sort(jnp.where(picked < memory.size, squares, jnp.inf))
    is_sure = (squares[:, -1] == 0) | (squares[:, -1] > 1e-3 * (points**2).sum(axis=1))
    exactly = jax.vmap(lambda point: nearest(memory, point, k))
    return jax.lax.cond(is_sure.all(), lambda _: squares, exactly, points)
