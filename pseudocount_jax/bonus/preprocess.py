"""From an observation to the small, coarse frame that a pixel model learns."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax.bonus.categories import MOST_CATEGORIES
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
    checks.check_choice("layout", layout, LAYOUTS)
    shape = checks.check_frame_shape("shape", shape)
    return lambda observation: quantise(average_to(grey_frame(observation, layout), shape), levels)


def merges_values(rows: jax.Array, layout: str, levels: int = 256) -> jax.Array:
    """[n] whether turning each row of categories grey, and cutting it to `levels`, confuses any."""
    values = np.arange(MOST_CATEGORIES)
    bands = values * levels // 256
    if "RGB" in LAYOUTS.get(layout, ()) or len(set(bands)) == len(values):
        return jnp.full(len(rows), "RGB" in LAYOUTS.get(layout, ()))
    has = (rows[:, :, None] == values[None, None]).any(axis=1)
    in_band = bands[None, :, None] == np.unique(bands)[None, None]
    return ((has[:, :, None] & in_band).sum(axis=1) > 1).any(axis=1)


def average_to(frame: jax.Array, shape: tuple[int, int]) -> jax.Array:
    """Resizes a frame by averaging over areas. A uint8 one is rounded down.

    Its sums are whole numbers, so a flat patch on the edge between two levels falls on the same
    side of it everywhere, and on every kind of device.
    """
    if frame.size > _MAX_PIXELS:
        raise InputError(f"A frame may have {_MAX_PIXELS:,} pixels, not {frame.size:,}. Shrink it.")
    is_bytes = frame.dtype == jnp.uint8
    sums, row_weight = _sum_over_spans(frame.astype(jnp.uint32) if is_bytes else frame, shape[0], 0)
    sums, column_weight = _sum_over_spans(sums, shape[1], axis=1)
    weight = row_weight * column_weight
    return (sums // weight).astype(jnp.uint8) if is_bytes else sums / weight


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
    total = jnp.zeros((), image.dtype)
    for tap in range(math.ceil((span + cell - 1) / cell)):
        source = starts // cell + tap
        overlap = np.minimum(starts + span, (source + 1) * cell) - np.maximum(starts, source * cell)
        weight = np.expand_dims(overlap.clip(min=0).astype(image.dtype), 1 - axis)
        total += weight * jnp.take(image, source, axis=axis, mode="clip")
    return total, span
