"""What a log's totals say of each arm's mean, under a model of its rewards. Higher is better."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads stats only when it is used

from pseudocount_jax import potential
from pseudocount_jax.report.decisions.stopping import Totals


class Posterior(NamedTuple):
    probability_best: np.ndarray
    expected_loss: np.ndarray
    potential: float
    lookahead: Callable[[], Any]  # a function, as only the last posterior's is wanted


def means_of(totals: Totals, prior: tuple[float, ...] | None) -> Any:
    """A SciPy distribution with an entry for each arm: Beta, or with no `prior`, Gaussian."""
    if prior:
        return scipy.stats.beta(
            prior[0] + totals.rewards, prior[1] + totals.trials - totals.rewards
        )
    return scipy.stats.norm(totals.means, noise_stds(totals) / np.sqrt(totals.trials))


def bernoulli(totals: Totals, prior: tuple[float, ...]) -> Posterior:
    arms = prior[0] + totals.rewards, prior[1] + totals.trials - totals.rewards
    return Posterior(
        np.asarray(potential.bernoulli_probability_best(*arms), float),
        np.asarray(potential.bernoulli_expected_loss(*arms), float),
        float(potential.bernoulli(*arms)),
        lambda: potential.bernoulli_lookahead(*arms),
    )


def gaussian(totals: Totals) -> Posterior:
    """Under a flat prior, with each arm's noise taken as known. It needs `noise_stds` above 0."""
    noise = noise_stds(totals)
    std = noise / np.sqrt(totals.trials)
    # In float64, so that rewards such as 10⁶ ± 0.01 keep their differences.
    unit = std.max()
    arms = (totals.means - totals.means.max()) / unit, std / unit
    return Posterior(
        np.asarray(potential.gaussian_probability_best(*arms), float),
        unit * np.asarray(potential.gaussian_expected_loss(*arms), float),
        unit * float(potential.gaussian(*arms)),
        lambda: potential.gaussian_lookahead(*arms, noise / unit),
    )


def varies(totals: Totals) -> np.ndarray:
    """Whether each arm's rewards differ by more than rounding."""
    return totals.squares > 1e-24 * totals.trials * totals.means**2


def noise_stds(totals: Totals) -> np.ndarray:
    """Each arm's sample deviation. One whose rewards are all equal takes that of the others."""
    freedom, own = totals.trials - 1, varies(totals)
    pooled = totals.squares[own].sum() / freedom[own].sum()
    return np.sqrt(np.where(own, totals.squares / np.maximum(freedom, 1), pooled))
