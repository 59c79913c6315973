"""The parts of an observation that JAX cannot hold, such as text."""

from typing import Any

import jax
import numpy as np

from pseudocount_jax._pytree import PyTree, pytree_dataclass


@pytree_dataclass
class NotNumbers:
    """Stands for such a part. It has no leaves, so `jit` and `vmap` pass it by."""


def readable(observations: PyTree) -> PyTree:
    """With `NotNumbers` for each such part, which is refused only if a bonus reads it."""
    return jax.tree.map(
        lambda part: NotNumbers() if _is_text(part) or _is_too_wide(part) else part,
        observations,
        is_leaf=_is_text,
    )


def _is_text(part: Any) -> bool:
    if isinstance(part, tuple | list):  # as Gymnasium batches text
        return bool(part) and all(isinstance(each, str | bytes) for each in part)
    is_numpy_text = isinstance(part, np.ndarray) and part.dtype.kind in "OSU"
    return is_numpy_text or isinstance(part, str | bytes)


def _is_too_wide(part: Any) -> bool:
    """Without x64, JAX drops the upper half of a NumPy integer's 64 bits, and says nothing."""
    if not isinstance(part, np.ndarray | np.generic) or part.dtype.kind not in "iu":
        return False
    kept = jax.dtypes.canonicalize_dtype(part.dtype)
    return kept != part.dtype and bool((part.astype(kept) != part).any())
