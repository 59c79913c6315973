"""Counts for the values that lie beyond a model's bins, which would else all pass for one.

A coordinate in an end bin gets two further variables, each with a table of counts. One is the
order of magnitude of its distance from the bins. The other is its own bin, were they to go on.
"""

import jax
import jax.numpy as jnp

from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._xla.turns import most_of_any_seed
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.discrete import recode_counts

_CODES, _CODES_AN_OCTAVE = 256, 3
_ROUNDING = 1e-3  # of a bin, by which a value at a bound may seem to pass it


@pytree_dataclass
class Beyond:
    counts: jax.Array  # [2 × coordinates, codes] int32
    totals: jax.Array  # [2 × coordinates] int32

    @classmethod
    def empty(cls, coordinates: int) -> "Beyond":
        counts = jnp.zeros((2 * coordinates, _CODES), jnp.int32)
        return cls(counts=counts, totals=jnp.zeros(2 * coordinates, jnp.int32))

    def update(self, distances: jax.Array) -> tuple["Beyond", Recoding]:
        """For one observation's `distances` [coordinates], from `distance_beyond`."""
        is_beyond, at = (
            jnp.tile(distances != 0, 2),
            (jnp.arange(len(self.totals)), _codes(distances)),
        )
        count = self.counts[at]
        others = self.totals - count + (_CODES - 1) / _CODES
        factors = recode_counts(count + 1 / _CODES, others, _CODES)
        learnt = Beyond(
            counts=self.counts.at[at].set(saturating_add(count, is_beyond), unique_indices=True),
            totals=saturating_add(self.totals, is_beyond),
        )
        return learnt, jax.tree.map(lambda each: jnp.where(is_beyond, each, 0).sum(), factors)

    def update_many(self, distances: jax.Array, mask: jax.Array) -> tuple["Beyond", Recoding]:
        """It takes no time over the observations that lie within the bins."""
        distances = jnp.where(mask[:, None], distances, 0)
        is_beyond = (distances != 0).any(axis=1)
        rows = jnp.argsort(~is_beyond, stable=True)

        def learn(turn: jax.Array, carry: tuple) -> tuple:
            tables, recoding = carry[0].update(distances[rows[turn]])
            return tables, jax.tree.map(lambda a, b: a.at[rows[turn]].set(b), carry[1], recoding)

        zeros = jnp.zeros(len(mask), jnp.float32)
        nothing = Recoding(log_prob=zeros, log_prob_after=zeros, gain=zeros)
        return jax.lax.fori_loop(0, most_of_any_seed(is_beyond.sum()), learn, (self, nothing))


def distance_beyond(place: jax.Array, bins: jax.typing.ArrayLike) -> jax.Array:
    """In bins, with its sign, for a `place` that runs from 0 to `bins` within them."""
    distance = place - jnp.clip(place, 0, bins)
    return jnp.where(abs(distance) > _ROUNDING, distance, 0)


def _codes(distances: jax.Array) -> jax.Array:
    half = _CODES // 2
    magnitude = jnp.minimum(_CODES_AN_OCTAVE * jnp.log2(1 + abs(distances)), half - 1)
    place = jnp.nan_to_num(abs(distances) % half)
    return jnp.concatenate([magnitude, place]).astype(jnp.int32) + half * jnp.tile(distances < 0, 2)
