"""A running mean and variance that float32 keeps right over any length of run."""

import dataclasses

import jax
import jax.numpy as jnp

from pseudocount_jax._common.numerics import exact_sum
from pseudocount_jax._common.pytree import pytree_dataclass, tree_where

# Larger values could overflow the sum of squares.
LARGEST = 1e14
_CLIP = 5


@pytree_dataclass
class Moments:
    count: jax.Array  # []
    mean: jax.Array
    squares: jax.Array  # the sum of squared distances from the mean
    lost: tuple[jax.Array, ...]  # what each of those three has rounded away

    @classmethod
    def empty(cls, shape: tuple[int, ...] = ()) -> "Moments":
        def zeros() -> tuple[jax.Array, ...]:
            return tuple(jnp.zeros(each, jnp.float32) for each in ((), shape, shape))

        count, mean, squares = zeros()
        return cls(count=count, mean=mean, squares=squares, lost=zeros())

    @property
    def variance(self) -> jax.Array:
        """Of the values so far, dividing by their number. It is 1 before there are any."""
        return jnp.where(self.count > 0, self.squares / jnp.maximum(self.count, 1), 1)

    def standardised(self, values: jax.Array) -> jax.Array:
        """How many deviations `values` [n, ...] lie from the mean, clipped to ±5."""
        scale = jax.lax.rsqrt(jnp.maximum(self.variance, jnp.finfo(jnp.float32).tiny))
        return jnp.clip((values - self.mean[None]) * scale[None], -_CLIP, _CLIP)

    def centred_on(self, values: jax.Array, mask: jax.Array) -> "Moments":
        """Call it before `add`, for a number that never varies to have a variance of exactly 0."""
        mean = jnp.where((self.count == 0) & mask.any(), values[mask.argmax()], self.mean)
        return dataclasses.replace(self, mean=mean)

    def add(self, values: jax.Array, mask: jax.Array | None = None) -> "Moments":
        """Takes in the `values` [n, ...] where `mask` [n] is true (Chan et al. 1979)."""
        mask = jnp.ones(len(values), bool) if mask is None else mask

        def masked_sum(terms: jax.Array) -> jax.Array:
            terms = tree_where(mask, terms, jnp.zeros_like(terms))
            if terms.ndim < 3:
                return terms.sum(axis=0)
            # XLA's CPU sums frames along the first axis much slower than it multiplies matrices.
            ones = jax.lax.optimization_barrier(jnp.ones(len(terms), terms.dtype))
            return jnp.tensordot(ones, terms, 1, precision="highest")

        added = mask.sum(dtype=jnp.float32)
        offsets = values - self.mean[None]
        shift = masked_sum(offsets) / jnp.maximum(added, 1)
        share = added / jnp.maximum(self.count + added, 1)
        spread = masked_sum((offsets - shift[None]) ** 2) + shift**2 * (self.count * share)
        olds, changes = (self.count, self.mean, self.squares), (added, shift * share, spread)
        sums = [
            exact_sum(old, change + lost)
            for old, change, lost in zip(olds, changes, self.lost, strict=True)
        ]
        (count, mean, squares), lost = zip(*sums, strict=True)
        return Moments(count=count, mean=mean, squares=squares, lost=lost)
