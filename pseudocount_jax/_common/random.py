"""Random draws that policies share."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common.numerics import log1p_minus
from pseudocount_jax._xla.threefry import unrolled

# Of the largest score: what rounding in a long computation cannot tell apart.
ROUNDING = 1e-5


def random_argmax(key: jax.Array, scores: jax.Array, tolerance: float = 0.0) -> jax.Array:
    """One of the best of [n] `scores`, at random, or −1 if any is NaN.

    Scores tie if they differ by at most `tolerance` times the largest in size.
    """
    slack = tolerance * jnp.abs(scores).max() if tolerance else 0
    is_best = scores >= scores.max() - slack
    best = jnp.where(is_best, jax.random.uniform(unrolled(key), scores.shape), -1).argmax()
    return jnp.where(jnp.isnan(scores).any(), -1, best)


def log_gamma(key: jax.Array, weights: jax.Array) -> jax.Array:
    """The logarithms of Gamma(weights) draws, by Marsaglia and Tsang's method (2000).

    `jax.random.loggamma` splits keys for each entry, which makes it 8 times slower on the CPU.
    """
    boost_key, rounds_key = jax.random.split(unrolled(key))
    is_small = weights < 1
    centre = weights + is_small - 1 / 3

    def attempt(carry: tuple) -> tuple:
        number, kept, waiting = carry
        normal_key, test_key = jax.random.split(jax.random.fold_in(rounds_key, number))
        normal = jax.random.normal(normal_key, weights.shape, centre.dtype)
        step = normal * jax.lax.rsqrt(9 * centre)
        log_root = jnp.log1p(step)
        log_chance = 3 * centre * (log1p_minus(step, log_root) + step**2 / 2 - step**3 / 3)
        accepted = (step > -1) & (jax.random.uniform(test_key, step.shape) < jnp.exp(log_chance))
        return number + 1, jnp.where(waiting, 3 * log_root, kept), waiting & ~accepted

    start = jnp.int32(0), jnp.full_like(centre, jnp.nan), (weights > 0) & jnp.isfinite(weights)
    log_factor = jax.lax.while_loop(lambda carry: carry[2].any(), attempt, start)[1]
    boost = jnp.where(is_small, jax.random.exponential(boost_key, weights.shape) / weights, 0)
    return jnp.log(centre) + log_factor - boost
