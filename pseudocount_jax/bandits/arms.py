"""The true rewards of a bandit."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import FINITE, POSITIVE, UNIT, as_arms


class Arms(NamedTuple):
    """A bandit. Make one directly for rewards of another kind.

    Attributes:
        means: [k] expected rewards, from which regret is worked out.
        pull: `(key, arm) -> reward`.
    """

    means: jax.Array
    pull: Callable[[jax.Array, jax.Array], jax.Array]


def bernoulli_arms(means: ArrayLike) -> Arms:
    """Arms that pay 1 with the [k] probabilities `means`, and otherwise 0."""
    chances = as_arms("The means of Bernoulli arms", means, UNIT)

    def pull(key: jax.Array, arm: jax.Array) -> jax.Array:
        return jnp.where(jnp.isnan(chances[arm]), jnp.nan, jax.random.bernoulli(key, chances[arm]))

    return Arms(chances, pull)


def gaussian_arms(means: ArrayLike, noise_std: ArrayLike = 1.0) -> Arms:
    """Arms that pay their [k] `means`, plus Gaussian noise of one deviation or one for each."""
    centres = as_arms("The means of Gaussian arms", means, FINITE)
    spreads = as_arms("noise_std", noise_std, POSITIVE, len(centres))
    return Arms(centres, lambda key, arm: centres[arm] + spreads[arm] * jax.random.normal(key))
