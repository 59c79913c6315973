"""Network layers that need no flax."""

import functools
import itertools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import pytree_dataclass


@pytree_dataclass
class Linear:
    weights: jax.Array  # [inputs, outputs]
    bias: jax.Array  # [outputs]

    @classmethod
    def draw(cls, key: jax.Array, inputs: int, outputs: int, scale: float = 1.0) -> "Linear":
        """Multiplies the size of its input by about `scale`."""
        weights = jax.random.normal(key, (inputs, outputs), jnp.float32)
        return cls(
            weights=weights * (scale / math.sqrt(inputs)), bias=jnp.zeros(outputs, jnp.float32)
        )

    def __call__(self, x: jax.Array) -> jax.Array:
        """Acts on the last axis."""
        rows = x.reshape(-1, x.shape[-1]) @ self.weights
        return (rows + self.bias[None]).reshape(*x.shape[:-1], len(self.bias))


def draw_mlp(key: jax.Array, widths: Sequence[int]) -> tuple[Linear, ...]:
    """`widths` begins with that of the input. The output is about as large as that."""
    keys, last = jax.random.split(key, len(widths) - 1), len(widths) - 2
    return tuple(
        Linear.draw(keys[index], *sizes, 1 if index == last else math.sqrt(2))
        for index, sizes in enumerate(itertools.pairwise(widths))
    )


def mlp(layers: Sequence[Linear], x: jax.Array) -> jax.Array:
    """With a ReLU between layers."""
    for layer in layers[:-1]:
        x = jax.nn.relu(layer(x))
    return layers[-1](x)


def convolve(images: jax.Array, weights: jax.Array, size: int, stride: int) -> jax.Array:
    """[B, H, W, C] and [size × size × C, planes] -> [B, H′, W′, planes], with no padding.

    On the CPU it is a matrix product: `lax.conv`'s gradient is 15 times slower inside a `scan`.
    """
    return jax.lax.platform_dependent(
        images,
        weights,
        cpu=lambda images, weights: _patches(images, size, stride) @ weights,
        default=functools.partial(native_convolution, size=size, stride=stride),
    )


def native_convolution(images: jax.Array, weights: jax.Array, size: int, stride: int) -> jax.Array:
    kernel = weights.reshape(size, size, images.shape[-1], -1)
    return jax.lax.conv_general_dilated(
        images, kernel, (stride, stride), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def _patches(images: jax.Array, size: int, stride: int) -> jax.Array:
    """`size` must be a multiple of `stride`, which lets every slice be contiguous along a row."""
    assert size % stride == 0
    reach = size // stride
    rows, columns = (length // stride for length in images.shape[1:3])
    height, width = rows - reach + 1, columns - reach + 1
    cells = images[:, : rows * stride, : columns * stride].reshape(
        len(images), rows, stride, columns, -1
    )
    return jnp.concatenate(
        [
            cells[:, down : down + height, line, across : across + width]
            for down in range(reach)
            for line in range(stride)
            for across in range(reach)
        ],
        axis=-1,
    )
