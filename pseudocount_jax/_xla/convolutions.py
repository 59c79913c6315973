"""A stack of convolutions, each with an optional layer norm and then a ReLU."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._xla.layers import convolve

_NORM_EPSILON = 1e-6
_PIECE, _MOST_PIECES = 32, 5


class Convolution(NamedTuple):
    planes: int
    size: int
    stride: int
    layer_norm: bool = False


class Weights(NamedTuple):
    kernel: jax.Array  # [size × size × inputs, planes]
    bias: jax.Array  # [planes], as are the layer norm's
    norm_scale: jax.Array | None = None
    norm_bias: jax.Array | None = None


def as_floats(observations: jax.Array) -> jax.Array:
    return observations.astype(jnp.float32) / (255 if observations.dtype == jnp.uint8 else 1)


def convolved(
    layers: tuple[Convolution, ...], weights: Sequence[Weights], images: jax.Array
) -> jax.Array:
    """[B, H, W, C] -> [B, H′, W′, planes]."""
    if images.dtype != jnp.uint8:
        return planes_last(layers, weights, images)
    return convolved_data(layers, weights, images)


def convolved_data(
    layers: tuple[Convolution, ...], weights: Sequence[Weights], images: jax.Array
) -> jax.Array:
    """The same, with no gradient for `images`."""
    plain = functools.partial(planes_last, layers)

    @jax.custom_jvp
    def on_cpu(weights: Sequence[Weights], images: jax.Array) -> jax.Array:
        if len(images) <= _PIECE:
            return plain(weights, images)
        # A piece's patches fit the cache, which makes a large batch three times as fast.
        return jax.lax.map(lambda one: plain(weights, one[None])[0], images, batch_size=_PIECE)

    @on_cpu.defjvp
    def _(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
        of_weights = functools.partial(planes_first, layers, images=primals[1])
        return jax.jvp(of_weights, primals[:1], tangents[:1])

    images = jax.lax.stop_gradient(images)
    return jax.lax.platform_dependent(weights, images, cpu=on_cpu, default=plain)


def planes_last(
    layers: tuple[Convolution, ...], weights: Sequence[Weights], images: jax.Array
) -> jax.Array:
    x = as_floats(images)
    for layer, own in zip(layers, weights, strict=True):
        x = convolve(x, own.kernel, layer.size, layer.stride) + own.bias[None, None, None]
        if own.norm_scale is not None and own.norm_bias is not None:
            x = jax.nn.standardize(x, epsilon=_NORM_EPSILON)
            x = x * own.norm_scale[None, None, None] + own.norm_bias[None, None, None]
        x = jax.nn.relu(x)
    return x


def planes_first(
    layers: tuple[Convolution, ...], weights: Sequence[Weights], images: jax.Array
) -> jax.Array:
    """The same, worked out on [C, H, W, B], which makes the gradient faster on a CPU.

    XLA vectorises only the last axis, and the batch is longer than the planes. The batch goes in a
    few pieces, which fit the cache, and which XLA gives to different cores.
    """
    size = _PIECE * math.ceil(len(images) / (_PIECE * _MOST_PIECES))
    pieces = (images[start : start + size] for start in range(0, len(images), size))
    return jnp.concatenate([_planes_first(layers, weights, piece) for piece in pieces])


def _planes_first(
    layers: tuple[Convolution, ...], weights: Sequence[Weights], images: jax.Array
) -> jax.Array:
    # Without the barriers, XLA fuses transpositions with their neighbours, and vectorises neither.
    by_image = jax.lax.optimization_barrier(images.reshape(len(images), -1).T)
    x = by_image.reshape(*images.shape[1:], -1).transpose(2, 0, 1, 3)
    for layer, own in zip(layers, weights, strict=True):
        reach, planes = layer.size // layer.stride, layer.planes
        patches = _patches(x, reach, layer.stride)
        kernel = own.kernel.reshape(reach, layer.stride, reach, -1, planes).transpose(4, 0, 2, 1, 3)
        x = kernel.reshape(planes, -1) @ patches.reshape(len(patches), -1) + own.bias[:, None]
        if own.norm_scale is not None and own.norm_bias is not None:
            x = _standardised(x) * own.norm_scale[:, None] + own.norm_bias[:, None]
        x = jax.nn.relu(x.reshape(planes, *patches.shape[1:]))
    by_image = jax.lax.optimization_barrier(x.transpose(1, 2, 0, 3).reshape(-1, len(images)))
    return by_image.T.reshape(len(images), *x.shape[1:3], -1)


def _patches(x: jax.Array, reach: int, stride: int) -> jax.Array:
    """[C, H, W, B] -> [reach² × stride² × C, H′, W′, B], from cells of stride × stride pixels."""
    inputs, height, width, batch = x.shape
    rows, columns = height // stride, width // stride
    cells = x[:, : rows * stride, : columns * stride]
    cells = cells.reshape(inputs, rows, stride, columns, stride, batch).transpose(2, 4, 0, 1, 3, 5)
    cells = as_floats(jax.lax.optimization_barrier(cells.reshape(-1, rows, columns, batch)))
    return jnp.concatenate(
        [
            cells[:, down : down + rows - reach + 1, across : across + columns - reach + 1]
            for down in range(reach)
            for across in range(reach)
        ]
    )


@jax.custom_jvp
def _standardised(x: jax.Array) -> jax.Array:
    """Over the first axis."""
    centred = x - _mean(x)
    return centred * _over_deviation(centred)


@_standardised.defjvp
def _(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[jax.Array, jax.Array]:
    """In closed form, which passes over the arrays fewer times than the chain rule would."""
    centred, (change,) = primals[0] - _mean(primals[0]), tangents
    scale = _over_deviation(centred)
    y = centred * scale
    return y, (change - _mean(change) - y * _mean(y * change)) * scale


def _over_deviation(centred: jax.Array) -> jax.Array:
    variance = _mean(centred**2)[:1]
    return jax.lax.optimization_barrier(jax.lax.rsqrt(variance + _NORM_EPSILON))


def _mean(x: jax.Array) -> jax.Array:
    """Over the first axis, along which XLA sums ten times slower than it multiplies matrices."""
    ones = jax.lax.optimization_barrier(jnp.ones((1, len(x)), x.dtype))
    return ones.T @ (ones @ x / len(x))
