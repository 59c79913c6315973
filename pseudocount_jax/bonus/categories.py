"""Grids whose small numbers name things, as MiniGrid's do, and are no brightness."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax._common.legacy import is_legacy
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.wrapping import Answer, Result, ask_of, update_of, with_both_updates
from pseudocount_jax.errors import InputError

# A picture this small and this dark would be blank to the eye.
_LONGEST_SIDE, MOST_CATEGORIES = 32, 32
# Fewer numbers may well be a position near the origin.
_FEWEST_CELLS = 16


def is_small(shape: tuple[int, ...]) -> bool:
    return max(shape, default=0) <= _LONGEST_SIDE


def are_categories(rows: Any) -> Any:
    """[n, size] -> [n]."""
    return ((rows >= 0) & (rows < MOST_CATEGORIES)).all(axis=1)


def are_whole(rows: jax.Array) -> jax.Array:
    """[n, size] -> [n]."""
    if not jnp.issubdtype(rows.dtype, jnp.floating):
        return jnp.ones(len(rows), bool)
    return (rows == jnp.round(rows)).all(axis=1)


def may_be_grids(observations: Any, batch_rank: int) -> bool:
    if not isinstance(observations, jax.Array | np.ndarray) or observations.dtype.kind not in "iu":
        return False
    shape = observations.shape[batch_rank:]
    return math.prod(shape) >= _FEWEST_CELLS and (len(shape) == 1 or is_small(shape))


def refusing_categories(name: str, bonus: Bonus, merges: Callable[[jax.Array], Any]) -> Bonus:
    """`bonus`, which refuses such a grid where it `merges` its values, as rows [n, size] -> [n].

    A concrete one raises. A traced one teaches nothing, and earns NaN.
    """
    if is_legacy():
        return bonus

    def refused(observations: Any, rank: int, used: Any = True) -> jax.Array:
        batch = observations.shape[:rank]
        rows = jnp.asarray(observations).reshape(-1, math.prod(observations.shape[rank:]))
        are_grids = are_categories(rows) & (rows.min(axis=1) < rows.max(axis=1)) & merges(rows)
        are_grids = are_grids.reshape(batch) & used
        if not checks.is_traced(are_grids) and are_grids.any():
            raise InputError(
                f"This observation's values are all at most {rows[are_grids.argmax()].max()}, so"
                f" they look like categories, which {name} would not tell apart."
                " pc.bonus.simhash(layout='vector') counts each such state exactly. If they are a"
                " picture, scale them to 0–255."
            )
        return are_grids

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        state = bonus.init(key, observation, num_envs=num_envs)
        if may_be_grids(observation, 0):
            refused(observation, 0)
        return state

    def learn(rank: int, state: PyTree, seen: PyTree, mask: Any, first: Any) -> Result:
        update = update_of(bonus, rank)
        if not may_be_grids(seen, rank):
            return update(state, seen, mask, first=first)
        mask = checks.as_flags("mask", mask, seen.shape[:rank])
        are_grids = refused(seen, rank, mask)
        state, *results = update(state, seen, mask & ~are_grids, first=first)
        reward, info = jax.tree.map(lambda leaf: jnp.where(are_grids, jnp.nan, leaf), results)
        return state, reward, info

    def ask(state: PyTree, seen: PyTree) -> Answer:
        answer = ask_of(bonus)(state, seen)
        if not may_be_grids(seen, 1):
            return answer
        are_grids = refused(seen, 1)
        return jax.tree.map(lambda leaf: jnp.where(are_grids, jnp.nan, leaf), answer)

    return with_both_updates(init, learn, ask)
