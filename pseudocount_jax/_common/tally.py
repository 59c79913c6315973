"""How often each choice was made, and the sum of its rewards."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common.checks import in_range
from pseudocount_jax._common.numerics import MAX_COUNT, exact_sum
from pseudocount_jax._common.pytree import pytree_dataclass


@pytree_dataclass
class Tally:
    pulls: jax.Array  # [n] int32
    total: jax.Array  # [n] NaN after a choice out of range
    lost: jax.Array  # [n] what `total` has rounded away, so that small rewards go on counting

    @classmethod
    def empty(cls, size: int) -> "Tally":
        return cls(pulls=jnp.zeros(size, jnp.int32), total=jnp.zeros(size), lost=jnp.zeros(size))

    def add(self, choice: jax.Array, reward: jax.Array) -> "Tally":
        # A full count takes no more rewards either, so that its mean stays right.
        chosen = (jnp.arange(len(self.pulls)) == choice) & (self.pulls < MAX_COUNT)
        total, lost = exact_sum(self.total, jnp.where(chosen, reward, 0) + self.lost)
        total = jnp.where(in_range(choice, len(self.pulls)), total, jnp.nan)
        return Tally(pulls=self.pulls + chosen, total=total, lost=lost)

    @property
    def all_pulls(self) -> jax.Array:
        """As a float, since the arms together can pass 2³¹."""
        return self.pulls.sum(dtype=float)

    @property
    def failures(self) -> jax.Array:
        """Σ (1 − reward), for rewards in [0, 1]. Whole parts are subtracted as integers."""
        whole = jnp.floor(self.total)
        rest = (self.total - whole) + self.lost
        return jnp.maximum((self.pulls - whole.astype(jnp.int32)) - rest, 0)
