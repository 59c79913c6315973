"""From an observation to the small, coarse frame that a pixel model learns."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax import _checks
from pseudocount_jax.errors import InputError

# The axes of one observation. In a stack, the newest frame is last.
LAYOUTS = {
    "grey": ("H", "W"),
    "stack_first": ("stack", "H", "W"),
    "stack_last": ("H", "W", "stack"),
    "rgb_first": ("RGB", "H", "W"),
    "rgb_last": ("H", "W", "RGB"),
    "stack_rgb_first": ("stack", "RGB", "H", "W"),
    "stack_rgb_last": ("stack", "H", "W", "RGB"),
}
LAYOUT_CHOICES = ", ".join(f"{name!r} is [{', '.join(axes)}]" for name, axes in LAYOUTS.items())
# ITU-R BT.601's weights of red, green and blue, in thousandths.
_LUMA = (299, 587, 114)
# The most pixels whose weighted sum fits uint32.
_MAX_PIXELS = 2**32 // 256
_USUAL_STACK = 4


def grey_frame(observation: jax.Array, layout: str) -> jax.Array:
    """The newest uint8 [H, W] frame of one observation."""
    axes = LAYOUTS[layout]
    if observation.dtype != jnp.uint8:
        raise InputError(
            f"Frames must be uint8, from 0 to 255, not {observation.dtype}."
            " Convert frames in [0, 1] with (255 * frames).round().astype('uint8')."
        )
    if not _fits(observation.shape, axes):
        raise InputError(
            f"One observation has shape {list(observation.shape)}, which does not fit"
            f" layout={layout!r}. Leave out any batch axis, or set layout: {LAYOUT_CHOICES}."
        )
    frame = observation[tuple(-1 if axis == "stack" else slice(None) for axis in axes)]
    if "RGB" in axes:
        planes = jnp.moveaxis(frame, axes.index("RGB") - len(axes), 0)[-3:].astype(jnp.int32)
        luma = sum(weight * plane for weight, plane in zip(_LUMA, planes, strict=True))
        frame = jnp.asarray((luma + 500) // 1000, jnp.uint8)
    return frame


def _fits(shape: tuple[int, ...], axes: tuple[str, ...]) -> bool:
    """Channels that outnumber a frame's side show that first and last were mixed up."""
    if len(shape) != len(axes) or 0 in shape:
        return False
    sizes = dict(zip(axes, shape, strict=True))
    channels = max(sizes.get("stack", 1), sizes.get("RGB", 1))
    return sizes.get("RGB", 3) % 3 == 0 and channels <= max(
        _USUAL_STACK, min(sizes["H"], sizes["W"])
    )


def coarse_frames(
    layout: str, shape: tuple[int, int], levels: int
) -> Callable[[jax.Array], jax.Array]:
    """From one observation to a frame of `shape`, with values below `levels`."""
    _checks.check_choice("layout", layout, LAYOUTS)
    shape = _checks.check_frame_shape("shape", shape)
    return lambda observation: quantise(average_to(grey_frame(observation, layout), shape), levels)


def merges_values(example: np.ndarray, layout: str, levels: int = 256) -> bool:
    """Whether turning it grey and cutting it to `levels` would confuse values that it has."""
    values = np.unique(example).astype(int)
    return "RGB" in LAYOUTS.get(layout, ()) or len(set(values * levels // 256)) < len(values)


def average_to(frame: jax.Array, shape: tuple[int, int]) -> jax.Array:
    """Resizes a uint8 frame by averaging over areas, rounded down.

    The sums are whole numbers, so a flat patch on the edge between two levels falls on the same
    side of it everywhere, and on every kind of device.
    """
    if frame.size > _MAX_PIXELS:
        raise InputError(f"A frame may have {_MAX_PIXELS:,} pixels, not {frame.size:,}. Shrink it.")
    sums, row_weight = _sum_over_spans(frame.astype(jnp.uint32), shape[0], axis=0)
    sums, column_weight = _sum_over_spans(sums, shape[1], axis=1)
    return (sums // (row_weight * column_weight)).astype(jnp.uint8)


def quantise(frame: jax.Array, levels: int) -> jax.Array:
    """Cuts 0–255 into equal bands. With 8 levels, that is value // 32."""
    return frame.astype(jnp.int32) * levels // 256


def _sum_over_spans(image: jax.Array, size: int, axis: int) -> tuple[jax.Array, int]:
    """Sums `axis` over `size` equal spans, weighted by overlap. Also returns a span's weight."""
    length = image.shape[axis]
    if length == size:
        return image, 1
    # On a common grid, an input pixel is `cell` long and an output pixel is `span` long.
    common = math.gcd(length, size)
    cell, span = size // common, length // common
    starts = np.arange(size) * span
    total = jnp.zeros((), jnp.uint32)
    for tap in range(math.ceil((span + cell - 1) / cell)):
        source = starts // cell + tap
        overlap = np.minimum(starts + span, (source + 1) * cell) - np.maximum(starts, source * cell)
        weight = np.expand_dims(overlap.clip(min=0).astype(np.uint32), 1 - axis)
        total += weight * jnp.take(image, source, axis=axis, mode="clip")
    return total, span
