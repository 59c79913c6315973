"""One step of Bayes' rule over a mixture's models, and both its gains, without cancellation.

Throughout, w are the weights, and r = ρᵢ(x)/ξ(x) is the factor by which x multiplies them.
"""

import math

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.counts import Recoding


@pytree_dataclass
class MixtureRecoding(Recoding):
    """A mixture's `Recoding`.

    Attributes:
        information_gain: the Kullback–Leibler divergence of the weights after x from those before.
    """

    information_gain: jax.Array


def recode_mixture(log_weights: jax.Array, parts: Recoding) -> tuple[MixtureRecoding, jax.Array]:
    """The mixture's recoding and next log-weights, from its models' [models] recodings."""
    log_prob, log_ratio = _log_mean(log_weights, parts.log_prob)
    possible = ~jnp.isneginf(log_prob)
    # What no model can explain says nothing about which is right.
    log_ratio = jnp.where(possible, log_ratio, 0)
    log_posterior = log_weights + log_ratio
    log_prob_after, _ = _log_mean(log_posterior, parts.log_prob_after)
    first_sight = jnp.where(jnp.isneginf(log_prob_after), 0, jnp.inf)
    recoding = MixtureRecoding(
        log_prob=log_prob,
        log_prob_after=log_prob_after,
        gain=jnp.where(possible, _gain(log_weights, log_ratio, parts.gain), first_sight),
        information_gain=_information_gain(log_weights, log_ratio),
    )
    return recoding, jax.nn.log_softmax(log_posterior)


def _log_mean(log_weights: jax.Array, logs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """log Σ w·exp(logs), and `logs` minus that. Both stay accurate when they are tiny."""
    pivot = logs[jnp.argmax(log_weights + logs)]
    shifted = logs - jnp.where(jnp.isneginf(pivot), 0, pivot)
    coarse = jax.nn.logsumexp(log_weights + shifted)
    fine = jnp.log1p(_scaled_expm1(log_weights, shifted).sum())
    offset = jnp.where(jnp.abs(coarse) < 0.5, fine, coarse)
    return pivot + offset, shifted - jnp.where(jnp.isneginf(offset), 0, offset)


def _gain(log_weights: jax.Array, log_ratio: jax.Array, gains: jax.Array) -> jax.Array:
    """ξ′/ξ = Σ w r² e^g = 1 + Σ w (r − 1)² + Σ w r² (e^g − 1), since Σ w r = 1."""
    log_share = log_weights + 2 * log_ratio
    gains = jnp.where(jnp.isneginf(log_share), 0, gains)
    coarse = jax.nn.logsumexp(log_share + gains)
    rise = _scaled_expm1(log_weights / 2, log_ratio) ** 2 + _scaled_expm1(log_share, gains)
    return jnp.where(jnp.abs(coarse) < 0.5, jnp.log1p(rise.sum()), coarse)


def _information_gain(log_weights: jax.Array, log_ratio: jax.Array) -> jax.Array:
    """Σ w r log r = Σ w (r log r − r + 1), in which no term is negative."""
    weights, posterior = jnp.exp(log_weights), jnp.exp(log_weights + log_ratio)
    series = sum((k - 1) / math.factorial(k) * log_ratio**k for k in range(2, 10))
    direct = posterior * jnp.where(posterior > 0, log_ratio, 0)
    direct -= _scaled_expm1(log_weights, log_ratio)
    return jnp.where(jnp.abs(log_ratio) < 0.5, weights * series, direct).sum()


def _scaled_expm1(log_scale: jax.Array, x: jax.Array) -> jax.Array:
    """exp(log_scale) × (eˣ − 1), even where one factor underflows and the other overflows."""
    return -jnp.sign(x) * jnp.exp(log_scale + jnp.maximum(x, 0)) * jnp.expm1(-jnp.abs(x))
