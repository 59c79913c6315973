"""Arithmetic that float32 gets wrong when it is written the obvious way."""

import jax
import jax.numpy as jnp

MAX_COUNT = 2**31 - 1
_SERIES_REACH = 0.15


def log1p_minus(x: jax.Array, log1p_x: jax.Array) -> jax.Array:
    """log(1 + x) − x. The caller gives the logarithm, which is used only away from x = 0."""
    series = jnp.zeros_like(x)
    for power in range(8, 1, -1):
        series = x * series + (-1) ** (power + 1) / power
    return jnp.where(jnp.abs(x) < _SERIES_REACH, x * x * series, log1p_x - x)


def vectorised_log1p(x: jax.Array) -> jax.Array:
    """Within 1e-6 of `jnp.log1p`, which XLA computes one number at a time on the CPU."""
    log = jnp.log(1 + x)
    return jnp.where(jnp.abs(x) < _SERIES_REACH, x + log1p_minus(x, log), log)


def exact_sum(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """a + b as rounded, and what the rounding lost (Knuth's two-sum)."""
    # The barrier keeps XLA from folding constants across these steps.
    a, b = jax.lax.optimization_barrier((a, b))
    rounded = a + b
    part_of_b = rounded - a
    return rounded, (a - (rounded - part_of_b)) + (b - part_of_b)


def product_difference(a: jax.Array, b: jax.Array, c: jax.Array, d: jax.Array) -> jax.Array:
    """ab − cd, even where the two nearly cancel: products of 12-bit halves are exact (Dekker)."""
    highs = [jax.lax.reduce_precision(x, exponent_bits=8, mantissa_bits=11) for x in (a, b, c, d)]
    (a1, b1, c1, d1), (a0, b0, c0, d0) = (
        highs,
        (x - h for x, h in zip((a, b, c, d), highs, strict=True)),
    )
    return (a1 * b1 - c1 * d1) + ((a1 * b0 - c1 * d0) + (a0 * b - c0 * d))


def saturating_add(count: jax.Array, amount: jax.Array | int) -> jax.Array:
    """Stops at the largest integer of `count`'s type, where a plain sum would wrap around."""
    room = jnp.asarray(jnp.iinfo(count.dtype).max, count.dtype) - count
    return count + jnp.minimum(jnp.asarray(amount, count.dtype), room)


def root(x: jax.Array) -> jax.Array:
    """√x, with a gradient of 0 at 0, where the plain one's is infinite."""
    return jnp.where(x > 0, jnp.sqrt(jnp.where(x > 0, x, 1)), 0 * x)
