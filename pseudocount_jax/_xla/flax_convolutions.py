"""Has a user's `nn.Conv` layers computed as ours are. On a CPU they would else learn far slower."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from pseudocount_jax._xla.layers import convolve


def fast_convolutions() -> contextlib.AbstractContextManager:
    """For the modules that are called within it. Their parameters stay as they are."""
    return nn.intercept_methods(_redirect)


def _redirect(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    layer = context.module
    if isinstance(layer, nn.Conv) and layer.conv_general_dilated is None:
        object.__setattr__(layer, "conv_general_dilated", _convolution)  # on flax's bound copy
    return call(*args, **kwargs)


def _convolution(
    images: jax.Array, kernel: jax.Array, strides: Sequence[int], padding: Any, **options: Any
) -> jax.Array:
    usual: Callable[..., jax.Array] = functools.partial(
        jax.lax.conv_general_dilated, window_strides=strides, padding=padding, **options
    )
    dilations = {*(options["lhs_dilation"] or ()), *(options["rhs_dilation"] or ())}
    is_plain = options["feature_group_count"] == 1 and dilations <= {1}
    if images.ndim != 4 or len(set(strides)) > 1 or not is_plain:
        return usual(images, kernel)
    if isinstance(padding, str):
        padding = jax.lax.padtype_to_pads(images.shape[1:3], kernel.shape[:2], strides, padding)
    on_cpu = functools.partial(_as_product, stride=strides[0], padding=padding)
    return jax.lax.platform_dependent(images, kernel, cpu=on_cpu, default=usual)


def _as_product(
    images: jax.Array, kernel: jax.Array, stride: int, padding: Sequence[tuple[int, int]]
) -> jax.Array:
    """`convolve` takes a square kernel whose size is a multiple of the stride, so zeros fill it."""
    size = -(-max(kernel.shape[:2]) // stride) * stride
    extra = [size - side for side in kernel.shape[:2]]
    around = [(low, high + more, 0) for (low, high), more in zip(padding, extra, strict=True)]
    images = jax.lax.pad(images, jnp.zeros((), images.dtype), [(0, 0, 0), *around, (0, 0, 0)])
    kernel = jnp.pad(kernel, [*((0, more) for more in extra), (0, 0), (0, 0)])
    return convolve(images, kernel.reshape(-1, kernel.shape[-1]), size, stride)
