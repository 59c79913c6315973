"""Gathers items into batches of one size, however many come at a time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.bonus.memory import with_rows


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
    batch_size, total = len(jax.tree.leaves(queue.items)[0]), mask.sum(dtype=jnp.int32)
    window = jnp.arange(min(batch_size, len(mask)), dtype=jnp.int32)
    # The unmasked rows come first.
    order = jnp.pad(jnp.argsort(~mask, stable=True), (0, len(window)))

    def next_rows(size: jax.Array, done: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The rows that come next, and which of them fit a queue that holds `size`."""
        return order[done + window], window < jnp.minimum(batch_size - size, total - done)

    def learn_one(_: jax.Array, carry: tuple) -> tuple:
        learner, queued, size, done, readings = carry
        rows, fits = next_rows(size, done)
        queued = with_rows(queued, size + window, _taken(items, rows), fits)
        learner, of_batch = learn(learner, queued)
        readings = with_rows(readings, rows, _taken(of_batch, size + window), fits)
        return learner, queued, jnp.int32(0), done + batch_size - size, readings

    shapes = jax.eval_shape(read, learner, items)
    readings = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)
    start = learner, queue.items, queue.size, jnp.int32(0), readings
    full_batches = (queue.size + total) // batch_size
    learner, queued, size, done, readings = jax.lax.fori_loop(0, full_batches, learn_one, start)
    rows, fits = next_rows(size, done)
    rest = _taken(items, rows)
    readings = jax.lax.cond(
        done < total, lambda: with_rows(readings, rows, read(learner, rest), fits), lambda: readings
    )
    queued = with_rows(queued, size + window, rest, fits)
    return learner, Queue(items=queued, size=size + total - done), readings


def _taken(tree: PyTree, rows: jax.Array) -> PyTree:
    return jax.tree.map(lambda leaf: leaf.at[rows].get(mode="clip"), tree)
