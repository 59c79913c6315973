"""The slim PixelCNN of Ostrovski et al. 2017."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._xla.layers import Linear
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import DensityModel
from pseudocount_jax.density.gradient import GradientState, gradient_model, learning_in_order

_REACH = 3
# What the mask of a 7×7 convolution leaves: the offsets before the centre, in reading order.
_EARLIER = [
    (down, right)
    for down in range(-_REACH, 1)
    for right in range(-_REACH, _REACH + 1)
    if (down, right) < (0, 0)
]
_PLANES, _HEAD_PLANES, _BLOCKS = 16, 64, 2


@pytree_dataclass
class Mixing:
    """A 1×1 convolution of [planes, pixels]. With so few planes, that layout is the faster."""

    weights: jax.Array  # [outputs, inputs]
    bias: jax.Array

    @classmethod
    def draw(cls, key: jax.Array, inputs: int, outputs: int, scale: float = 1.0) -> "Mixing":
        layer = Linear.draw(key, inputs, outputs, scale)
        return cls(weights=layer.weights.T, bias=layer.bias)

    def __call__(self, planes: jax.Array) -> jax.Array:
        # Not an accelerator's short floats: a gain is a small difference between two outputs.
        return jnp.matmul(self.weights, planes, precision="highest") + self.bias[:, None]


@pytree_dataclass
class Network:
    context: Mixing
    gates: tuple[Mixing, ...]
    residuals: tuple[Mixing, ...]
    head: Mixing
    logits: Mixing


def pixelcnn(
    shape: tuple[int, int] = (42, 42), levels: int = 8, *, learning_rate: float = 1e-3
) -> DensityModel:
    """A PixelCNN over frames of integers in [0, levels), trained online, a frame a step.

    It has a masked 7×7 convolution, two gated residual blocks of 16 planes and a layer of 64.
    Its learning rate is constant, so its gains do not fade as counts need: `pc.bonus.pixelcnn`
    makes them. A gain can be negative.

    Args:
        shape: a frame's (height, width).
        levels: the number of values that a pixel can take.
        learning_rate: of uncentred RMSProp, with momentum 0.9, decay 0.95 and ε 1e-4.
    """
    import optax  # here, as it is slow to import

    shape = checks.check_frame_shape("shape", shape)
    levels = checks.check_size("levels", levels, minimum=2)
    checks.check_concrete("learning_rate", learning_rate)
    checks.check_non_negative("learning_rate", learning_rate)
    optimiser = optax.rmsprop(
        float(learning_rate), decay=0.95, eps=1e-4, initial_scale=1.0, momentum=0.9
    )

    def log_prob(network: Network, frame: jax.Array) -> jax.Array:
        chosen = jax.nn.one_hot(frame, levels, dtype=jnp.float32, axis=0)
        terms = (chosen * predict(network, frame)).sum(axis=0)
        return jnp.where(checks.in_range(frame, levels), terms, jnp.nan)

    def checked(name: str, frames: Any, mask: Any) -> jax.Array:
        checks.check_shape(name, frames, np.shape(mask) + shape)
        return checks.as_indices(name, frames, levels, used=mask)

    @in_turn_on_cpu
    def learn(
        state: GradientState, frames: jax.Array, mask: jax.Array
    ) -> tuple[GradientState, Recoding]:
        # The weights go in one vector, as a GPU would launch several kernels for each array.
        networks, structure = jax.tree.flatten(state, is_leaf=lambda x: isinstance(x, Network))
        vectors, (as_network, *_) = zip(*map(ravel_pytree, networks), strict=True)
        in_order = learning_in_order(lambda w, x: log_prob(as_network(w), x), optimiser, 0.0)
        state, recodings = in_order(jax.tree.unflatten(structure, vectors), frames, mask)
        return jax.tree.map(as_network, state), recodings

    return gradient_model(lambda key: _draw(key, levels), optimiser, learn, checked)


def predict(network: Network, frame: jax.Array) -> jax.Array:
    """[levels, H, W] log-probabilities of each pixel's value, given the pixels before it."""
    height, width = frame.shape
    top_level = len(network.logits.bias) - 1
    padded = jnp.pad(frame.astype(jnp.float32) * (2 / top_level) - 1, _REACH)
    neighbours = [
        padded[_REACH + down : _REACH + down + height, _REACH + right : _REACH + right + width]
        for down, right in _EARLIER
    ]
    planes = network.context(jnp.stack(neighbours).reshape(len(_EARLIER), -1))
    for gate, residual in zip(network.gates, network.residuals, strict=True):
        signal, opening = jnp.split(gate(planes), 2)
        planes += residual(jnp.tanh(signal) * jax.nn.sigmoid(opening))
    logits = network.logits(jax.nn.relu(network.head(planes)))
    return jax.nn.log_softmax(logits, axis=0).reshape(-1, height, width)


def _draw(key: jax.Array, levels: int) -> Network:
    keys = iter(jax.random.split(key, 3 + 2 * _BLOCKS))
    return Network(
        context=Mixing.draw(next(keys), len(_EARLIER), _PLANES),
        gates=tuple(Mixing.draw(next(keys), _PLANES, 2 * _PLANES) for _ in range(_BLOCKS)),
        residuals=tuple(Mixing.draw(next(keys), _PLANES, _PLANES) for _ in range(_BLOCKS)),
        head=Mixing.draw(next(keys), _PLANES, _HEAD_PLANES, math.sqrt(2)),
        logits=Mixing.draw(next(keys), _HEAD_PLANES, levels),
    )
