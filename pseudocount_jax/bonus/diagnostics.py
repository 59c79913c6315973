"""What a run logs of a bonus's `info`."""

import collections
import functools
import re

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus.on_arrays import CountInfo
from pseudocount_jax.bonus.rnd import RNDInfo
from pseudocount_jax.errors import InputError

_MOST_SCALARS = 100


def overflow_of(info: PyTree, shape: tuple[int, ...]) -> jax.Array:
    """[T, N] the worst of any model, however deep in combinators."""
    parts = jax.tree.leaves(info, is_leaf=lambda part: isinstance(part, CountInfo))
    shares = [part.overflow for part in parts if isinstance(part, CountInfo)]
    return functools.reduce(jnp.fmax, shares, jnp.zeros(shape, jnp.float32))


def fullness_of(info: PyTree, mask: jax.Array) -> jax.Array:
    """[2] the most `overflow` and `memory_full` of any part, among the items of `mask`."""
    scalars = scalars_of(info, mask.shape)
    flags = [scalars[name] for name in scalars if name.endswith("memory_full")]
    each = overflow_of(info, mask.shape), functools.reduce(jnp.fmax, flags, jnp.zeros(mask.shape))
    return jnp.nanmax(jnp.where(mask[None], jnp.stack(each), 0), axis=(1, 2)).astype(jnp.float32)


def scalars_of(info: PyTree, shape: tuple[int, ...]) -> dict[str, jax.Array]:
    """By name, [T, N] the numbers of `update_many`'s info that are [], [T] or [T, N].

    `CountInfo` and `RNDInfo` are left out, as they only restate the reward.
    """
    scalars = {}
    parts = jax.tree.leaves_with_path(info, lambda part: isinstance(part, CountInfo | RNDInfo))
    for path, part in parts:
        is_number = isinstance(part, int | float) or (
            hasattr(part, "dtype") and not jax.dtypes.issubdtype(part.dtype, jax.dtypes.extended)
        )
        if not is_number or jnp.shape(part) != shape[: jnp.ndim(part)]:
            continue
        # As a table's header is read back, and with nothing that a spreadsheet would run.
        name = re.sub(r"\W+", "_", jax.tree_util.keystr(path, simple=True, separator="_")).lower()
        if (name := name or "info") in scalars:
            raise InputError(
                f"Two numbers in the bonus's info would be logged as {name!r}. Rename one."
            )
        spare_axes = tuple(range(jnp.ndim(part), len(shape)))
        scalars[name] = jnp.broadcast_to(jnp.expand_dims(jnp.float32(part), spare_axes), shape)
    if len(scalars) > _MOST_SCALARS:
        raise InputError(f"A bonus's info may hold {_MOST_SCALARS} numbers, not {len(scalars)}.")
    # A term of a sum keeps its own names, unless another has one of them too.
    own = {name: re.sub(r"(?<![^_])infos_\d+_", "", name) for name in scalars}
    uses = collections.Counter(own.values())
    return {own[name] if uses[own[name]] == 1 else name: scalars[name] for name in scalars}
