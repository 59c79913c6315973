"""What is believed about the arms' means. With a tally of rewards, a prior is a posterior."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax import potential
from pseudocount_jax._common.checks import FINITE, POSITIVE, UNIT, Range, as_arms, check_size
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._common.random import log_gamma
from pseudocount_jax._common.tally import Tally
from pseudocount_jax._xla.threefry import unrolled


@pytree_dataclass
class BetaPrior:
    alpha: jax.Array
    beta: jax.Array
    rewards: ClassVar[Range] = UNIT

    @property
    def num_arms(self) -> int:
        return self.alpha.shape[-1]

    def posterior(self, tally: Tally) -> tuple[jax.Array, jax.Array]:
        return self.alpha + tally.total, self.beta + tally.failures

    def potential(self, tally: Tally) -> jax.Array:
        return potential.bernoulli(*self.posterior(tally))

    def means(self, tally: Tally) -> jax.Array:
        alpha, beta = self.posterior(tally)
        return alpha / (alpha + beta)

    def probability_best(self, tally: Tally) -> jax.Array:
        return potential.bernoulli_probability_best(*self.posterior(tally))

    def lookahead(self, tally: Tally) -> jax.Array:
        return potential.bernoulli_lookahead(*self.posterior(tally))

    def information_gain(self, tally: Tally) -> jax.Array:
        return potential.bernoulli_information_gain(*self.posterior(tally))

    def draw_scores(self, tally: Tally, key: jax.Array) -> jax.Array:
        """The logits of a draw, which keep apart means that float32 would round to 1."""
        wins, losses = log_gamma(key, jnp.stack(self.posterior(tally)))
        return wins - losses


@pytree_dataclass
class GaussianPrior:
    mean: jax.Array
    std: jax.Array
    noise_std: jax.Array
    rewards: ClassVar[Range] = FINITE

    @property
    def num_arms(self) -> int:
        return self.mean.shape[-1]

    def posterior(self, tally: Tally) -> tuple[jax.Array, jax.Array]:
        prior_pulls = (self.noise_std / self.std) ** 2
        pulls = prior_pulls + tally.pulls
        mean = (prior_pulls * self.mean + tally.total) / pulls
        return mean, jnp.where(jnp.isnan(mean), jnp.nan, self.noise_std / jnp.sqrt(pulls))

    def potential(self, tally: Tally) -> jax.Array:
        return potential.gaussian(*self.posterior(tally))

    def means(self, tally: Tally) -> jax.Array:
        return self.posterior(tally)[0]

    def probability_best(self, tally: Tally) -> jax.Array:
        return potential.gaussian_probability_best(*self.posterior(tally))

    def lookahead(self, tally: Tally) -> jax.Array:
        return potential.gaussian_lookahead(*self.posterior(tally), self.noise_std)

    def information_gain(self, tally: Tally) -> jax.Array:
        return potential.gaussian_information_gain(self.posterior(tally)[1], self.noise_std)

    def draw_scores(self, tally: Tally, key: jax.Array) -> jax.Array:
        mean, std = self.posterior(tally)
        return mean + std * jax.random.normal(unrolled(key), mean.shape)


Prior = BetaPrior | GaussianPrior


def beta_prior(num_arms: int, alpha: ArrayLike = 1.0, beta: ArrayLike = 1.0) -> BetaPrior:
    """For Bernoulli arms. The default is uniform, and alpha = beta = ½ is Jeffreys'.

    A reward r between 0 and 1 counts as r of a success and 1 − r of a failure. Each parameter is
    one number, or one for each arm.
    """
    size = check_size("num_arms", num_arms)
    return BetaPrior(
        alpha=as_arms("The prior's alpha", alpha, POSITIVE, size),
        beta=as_arms("The prior's beta", beta, POSITIVE, size),
    )


def gaussian_prior(
    num_arms: int, mean: ArrayLike = 0.0, std: ArrayLike = 1.0, *, noise_std: ArrayLike = 1.0
) -> GaussianPrior:
    """For arms with Gaussian noise of known deviation. Each parameter is one number, or [k]."""
    size = check_size("num_arms", num_arms)
    return GaussianPrior(
        mean=as_arms("The prior's mean", mean, FINITE, size),
        std=as_arms("The prior's std", std, POSITIVE, size),
        noise_std=as_arms("noise_std", noise_std, POSITIVE, size),
    )
