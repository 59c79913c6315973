"""How a broken promise is found and worded."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._common.serialization import is_key


def require(holds: Any, promise: str) -> None:
    if not holds:
        raise AssertionError(f"{promise}.")


def require_same_types(state: PyTree, start: PyTree) -> None:
    def types(tree: PyTree) -> tuple:
        leaves, structure = jax.tree.flatten(tree)
        return structure, [jax.typeof(leaf) for leaf in leaves]

    require(
        types(state) == types(start),
        "The state must keep its shapes and dtypes, weak ones included, or jit traces it again",
    )


def require_close(promise: str, got: PyTree, wanted: PyTree, rtol: float) -> None:
    """Within `rtol` of each array's largest finite entry."""
    for found, expected in itertools.zip_longest(
        jax.tree.leaves_with_path(got), jax.tree.leaves(wanted)
    ):
        require(found is not None and expected is not None, f"{promise}, but their parts differ")
        one, other = as_float64(found[1]), as_float64(expected)
        slack = rtol * (np.abs(other[np.isfinite(other)]).max(initial=0) + 1e-3)
        require(
            one.shape == other.shape and np.allclose(one, other, 0, slack, equal_nan=True),
            f"{promise}, but they differ at {jax.tree_util.keystr(found[0]) or 'the top'}",
        )


def as_float64(leaf: Any) -> np.ndarray:
    return np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf, np.float64)


def taken(tree: PyTree, *index: Any) -> PyTree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def stacked(trees: list) -> PyTree:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
