"""Bernoulli bandits under independent Beta posteriors.

The integrals run over t = logit θ. There a Beta density is a smooth bell for any parameters, with
its peak at the mean, and θ near 1 is held as finely as θ near 0.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import POSITIVE, as_arms
from pseudocount_jax._common.numerics import log1p_minus, product_difference
from pseudocount_jax.potential import quadrature

# θ bends on a scale of 1 in t, however wide the bell is.
_BEND_CUTS = np.array([-6, -2, 2, 6.0])


def bernoulli(alpha: ArrayLike, beta: ArrayLike) -> jax.Array:
    """The exploration potential E|θⱼ − θ̂ⱼ|, where j is the best arm (Leike 2016, section 4).

    >>> round(float(bernoulli([1, 1], [1, 1])), 5)
    0.25

    Args:
        alpha: [k] each arm's prior weight on 1, plus its successes.
        beta: [k] its prior weight on 0, plus its failures.
    """
    return _potential(*_checked(alpha, beta))


def bernoulli_lookahead(alpha: ArrayLike, beta: ArrayLike) -> jax.Array:
    """[k] the expected change in `bernoulli` from pulling each arm once. MinEP takes the least.

    It is integrated directly: late in a run, the potentials before and after are equal in float32.

    >>> int(bernoulli_lookahead([30, 2], [30, 2]).argmin())
    1
    """
    return _lookahead(*_checked(alpha, beta))


def bernoulli_probability_best(alpha: ArrayLike, beta: ArrayLike) -> jax.Array:
    """[k] the chance that each arm has the greatest θ.

    >>> [round(chance, 4) for chance in bernoulli_probability_best([2, 1], [1, 1]).tolist()]
    [0.6667, 0.3333]
    """
    return _probability_best(*_checked(alpha, beta))


def bernoulli_expected_loss(alpha: ArrayLike, beta: ArrayLike) -> jax.Array:
    """[k] E[max θ] − E[θᵢ]: the rate that settling on each arm gives up, in expectation.

    A test can stop once the least of these is too small to matter.

    >>> [round(loss, 4) for loss in bernoulli_expected_loss([2, 1], [1, 1]).tolist()]
    [0.0833, 0.25]
    """
    return _expected_loss(*_checked(alpha, beta))


def bernoulli_dearden(alpha: ArrayLike, beta: ArrayLike) -> jax.Array:
    """E|max θ − max θ̂|, the variant after Dearden et al. 1999 (Leike 2016, section 5)."""
    return _dearden(*_checked(alpha, beta))


def bernoulli_information_gain(alpha: ArrayLike, beta: ArrayLike) -> jax.Array:
    """[k] the expected information, in nats, that one pull of each arm gives about its mean."""
    a, b = _checked(alpha, beta)
    return (a * _digamma_excess(a) + b * _digamma_excess(b)) / (a + b) - _digamma_excess(a + b)


def _checked(alpha: ArrayLike, beta: ArrayLike) -> tuple[jax.Array, jax.Array]:
    a = as_arms("alpha", alpha, POSITIVE)
    return a, as_arms("beta", beta, POSITIVE, len(a))


@jax.jit
def _potential(a: jax.Array, b: jax.Array) -> jax.Array:
    nodes = _nodes(a, b)
    return (nodes.mass * jnp.abs(nodes.deviation)).sum()


@jax.jit
def _dearden(a: jax.Array, b: jax.Array) -> jax.Array:
    nodes = _nodes(a, b)
    return (nodes.mass * jnp.abs(nodes.deviation[(a / b).argmax()][None])).sum()


@jax.jit
def _lookahead(a: jax.Array, b: jax.Array) -> jax.Array:
    """A posterior is a martingale, so a pull changes only its own arm's term in expectation.

    The mean m falls to m⁻ or rises to m⁺. That shrinks |θ − m| by 1/(n + 1) of itself on average,
    except between m⁻ and m⁺, where the mean can step over θ.
    """
    nodes = _nodes(a, b)
    a, b = a[:, None, None], b[:, None, None]
    n, deviation = a + b, nodes.deviation
    mean, complement = a / n, b / n
    stepped_over = jnp.where(
        deviation < 0,
        (complement - deviation) * jnp.maximum(mean / (n + 1) + deviation, 0),
        (mean + deviation) * jnp.maximum(complement / (n + 1) - deviation, 0),
    )
    return (nodes.mass * (2 * stepped_over - jnp.abs(deviation) / (n + 1))).sum(axis=(1, 2))


@jax.jit
def _probability_best(a: jax.Array, b: jax.Array) -> jax.Array:
    return quadrature.probability_best(_nodes(a, b, _fine_centres(a, b)))


@jax.jit
def _expected_loss(a: jax.Array, b: jax.Array) -> jax.Array:
    centres = _fine_centres(a, b)
    best = centres.argmax()
    # m_best − m, in a form that is as fine near 1 as near 0.
    behind = a[best] / (a + b)[best] * (b / (a + b)) * -jnp.expm1(centres - centres[best])
    return quadrature.expected_loss(_nodes(a, b, centres), behind, 1 / (a + b))


def _fine_centres(a: jax.Array, b: jax.Array) -> jax.Array:
    """log(a/b), less that of the arm which is surest to be high.

    After 10⁷ trials, rounding log(a/b) itself would move an arm's chance by 1e-4.
    """
    rough = jnp.log(a / b)
    leader = (rough - _tail_cuts(a, b, quadrature.LEFT_CUTS)[:, -1]).argmax()
    excess = product_difference(a, b[leader], a[leader], b) / (a[leader] * b)
    return jnp.where(jnp.abs(excess) < 0.5, jnp.log1p(excess), rough - rough[leader])


def _nodes(a: jax.Array, b: jax.Array, centres: jax.Array | None = None) -> quadrature.Nodes:
    centres = jnp.log(a / b) if centres is None else centres
    tails = -_tail_cuts(a, b, quadrature.LEFT_CUTS), _tail_cuts(b, a, quadrature.RIGHT_CUTS)
    means = jnp.stack([-jnp.log1p(1 / b), jnp.zeros_like(a), jnp.log1p(1 / a)], axis=1)  # m⁻, m, m⁺
    others = jnp.hstack([means, jnp.tile(_BEND_CUTS, (len(a), 1))])
    return quadrature.nodes(functools.partial(_bell, a, b), centres, jnp.hstack(tails), others)


def _bell(a: jax.Array, b: jax.Array, offsets: jax.Array) -> tuple[jax.Array, jax.Array]:
    # Right of the peak is left of it with a and b swapped, so no exponential can overflow.
    is_left, distance = offsets < 0, jnp.abs(offsets)
    a, b = a[:, None, None], b[:, None, None]
    near, far = jnp.where(is_left, a, b), jnp.where(is_left, b, a)
    mean, complement = near / (a + b), far / (a + b)
    scale = complement + mean * jnp.exp(-distance)
    log_scale, step = jnp.log(scale), -jnp.expm1(-distance) / scale
    # a log(θ/m) + b log((1 − θ)/(1 − m)), without the first-order terms, which cancel.
    log_density = near * log1p_minus(-complement * step, -distance - log_scale)
    log_density += far * log1p_minus(mean * step, -log_scale)
    return log_density, jnp.where(is_left, -1, 1) * mean * complement * step


def _tail_cuts(near: jax.Array, far: jax.Array, deviations: np.ndarray) -> jax.Array:
    """[k, cuts] roughly how far from its peak each bell has fallen by exp(−deviations²/2).

    t is a difference of two log-gamma variables: one has a long tail, and the other a cliff.
    """
    slow, fast = (deviations[None] / jnp.sqrt(weight)[:, None] for weight in (near, far))
    return jnp.hypot(slow**2 / 2 + slow / (1 + 0.4 * slow), jnp.log1p(fast + fast**2 / 2))


def _digamma_excess(x: jax.Array) -> jax.Array:
    """ψ(x + 1) − log x, which is near 1/2x."""
    r = 1 / x
    series = r / 2 - r**2 / 12 + r**4 / 120 - r**6 / 252 + r**8 / 240
    return jnp.where(x > 3, series, digamma(x + 1) - jnp.log(x))
