"""Takes the origin and the unit out of what a learned bonus reads."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.bonus.moments import Moments

_LINEAR_UP_TO = 5
# A standardised frame is kept as int8, with this many steps to a deviation.
FRAME_STEPS = 12


@pytree_dataclass
class Scales:
    """Of the vectors [n, size] or the frames [n, H, W, C] so far."""

    moments: Moments
    # The least and the most of each coordinate. A frame's pixels share a unit, and have none.
    extremes: jax.Array | None

    @classmethod
    def empty(cls, items: jax.Array | None) -> "Scales | None":
        """Categories and discrete actions have none, and stay as they are."""
        if items is None or not jnp.issubdtype(items.dtype, jnp.floating):
            return None
        infinite = jnp.full(items.shape[1:], jnp.inf, jnp.float32)
        extremes = jnp.stack([infinite, -infinite]) if items.ndim == 2 else None
        return cls(moments=Moments.empty(items.shape[1:]), extremes=extremes)

    def add(self, items: jax.Array, mask: jax.Array) -> "Scales":
        moments, extremes = self.moments.centred_on(items, mask).add(items, mask), self.extremes
        if extremes is not None:
            low = jnp.minimum(extremes[0], jnp.where(mask[:, None], items, jnp.inf).min(axis=0))
            high = jnp.maximum(extremes[1], jnp.where(mask[:, None], items, -jnp.inf).max(axis=0))
            extremes = jnp.stack([low, high])
        return Scales(moments=moments, extremes=extremes)


def standardised(scales: Scales | None, items: PyTree) -> PyTree:
    """Each number less its own running mean, over one deviation for all.

    A vector's coordinates are first divided by their ranges. Their own deviations would magnify
    the rare ones of a one-hot code. Beyond 5 deviations, a value grows only by its logarithm.
    """
    if scales is None:
        return items
    moments = scales.moments
    offsets = jnp.where(moments.count > 0, items - moments.mean[None], 0)
    # Each item counts towards its own scale, which is then never 0 unless its offsets are.
    squares = moments.squares[None] + offsets**2
    if scales.extremes is not None:
        low, high = scales.extremes[:, None]
        span = jnp.maximum(high, items) - jnp.minimum(low, items)
        per_span = jnp.where(span > 0, 1 / span, 0)
        offsets, squares = offsets * per_span, squares * per_span * per_span
    variance = squares.mean(tuple(range(1, items.ndim)), keepdims=True) / (moments.count + 1)
    scores = jnp.where(variance > 0, offsets * jax.lax.rsqrt(variance), 0)
    excess = jnp.maximum(abs(scores) - _LINEAR_UP_TO, 0)
    scores = jnp.clip(scores, -_LINEAR_UP_TO, _LINEAR_UP_TO) + jnp.sign(scores) * jnp.log1p(excess)
    if items.ndim == 2:
        return scores
    return jnp.clip(jnp.round(FRAME_STEPS * scores), -127, 127).astype(jnp.int8)
