"""JAX's random bits, with the hash's rounds written out.

On the CPU, JAX keeps the rounds in a loop. XLA makes a tiny loop one kernel, but under a `vmap`
over seeds it starts several for each pass, which then takes most of a bandit's step.
"""

import math

import jax
import jax.numpy as jnp
from jax.extend.random import define_prng_impl, threefry_prng_impl

from pseudocount_jax._common.serialization import is_key

# Threefry-2×32 with 20 rounds (Salmon et al. 2011).
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = 0x1BD11BDA


def unrolled(key: jax.Array) -> jax.Array:
    """A key that draws what `key` does. Only threefry has the loop."""
    if jax.random.key_impl(key) != "threefry2x32":
        return key
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=_UNROLLED)


def split(key: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """`jax.random.split(key, 1 + count)`: the first to keep in a state, and the rest unrolled."""
    keys = jax.random.split(unrolled(key), 1 + count)
    kept = jax.random.wrap_key_data(jax.random.key_data(keys[0]), impl=jax.random.key_impl(key))
    return kept if is_key(key) else jax.random.key_data(kept), keys[1:]


def _hashes(key: jax.Array, shape: tuple[int, ...]) -> tuple[jax.Array, jax.Array]:
    """Two words for each place in `shape`."""
    words = key[0], key[1], key[0] ^ key[1] ^ jnp.uint32(_PARITY)
    left, right = words[0], jnp.arange(math.prod(shape), dtype=jnp.uint32) + words[1]
    for done in range(1, 21):
        turn = _ROTATIONS[(done - 1) % 8]
        left += right
        right = (right << turn | right >> (32 - turn)) ^ left
        if done % 4 == 0:
            left += words[done // 4 % 3]
            right += words[(done // 4 + 1) % 3] + done // 4
    return left.reshape(shape), right.reshape(shape)


def _bits(key: jax.Array, width: int, shape: tuple[int, ...]) -> jax.Array:
    if width != 32 or not jax.threefry_partitionable.value:
        return threefry_prng_impl.random_bits(key, width, shape)
    return jnp.bitwise_xor(*_hashes(key, shape))


def _split(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    if not jax.threefry_partitionable.value:
        return threefry_prng_impl.split(key, shape)
    return jnp.stack(_hashes(key, shape), axis=-1)


_UNROLLED = define_prng_impl(
    key_shape=threefry_prng_impl.key_shape,
    seed=threefry_prng_impl.seed,
    split=jax.jit(_split, static_argnums=1),
    fold_in=threefry_prng_impl.fold_in,
    random_bits=jax.jit(_bits, static_argnums=(1, 2)),
    name="unrolled_threefry2x32",
    tag="ufry",
)
