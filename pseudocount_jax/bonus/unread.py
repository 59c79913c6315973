"""The parts of an observation that JAX cannot hold, such as text and integers beyond 32 bits."""

from typing import Any

import jax
import numpy as np

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass


@pytree_dataclass
class NotNumbers:
    """Stands for such a part. It has no leaves, so `jit` and `vmap` pass it by."""


@pytree_dataclass
class WideIntegers:
    """Stands for integers of which some need more than 32 bits."""

    names: Any  # each as it is if it fits, and else a 32-bit hash of it
    sizes: Any  # float32


def without_text(observations: PyTree) -> PyTree:
    """With `NotNumbers` for each such part, which is refused only if a bonus reads it."""
    return jax.tree.map(
        lambda part: NotNumbers() if _is_text(part) else part, observations, is_leaf=_is_text
    )


def readable(observations: PyTree) -> PyTree:
    return jax.tree.map(
        lambda part: _narrowed(part) if _is_too_wide(part) else part,
        without_text(observations),
        is_leaf=_is_too_wide,
    )


def by_name(observations: PyTree) -> PyTree:
    """`readable`, for a bonus that takes whole numbers to name things."""
    return jax.tree.map(
        lambda part: part.names if isinstance(part, WideIntegers) else part,
        readable(observations),
        is_leaf=lambda part: isinstance(part, WideIntegers),
    )


def _is_text(part: Any) -> bool:
    if isinstance(part, tuple | list):  # as Gymnasium batches text
        return bool(part) and all(isinstance(each, str | bytes) for each in part)
    is_numpy_text = isinstance(part, np.ndarray) and part.dtype.kind in "OSU"
    return is_numpy_text or isinstance(part, str | bytes)


def _is_too_wide(part: Any) -> bool:
    """Without x64, JAX drops the upper half of a NumPy integer's 64 bits, and says nothing."""
    if type(part) is int or (isinstance(part, list) and all(type(each) is int for each in part)):
        part = np.asarray(part)
    if not isinstance(part, np.ndarray | np.generic) or part.dtype.kind not in "iu":
        return False
    kept = jax.dtypes.canonicalize_dtype(part.dtype)
    return kept != part.dtype and bool((part.astype(kept) != part).any())


def _narrowed(part: Any) -> WideIntegers:
    part = np.asarray(part)
    kept = jax.dtypes.canonicalize_dtype(part.dtype)
    words = part.astype(np.uint64).ravel()
    for shift, factor in ((32, 0xFF51AFD7ED558CCD), (33, 0xC4CEB9FE1A85EC53)):  # MurmurHash3's
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    hashes = (words >> np.uint64(32)).astype(kept).reshape(part.shape)
    names = np.where(part.astype(kept) == part, part.astype(kept), hashes)
    return WideIntegers(names=names, sizes=part.astype(np.float32))
