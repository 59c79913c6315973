"""Bandits whose arms have independent Gaussian posteriors."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import FINITE, POSITIVE, as_arms
from pseudocount_jax.potential import quadrature

_BELL_CUTS = np.r_[-quadrature.LEFT_CUTS, 0, quadrature.RIGHT_CUTS]
# In units of how far one reward moves the mean.
_STEP_CUTS = np.array([-5.5, -2, 2, 5.5])


def gaussian(mean: ArrayLike, std: ArrayLike) -> jax.Array:
    """The exploration potential E|θⱼ − θ̂ⱼ|, where j is the best arm. It has the rewards' scale.

    >>> round(float(gaussian([0, 0], [1, 1])), 4)  # √(2/π)
    0.7979

    Args:
        mean: [k] the posterior mean of each arm's expected reward.
        std: [k] its posterior standard deviation.
    """
    return _potential(*_checked(mean, std))


def gaussian_lookahead(mean: ArrayLike, std: ArrayLike, noise_std: ArrayLike) -> jax.Array:
    """[k] the expected change in `gaussian` from pulling each arm once. MinEP takes the least.

    `noise_std` is the known deviation of a reward about its arm's mean: one, or one for each arm.
    """
    mean, std = _checked(mean, std)
    return _lookahead(mean, std, as_arms("noise_std", noise_std, POSITIVE, len(mean)))


def gaussian_probability_best(mean: ArrayLike, std: ArrayLike) -> jax.Array:
    """[k] the chance that each arm has the greatest θ.

    >>> round(float(gaussian_probability_best([5, 0], [3, 4])[0]), 4)  # Φ(1)
    0.8413
    """
    return _probability_best(*_checked(mean, std))


def gaussian_expected_loss(mean: ArrayLike, std: ArrayLike) -> jax.Array:
    """[k] E[max θ] − E[θᵢ]: the reward a pull that settling on each arm gives up, in expectation.

    >>> round(float(gaussian_expected_loss([0, 0], [1, 1])[0]), 4)  # 1/√π
    0.5642
    """
    return _expected_loss(*_checked(mean, std))


def gaussian_dearden(mean: ArrayLike, std: ArrayLike) -> jax.Array:
    """E|max θ − max θ̂|, the variant after Dearden et al. 1999 (Leike 2016, section 5)."""
    return _dearden(*_checked(mean, std))


def gaussian_information_gain(std: ArrayLike, noise_std: ArrayLike) -> jax.Array:
    """[k] the information, in nats, that one pull of each arm gives about its mean."""
    std = as_arms("std", std, POSITIVE)
    return jnp.log1p((std / as_arms("noise_std", noise_std, POSITIVE, len(std))) ** 2) / 2


def _checked(mean: ArrayLike, std: ArrayLike) -> tuple[jax.Array, jax.Array]:
    mean = as_arms("mean", mean, FINITE)
    return mean, as_arms("std", std, POSITIVE, len(mean))


@jax.jit
def _potential(mean: jax.Array, std: jax.Array) -> jax.Array:
    mass, deviation, _ = _nodes(mean, std)
    return (mass * jnp.abs(deviation)).sum()


@jax.jit
def _dearden(mean: jax.Array, std: jax.Array) -> jax.Array:
    mass, deviation, _ = _nodes(mean, std)
    return (mass * jnp.abs(deviation[mean.argmax()][None])).sum()


@jax.jit
def _lookahead(mean: jax.Array, std: jax.Array, noise_std: jax.Array) -> jax.Array:
    """After a pull, θ − θ̂ is Normal((1 − κ)(θ − m), κ²σ²), with κ = s²/(s² + σ²).

    Its expected size is (1 − κ)|θ − m|, plus a term for the chance that the mean steps over θ.
    """
    step = std * (std / noise_std)
    mass, deviation, _ = _nodes(mean, std, step[:, None] * _STEP_CUTS[None])
    shrink = (1 / (1 + (noise_std / std) ** 2))[:, None, None]
    z = jnp.minimum(jnp.abs(deviation) / step[:, None, None], 10)
    stepped_over = noise_std[:, None, None] * jnp.where(z < 10, norm.pdf(z) - z * norm.cdf(-z), 0)
    return (mass * shrink * (2 * stepped_over - jnp.abs(deviation))).sum(axis=(1, 2))


@jax.jit
def _probability_best(mean: jax.Array, std: jax.Array) -> jax.Array:
    return quadrature.probability_best(_nodes(mean, std))


@jax.jit
def _expected_loss(mean: jax.Array, std: jax.Array) -> jax.Array:
    return quadrature.expected_loss(_nodes(mean, std), mean.max() - mean, std**2)


def _nodes(mean: jax.Array, std: jax.Array, cuts: jax.Array | None = None) -> quadrature.Nodes:
    def bell(offsets: jax.Array) -> tuple[jax.Array, jax.Array]:
        return -((offsets / std[:, None, None]) ** 2) / 2, offsets

    cuts = jnp.zeros((len(mean), 0)) if cuts is None else cuts
    return quadrature.nodes(bell, mean, std[:, None] * _BELL_CUTS[None], cuts)
