"""The one builder of bonuses. It deals with masks, NaNs and gradients, so that no formula need."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, tree_where
from pseudocount_jax.bonus.base import Bonus, Init, Transition
from pseudocount_jax.bonus.wrapping import Answer, Ask, Result, with_both_updates
from pseudocount_jax.errors import InputError


def build(
    init: Init,
    read: Callable[[Any, Any, int, Any], PyTree],
    learn: Callable[[Any, Any, jax.Array, Any], Result],
    score: Ask,
    *,
    largest: float = math.inf,
    in_range: Callable[[Any], Any] = lambda items: True,
) -> Bonus:
    """A bonus whose `learn` and `score` are given only finite arrays.

    Args:
        init: the bonus's own.
        read: `(state, items, number of batch axes, mask) -> arrays`. It refuses what does not fit.
        learn: `(state, items [T, N, ...], mask, first) -> (state, reward, info)`, all [T, ...].
            `first` is None if the caller gave none.
        score: `(state, items [N, ...]) -> (reward, info)`.
        largest: an item with a larger entry counts as infinite, and so is masked.
        in_range: of each item. One that is not teaches nothing, and earns NaN.
    """

    def finite(state: PyTree, items: Any, rank: int, mask: Any) -> tuple[PyTree, jax.Array, Any]:
        items = jax.lax.stop_gradient(read(state, items, rank, mask))
        is_finite = are_finite(items, rank, largest)

        def zeroed(leaf: jax.Array) -> jax.Array:
            return tree_where(is_finite, leaf, jnp.zeros_like(leaf)) if _is_real(leaf) else leaf

        return jax.tree.map(zeroed, items), is_finite, in_range(items)

    def update(rank: int, state: PyTree, items: Any, mask: Any, first: Any) -> Result:
        items, is_finite, is_in_range = finite(state, items, rank, mask)
        mask = checks.as_flags("mask", mask, is_finite.shape)
        first = None if first is None else checks.as_flags("first", first, mask.shape)
        rollout = items, (is_learnt := mask & is_finite & is_in_range), first
        if rank == 1:
            rollout = jax.tree.map(lambda leaf: leaf[None], rollout)
        state, *results = learn(jax.lax.stop_gradient(state), *rollout)
        reward, info = jax.tree.map(lambda leaf: leaf[0], results) if rank == 1 else results
        reward = jnp.where(mask & is_finite, jnp.where(is_in_range, reward, jnp.nan), 0)
        return jax.lax.stop_gradient((state, reward, _flagged(info, mask & ~is_learnt)))

    def ask(state: PyTree, items: Any) -> Answer:
        items, is_finite, is_in_range = finite(state, items, 1, None)
        reward, info = score(jax.lax.stop_gradient(state), items)
        reward = jnp.where(is_finite, jnp.where(is_in_range, reward, jnp.nan), 0)
        return jax.lax.stop_gradient((reward, _flagged(info, ~(is_finite & is_in_range))))

    return with_both_updates(init, update, ask)


def _flagged(info: PyTree, is_bad: jax.Array) -> PyTree:
    def flagged(leaf: jax.Array) -> jax.Array:
        is_for_each = _is_real(leaf) and leaf.shape == is_bad.shape
        return jnp.where(is_bad, jnp.nan, leaf) if is_for_each else leaf

    return jax.tree.map(lambda leaf: flagged(jnp.asarray(leaf)), info)


def are_finite(items: PyTree, rank: int, largest: float) -> jax.Array:
    """Whether each item's real numbers are all below `largest` in size, which no NaN is."""
    # An agent's extras may rightly hold −∞, as the logit of an action that is not allowed.
    seen = items._replace(extras=None) if isinstance(items, Transition) else items
    each = (
        (abs(checks.at_least_float32(leaf)) < largest).all(tuple(range(rank, leaf.ndim)))
        for leaf in jax.tree.leaves(seen)
        if _is_real(leaf)
    )
    return functools.reduce(jnp.logical_and, each, jnp.ones(batch_shape(items, rank), bool))


def batch_shape(items: PyTree, rank: int) -> tuple[int, ...]:
    shape, *others = {leaf.shape[:rank] for leaf in jax.tree.leaves(items)}
    if others or len(shape) < rank:
        raise InputError(
            f"Every part of the transitions must be {'[N, ...]' if rank == 1 else '[T, N, ...]'},"
            f" not {jax.tree.map(jnp.shape, items)}."
        )
    return shape


def in_one_row(rollout: jax.Array) -> jax.Array:
    """[T, N, ...] -> [T × N, ...], in the order of learning."""
    return rollout.reshape(rollout.shape[0] * rollout.shape[1], *rollout.shape[2:])


def _is_real(leaf: jax.Array) -> bool:
    return jnp.issubdtype(leaf.dtype, jnp.inexact)
