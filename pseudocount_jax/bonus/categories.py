"""Grids whose small numbers name things, as MiniGrid's do, and are no brightness."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax import _checks
from pseudocount_jax._pytree import PyTree
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.errors import InputError

# A picture this small and this dark would be blank to the eye.
_LONGEST_SIDE, _MOST_CATEGORIES = 32, 32
# Fewer numbers may well be a position near the origin.
_FEWEST_CELLS = 16


def is_small(shape: tuple[int, ...]) -> bool:
    return max(shape, default=0) <= _LONGEST_SIDE


def are_categories(rows: Any) -> Any:
    """[n, size] -> [n]."""
    return ((rows >= 0) & (rows < _MOST_CATEGORIES)).all(axis=1)


def are_whole(rows: jax.Array) -> jax.Array:
    """[n, size] -> [n]."""
    if not jnp.issubdtype(rows.dtype, jnp.floating):
        return jnp.ones(len(rows), bool)
    return (rows == jnp.round(rows)).all(axis=1)


def refusing_categories(name: str, bonus: Bonus, merges: Callable[[np.ndarray], Any]) -> Bonus:
    """`bonus`, whose `init` refuses a concrete example that is such a grid, if it `merges` them."""

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        state = bonus.init(key, observation, num_envs=num_envs)
        if _checks.is_traced(observation):
            return state
        example = np.asarray(observation)
        is_grid = (
            example.dtype.kind in "iu"
            and example.size >= _FEWEST_CELLS
            and (example.ndim == 1 or is_small(example.shape))
            and are_categories(example.reshape(1, -1))
            and example.min() < example.max()
        )
        if is_grid and merges(example):
            raise InputError(
                f"This observation's values are all at most {example.max()}, so they look like"
                f" categories, which {name} would not tell apart. pc.bonus.simhash(layout='vector')"
                " counts each such state exactly. If they are a picture, scale them to 0–255."
            )
        return state

    return bonus._replace(init=init)
