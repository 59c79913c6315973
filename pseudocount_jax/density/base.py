"""The interface that every density model has."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import as_flags
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.counts import Recoding
from pseudocount_jax.errors import InputError


class UpdateMany(Protocol):
    def __call__(
        self, state: PyTree, xs: ArrayLike, mask: ArrayLike | None = None
    ) -> tuple[PyTree, Recoding]: ...


class DensityModel(NamedTuple):
    """A sequential density model, as pure functions written for one seed.

    An x outside the model's space raises if it is concrete. If it is traced, nothing is learnt
    from it and its `Recoding` is NaN.

    Attributes:
        init: `key -> state`.
        update: `(state, x) -> (state, recoding)`. Learns one x.
        query: `(state, x) -> recoding`. The answer of `update`, with nothing learnt.
        update_many: `(state, xs, mask=None) -> (state, recodings)`. Learns `xs` [n, ...] exactly
            as if one after another. Where `mask` [n] is false, nothing is learnt and the gain is 0.
    """

    init: Callable[[jax.Array], PyTree]
    update: Callable[[PyTree, ArrayLike], tuple[PyTree, Recoding]]
    query: Callable[[PyTree, ArrayLike], Recoding]
    update_many: UpdateMany


def mask_for(xs: Any, mask: ArrayLike | None) -> jax.Array:
    if not hasattr(xs, "__len__") or getattr(xs, "ndim", 1) == 0:
        raise InputError("xs must have a leading axis of observations. For one, use update.")
    return as_flags("mask", mask, (len(xs),))


def screened(recoding: Recoding, *, valid: jax.Array, mask: jax.Array | bool = True) -> Recoding:
    """Makes a recoding NaN where x is not `valid`, and takes its gain away where masked."""
    log_prob = jnp.where(valid, recoding.log_prob, jnp.nan)
    return Recoding(
        log_prob=log_prob,
        log_prob_after=jnp.where(valid & mask, recoding.log_prob_after, log_prob),
        gain=jnp.where(mask, jnp.where(valid, recoding.gain, jnp.nan), 0),
        overflow=jax.tree.map(lambda share: jnp.where(valid & mask, share, 0), recoding.overflow),
    )
