"""From a frame or a vector to the floats that a hash or a network reads."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax.bonus.preprocess import LAYOUT_CHOICES, LAYOUTS, average_to, grey_frame
from pseudocount_jax.errors import InputError

VECTOR = "vector"


def check_layout(layout: str | None) -> None:
    if layout is not None:
        checks.check_choice("layout", layout, [VECTOR, *LAYOUTS])


def settle_layout(layout: str | None, observation: jax.Array) -> str:
    if layout is not None:
        return layout
    if observation.ndim > 2:
        raise InputError(
            f"One observation of shape {list(observation.shape)} could be read in several ways."
            f" Leave out any batch axis, or set layout: {VECTOR!r} takes all its numbers as they"
            f" are, and for uint8 frames, {LAYOUT_CHOICES}."
        )
    return "grey" if observation.ndim == 2 and observation.dtype == jnp.uint8 else VECTOR


def features(observations: jax.Array, layout: str, shape: tuple[int, int]) -> jax.Array:
    """[n, ...] -> vectors [n, size], or frames [n, *shape] from −1 to 1."""

    def of_one(observation: jax.Array) -> jax.Array:
        if layout == VECTOR:
            return observation.ravel().astype(jnp.float32)
        return average_to(grey_frame(observation, layout), shape).astype(jnp.float32) / 127.5 - 1

    return jax.vmap(of_one)(observations)


class Bounds(NamedTuple):
    low: Any
    high: Any
    # 1, or NaN for traced bounds that would have been refused. It goes into the reward.
    soundness: Any


def checked_bounds(bounds: Any) -> Bounds:
    """Under `jit`, even the bounds of a gymnax space are traced."""
    xp: Any = jnp if checks.is_traced(bounds) else np
    try:
        low, high = xp.broadcast_arrays(*(xp.asarray(side, float) for side in bounds))
    except (TypeError, ValueError):
        raise InputError(f"bounds must be (low, high), of one shape, not {bounds!r}.") from None
    sound = checks.is_bounded(low, high).all()
    if xp is np and not sound:
        raise InputError(
            f"bounds must be finite, with low below high, not {low.tolist()} and {high.tolist()}."
            " For an unbounded coordinate, give the range that it usually takes."
        )
    soundness = 1 if xp is np else jnp.where(sound, 1, jnp.float32(jnp.nan))
    return Bounds(low.astype(np.float32), high.astype(np.float32), soundness)
