"""Gathers items into batches of one size, however many come at a time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._pytree import PyTree, pytree_dataclass


@pytree_dataclass
class Queue:
    items: PyTree  # [batch size, ...]
    size: jax.Array  # [] int32, always below the batch size

    @classmethod
    def empty(cls, example: PyTree, batch_size: int) -> "Queue":
        items = jax.tree.map(
            lambda leaf: jnp.zeros_like(leaf, shape=(batch_size, *leaf.shape[1:])), example
        )
        return cls(items=items, size=jnp.zeros((), jnp.int32))


def in_batches(
    learn: Callable[[Any, Any], tuple[Any, PyTree]],
    read: Callable[[Any, Any], PyTree],
    learner: PyTree,
    queue: Queue,
    items: PyTree,
    mask: jax.Array,
) -> tuple[PyTree, Queue, PyTree]:
    """As if each unmasked item of [M, ...] were `read` and then queued, and each full queue learnt.

    `learn(learner, batch)` also returns what `read(learner, batch)` would, so that most items pass
    through a network only once. Returns the learner, the queue, and what was read of each item.
    """
    batch_size, past_end = len(jax.tree.leaves(queue.items)[0]), len(mask)
    window = jnp.arange(min(batch_size, len(mask)), dtype=jnp.int32)
    order = jnp.nonzero(mask, size=len(mask) + len(window), fill_value=past_end)[0]
    total = mask.sum(dtype=jnp.int32)

    def enqueue(queued: PyTree, size: jax.Array, done: jax.Array) -> tuple:
        """Takes as many more as fit. Returns the queue's items, the new ones, and their rows."""
        fits = window < jnp.minimum(batch_size - size, total - done)
        rows = jnp.where(fits, order[done + window], past_end)
        new = _taken(items, rows)
        return _put(queued, jnp.where(fits, size + window, batch_size), new), new, rows

    def learn_one(_: jax.Array, carry: tuple) -> tuple:
        learner, queued, size, done, readings = carry
        queued, _, rows = enqueue(queued, size, done)
        learner, of_batch = learn(learner, queued)
        readings = _put(readings, rows, _taken(of_batch, size + window))
        return learner, queued, jnp.int32(0), done + batch_size - size, readings

    shapes = jax.eval_shape(read, learner, items)
    readings = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)
    start = learner, queue.items, queue.size, jnp.int32(0), readings
    full_batches = (queue.size + total) // batch_size
    learner, queued, size, done, readings = jax.lax.fori_loop(0, full_batches, learn_one, start)
    queued, rest, rows = enqueue(queued, size, done)
    readings = jax.lax.cond(
        done < total, lambda: _put(readings, rows, read(learner, rest)), lambda: readings
    )
    return learner, Queue(items=queued, size=size + total - done), readings


def _taken(tree: PyTree, rows: jax.Array) -> PyTree:
    return jax.tree.map(lambda leaf: leaf.at[rows].get(mode="clip"), tree)


def _put(tree: PyTree, rows: jax.Array, new: PyTree) -> PyTree:
    """Rows past the end are dropped."""
    return jax.tree.map(lambda old, part: old.at[rows].set(part, mode="drop"), tree, new)
