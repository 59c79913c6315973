"""A policy's distribution: logits [B, actions], logits [B, parts, choices], or a `Gaussian`."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from pseudocount_jax._xla.threefry import unrolled

_LOG_SQRT_TAU = 0.5 * math.log(2 * math.pi)


class Gaussian(NamedTuple):
    """A policy over continuous actions, whose entries are independent.

    Attributes:
        mean: [B, size].
        log_std: [B, size], the logarithm of the standard deviation.
    """

    mean: jax.Array
    log_std: jax.Array


Distribution = jax.Array | Gaussian


def sample(key: jax.Array, policy: Distribution) -> jax.Array:
    if isinstance(policy, Gaussian):
        noise = jax.random.normal(unrolled(key), policy.mean.shape, policy.mean.dtype)
        return policy.mean + jnp.exp(policy.log_std) * noise
    return jax.random.categorical(unrolled(key), policy)


def log_prob_of(policy: Distribution, actions: jax.Array) -> jax.Array:
    """Of a continuous action as it was drawn, before the environment clipped it."""
    if isinstance(policy, Gaussian):
        z = (actions - policy.mean) * jnp.exp(-policy.log_std)
        return -(z**2 / 2 + policy.log_std + _LOG_SQRT_TAU).sum(axis=-1)
    return _over_parts(-optax.softmax_cross_entropy_with_integer_labels(policy, actions))


def entropy_of(policy: Distribution) -> jax.Array:
    if isinstance(policy, Gaussian):
        return (policy.log_std + _LOG_SQRT_TAU + 0.5).sum(axis=-1)
    return _over_parts(-(jax.nn.softmax(policy) * jax.nn.log_softmax(policy)).sum(axis=-1))


def _over_parts(each: jax.Array) -> jax.Array:
    """Those of a multi-discrete action are independent."""
    return each.sum(axis=1) if each.ndim == 2 else each
