"""The target and predictor networks of RND."""

import math
from typing import NamedTuple

import jax

from pseudocount_jax._xla.layers import Linear, convolve, mlp
from pseudocount_jax.errors import InputError


class RNDLayers(NamedTuple):
    convolutions: tuple[tuple[int, int, int], ...]  # planes, size, stride
    target: tuple[int, ...]  # the widths of the dense layers that follow
    predictor: tuple[int, ...]


NETWORKS = {
    "mlp": RNDLayers((), (64, 64), (64, 64, 64)),
    "small": RNDLayers(((16, 4, 2), (32, 4, 4)), (64,), (128, 64)),
    "nature": RNDLayers(((32, 8, 4), (64, 4, 2), (64, 3, 1)), (512,), (512, 512, 512)),
}
_LEAK = 0.2


def draw_layers(
    key: jax.Array, network: str, widths: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[Linear, ...]:
    """For inputs of `shape`, which is that of a frame or of a vector."""
    sizes, planes_in, given = [], 1, shape
    for planes, size, stride in NETWORKS[network].convolutions:
        if len(shape) != 2 or min(shape) < size:
            raise InputError(
                f"RND's {network!r} network needs frames, and larger ones than {list(given)}."
                " Use the 'mlp' network, or a larger shape."
            )
        sizes.append((size * size * planes_in, planes))
        shape, planes_in = tuple((side - size) // stride + 1 for side in shape), planes
    sizes += zip((math.prod(shape) * planes_in, *widths), widths, strict=False)
    keys = jax.random.split(key, len(sizes))
    return tuple(Linear.draw(keys[i], *size, math.sqrt(2)) for i, size in enumerate(sizes))


def embed(network: str, layers: tuple[Linear, ...], inputs: jax.Array) -> jax.Array:
    """[n, ...] -> [n, features]."""
    convolutions, x = NETWORKS[network].convolutions, inputs[..., None]
    for layer, (_, size, stride) in zip(layers, convolutions, strict=False):
        x = convolve(x, layer.weights, size, stride) + layer.bias[None, None, None]
        x = jax.nn.leaky_relu(x, _LEAK)
    return mlp(layers[len(convolutions) :], x.reshape(len(x), -1))
