"""The networks that the agents share."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import sequential_vmap

from pseudocount_jax._common.pytree import PyTree, tree_bytes
from pseudocount_jax._xla.convolutions import (
    Convolution,
    Weights,
    as_floats,
    convolved,
    convolved_data,
)
from pseudocount_jax._xla.flax_convolutions import fast_convolutions
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.agents.distributions import Distribution, Gaussian
from pseudocount_jax.agents.recurrence import unroll
from pseudocount_jax.errors import InputError

_RELU_GAIN = math.sqrt(2)
# The variables that hold the observations' running mean and variance. They get no gradient.
SCALES = "scales"
SCALED_LIMIT, VARIANCE_FLOOR = 10, 1e-8
_KEPT = "intermediates"  # the one collection that flax's `init` leaves out
_NEVER = -1e9  # the logit of a choice that a part of an action lacks


class Dense(NamedTuple):
    units: int
    layer_norm: bool = False


class Architecture(NamedTuple):
    convolutions: tuple[Convolution, ...]
    dense: tuple[Dense, ...]


NETWORKS = {
    "mlp": Architecture((), (Dense(128),)),
    "deep": Architecture((), (Dense(64), Dense(64))),
    "minatar": Architecture((Convolution(16, 3, 1),), (Dense(128),)),
    "small": Architecture(
        (Convolution(16, 4, 2, layer_norm=True), Convolution(32, 4, 2)),
        (Dense(128, layer_norm=True),),
    ),
    "medium": Architecture(
        (Convolution(16, 4, 2, layer_norm=True), Convolution(32, 4, 2)),
        (Dense(192, layer_norm=True), Dense(256, layer_norm=True)),
    ),
    "a3c": Architecture((Convolution(16, 8, 4), Convolution(32, 4, 2)), (Dense(256),)),
    "nature": Architecture(
        (Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)), (Dense(512),)
    ),
}


class Torso(nn.Module):
    """Observations [B, ...] -> features [B, F]. Those of uint8 are scaled to [0, 1]."""

    network: str
    layer_norm: bool = False  # after every layer, and not only where the network has one

    @nn.compact
    def __call__(self, observations: jax.Array, *, are_data: bool = False) -> jax.Array:
        """Floats that `are_data` get no gradient, which makes that of the weights faster."""
        layers, dense_layers = NETWORKS[self.network]
        if self.layer_norm:
            layers = tuple(layer._replace(layer_norm=True) for layer in layers)
            dense_layers = tuple(layer._replace(layer_norm=True) for layer in dense_layers)
        # A layer's name seeds its weights, and is their name in a checkpoint.
        names, norm_names = (_numbered(kind) for kind in ("Dense", "LayerNorm"))
        shape, weights = observations.shape[1:], []
        for layer in layers:
            if len(shape) != 3 or min(shape[:2]) < layer.size:
                raise InputError(
                    f"Observations of shape {list(observations.shape[1:])} are too small for the"
                    f" {self.network!r} network. Use `network='mlp'`, or larger frames [H, W, C]."
                )
            own = _Kernel(name=next(names))(layer.size**2 * shape[2], layer.planes)
            norm = _Norm(name=next(norm_names))(layer.planes) if layer.layer_norm else ()
            weights.append(Weights(*own, *norm))
            shape = (*((side - layer.size) // layer.stride + 1 for side in shape[:2]), layer.planes)
        convolve = convolved_data if are_data else convolved
        x = convolve(layers, weights, observations) if layers else as_floats(observations)
        x = x.reshape(len(x), -1)
        for dense in dense_layers:
            x = nn.Dense(dense.units, kernel_init=orthogonal(_RELU_GAIN), name=next(names))(x)
            x = nn.relu(nn.LayerNorm(name=next(norm_names))(x) if dense.layer_norm else x)
        return x


class _Kernel(nn.Module):
    @nn.compact
    def __call__(self, inputs: int, planes: int) -> tuple[jax.Array, jax.Array]:
        kernel = self.param("kernel", orthogonal(_RELU_GAIN), (inputs, planes), jnp.float32)
        return kernel, self.param("bias", nn.initializers.zeros, (planes,), jnp.float32)


class _Norm(nn.Module):
    @nn.compact
    def __call__(self, planes: int) -> tuple[jax.Array, jax.Array]:
        scale = self.param("scale", nn.initializers.ones, (planes,), jnp.float32)
        return scale, self.param("bias", nn.initializers.zeros, (planes,), jnp.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class OwnTorso:
    """Holds a user's module, which flax would else adopt and name, and which may have no hash."""

    module: nn.Module

    def __hash__(self) -> int:
        return id(self.module)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OwnTorso) and other.module is self.module


def torso_of(name: str, module: nn.Module | None) -> str | OwnTorso:
    """What `ActorCritic` and `QNetwork` take: `module` if there is one, or else `name`."""
    if module is None:
        return name
    if not isinstance(module, nn.Module):
        raise InputError(
            f"network must be a flax.linen module, such as nn.Dense(64), not {module!r}."
        )
    return module.network if isinstance(module, Torso) else OwnTorso(module)


def _features(
    torso: str | OwnTorso, observations: jax.Array, are_data: bool, layer_norm: bool = False
) -> jax.Array:
    if isinstance(torso, str):
        return Torso(torso, layer_norm)(observations, are_data=are_data)
    with fast_convolutions():
        return torso.module.copy(name="Torso_0")(observations)


def with_features(
    network: "ActorCritic | QNetwork", params: PyTree, *inputs: Any
) -> tuple[Any, jax.Array]:
    """The network's outputs, and the [B, F] features that its heads read."""
    outputs, kept = network.apply(params, *inputs, mutable=_KEPT)
    return outputs, kept[_KEPT]["features"][0]


def standardised(observations: jax.Array, mean: jax.Array, variance: jax.Array) -> jax.Array:
    mean, variance = jax.lax.stop_gradient((mean, variance))
    centred = observations - mean[None]
    return jnp.clip(
        centred * jax.lax.rsqrt(variance + VARIANCE_FLOOR)[None], -SCALED_LIMIT, SCALED_LIMIT
    )


class Recall(NamedTuple):
    """With this, B observations are T steps of N environments, in order of time."""

    hidden: jax.Array  # [N, H] before the first step
    is_reset: jax.Array  # [T, N]


class ActorCritic(nn.Module):
    """Observations [B, ...] -> (policy, values [B, num_values], the GRU's state [B, H] or None)."""

    network: str | OwnTorso
    num_actions: int | tuple[int, ...]
    num_values: int = 1
    action_size: int = 0
    hidden_size: int = 0
    standardises: bool = False

    @nn.compact
    def __call__(
        self, observations: jax.Array, recall: Recall | None = None
    ) -> tuple[Distribution, jax.Array, jax.Array | None]:
        are_data = observations.dtype == jnp.uint8
        if self.standardises:
            shape = observations.shape[1:]
            mean = self.variable(SCALES, "mean", jnp.zeros, shape, jnp.float32)
            variance = self.variable(SCALES, "variance", jnp.ones, shape, jnp.float32)
            observations = standardised(observations, mean.value, variance.value)
        features, hidden = _features(self.network, observations, are_data), None
        if self.hidden_size:
            hidden = self._remembered(features, recall)
            features = jnp.concatenate([features, hidden], axis=1)
        self.sow(_KEPT, "features", features)
        size = int(np.sum(self.num_actions)) or self.action_size
        policy = nn.Dense(size, kernel_init=orthogonal(0.01))(features)
        values = nn.Dense(self.num_values, kernel_init=orthogonal(1))(features)
        if isinstance(self.num_actions, tuple):
            policy = _by_part(policy, self.num_actions)
        if not self.action_size:
            return policy, values, hidden
        log_std = self.param("log_std", nn.initializers.zeros, (self.action_size,), jnp.float32)
        return Gaussian(policy, jnp.broadcast_to(log_std, policy.shape)), values, hidden

    def _remembered(self, features: jax.Array, recall: Recall | None) -> jax.Array:
        size, batch = self.hidden_size, len(features)
        hidden, is_reset = recall or Recall(
            jnp.zeros((batch, size), jnp.float32), jnp.zeros((1, batch), bool)
        )
        gates = nn.Dense(3 * size, kernel_init=orthogonal(1), bias_init=_keeping, name="GRU_inputs")
        inputs = gates(features)
        kernel = self.param("GRU_kernel", orthogonal(1), (size, 3 * size), jnp.float32)
        return unroll(hidden, inputs.reshape(*is_reset.shape, -1), is_reset, kernel).reshape(
            batch, size
        )


def _by_part(logits: jax.Array, parts: tuple[int, ...]) -> jax.Array:
    """[B, sum(parts)] -> [B, parts, the most choices]."""
    each = jnp.split(logits, np.cumsum(parts[:-1], dtype=int), axis=1)
    padded = [
        jnp.pad(own, ((0, 0), (0, max(parts) - own.shape[1])), constant_values=_NEVER)
        for own in each
    ]
    return jnp.stack(padded, axis=1)


class QNetwork(nn.Module):
    """Observations [B, ...] -> action values [B, actions]."""

    network: str | OwnTorso
    num_actions: int
    layer_norm: bool = False

    @nn.compact
    def __call__(self, observations: jax.Array) -> jax.Array:
        # DQN's floats keep the slower gradient, by whose rounding its stored runs go on.
        features = _features(self.network, observations, self.layer_norm, self.layer_norm)
        self.sow(_KEPT, "features", features)
        return nn.Dense(self.num_actions, kernel_init=orthogonal(0.01))(features)


def initial_params(
    network: ActorCritic | QNetwork, key: jax.Array, observations: jax.Array
) -> PyTree:
    if isinstance(network.network, str):
        return network.init(key, observations)
    # A user's initialisers lack the precaution of `orthogonal`.
    params = in_turn_on_cpu(network.init)(key, observations)
    check_only_params(params)
    return params


def check_only_params(variables: Any) -> None:
    if others := sorted(variables.keys() - {"params", SCALES}):
        raise InputError(
            f"The network keeps {others[0]!r} beside its params, which our agents would not update."
            " Use layers that keep no state, such as nn.LayerNorm in place of nn.BatchNorm."
        )


@functools.lru_cache(maxsize=16)  # an agent is built again wherever its numbers are traced
def gradient_bytes(
    network: ActorCritic | QNetwork, observation_shape: tuple[int, ...], dtype: Any, batch: int
) -> int:
    """An estimate of the memory for one gradient: what the backward pass keeps, and its own."""

    def kept(observations: jax.Array) -> object:
        params = initial_params(network, jax.random.key(0), observations)
        return params, jax.vjp(lambda params: network.apply(params, observations), params)[1]

    observations = jax.ShapeDtypeStruct((batch, *observation_shape), dtype)
    # Our convolutions are traced for each platform, so what they keep is already counted twice.
    is_counted = isinstance(network.network, str) and NETWORKS[network.network].convolutions
    return (1 if is_counted else 2) * tree_bytes(jax.eval_shape(kept, observations))


def orthogonal(scale: float) -> nn.initializers.Initializer:
    """Seeds are initialised in turn: vmapped QR decompositions can deadlock XLA's CPU threads."""

    def initialise(key: jax.Array, *args: Any, **kwargs: Any) -> jax.Array:
        draw = nn.initializers.orthogonal(scale)
        return sequential_vmap(lambda key: draw(key, *args, **kwargs))(key)

    return initialise


def _keeping(key: jax.Array, shape: Any, dtype: Any = jnp.float32) -> jax.Array:
    """The GRU's biases. With z = σ(2) it starts by keeping 88% of its state, and not half."""
    return jnp.repeat(jnp.array([0, 2, 0], dtype), shape[0] // 3)


def _numbered(kind: str) -> Iterator[str]:
    return (f"{kind}_{index}" for index in itertools.count())
