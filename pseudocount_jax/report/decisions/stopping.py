"""A rule for stopping a test whose mean loss is within a tolerance, whatever the true gap.

With two arms of equal size it is a sequential probability ratio test. If it stops once the lead
exceeds c·se²/ε, a true gap Δ is lost with chance 1/(1 + exp(2cΔ/ε)), so the mean loss is at most
0.139ε/c. A dead heat would never end so, and at any fixed size the mean loss is at most 0.17·se.
Both constants have a margin, for stopping at whichever comes first.

Every function takes totals [..., arms], with the higher reward the better.
"""

from typing import NamedTuple

import numpy as np

_SEQUENTIAL, _FIXED = 0.21, 0.3
FEW_TRIALS = 20
# An arm with under this share of the largest one's trials needs five times as many.
_SMALL_SHARE = 0.01
_FEW_NONZERO = 20


class Totals(NamedTuple):
    """Of each arm."""

    trials: np.ndarray
    rewards: np.ndarray
    squares: np.ndarray  # Σ (reward − mean)²
    least: np.ndarray  # the extremes of a reward, or of a row's mean
    most: np.ndarray
    nonzero: np.ndarray  # the trials of the rows whose reward is not 0

    @classmethod
    def empty(cls, arms: int) -> "Totals":
        zeros = np.zeros(arms)
        return cls(zeros, zeros, zeros, zeros + np.inf, zeros - np.inf, zeros)

    @property
    def means(self) -> np.ndarray:
        return self.rewards / np.maximum(self.trials, 1)

    def plus(self, more: "Totals") -> "Totals":
        trials = self.trials + more.trials
        between = (self.means - more.means) ** 2 * self.trials * more.trials / np.maximum(trials, 1)
        return Totals(
            trials,
            self.rewards + more.rewards,
            self.squares + more.squares + between,
            np.minimum(self.least, more.least),
            np.maximum(self.most, more.most),
            self.nonzero + more.nonzero,
        )

    def mirrored(self, about: float) -> "Totals":
        """With `about` less each reward in its place."""
        rewards = about * self.trials - self.rewards
        return self._replace(rewards=rewards, least=about - self.most, most=about - self.least)


def is_barely_tried(trials: np.ndarray) -> np.ndarray:
    is_small = trials < _SMALL_SHARE * trials.max(axis=-1, keepdims=True)
    return trials < FEW_TRIALS * np.where(is_small, 5, 1)


def leader(values: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """[..., 1] the arm with the highest value, among those that have been tried enough."""
    is_out = is_barely_tried(trials)
    is_out = np.where(is_out.all(axis=-1, keepdims=True), trials == 0, is_out)
    return np.where(is_out, -np.inf, values).argmax(axis=-1, keepdims=True)


def smoothed(totals: Totals, is_binary: bool) -> Totals:
    """As if each arm had also had the lowest reward and the highest of any (Laplace's rule)."""
    low = 0 if is_binary else totals.least.min(axis=-1, keepdims=True)
    high = 1 if is_binary else totals.most.max(axis=-1, keepdims=True)
    ones = np.ones_like(totals.trials)
    ends = totals._replace(
        trials=2 * ones, rewards=(low + high) * ones, squares=(high - low) ** 2 / 2 * ones
    )
    return totals.plus(ends)


def risks(totals: Totals, is_binary: bool) -> tuple[np.ndarray, np.ndarray]:
    """The leader [..., 1], and each rival's part [..., arms] in the risk of stopping on it.

    A test may stop once their sum is below the tolerance.
    """
    trials, best = totals.trials, leader(totals.means, totals.trials)

    def of_leader(values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(values, best, axis=-1)

    # An arm that has missed the rare rewards by chance also seems to vary less.
    cautious = smoothed(totals, is_binary)
    variances = cautious.squares / cautious.trials
    variances = np.maximum(variances, of_leader(variances))
    lead = np.minimum(*(of_leader(each.means) - each.means for each in (totals, cautious)))
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(variances * (1 / trials + 1 / of_leader(trials)))
        parts = np.fmin(_SEQUENTIAL * error**2 / np.maximum(lead, 0), _FIXED * error)
    is_unknown = is_barely_tried(trials) | is_barely_tried(trials).all(axis=-1, keepdims=True)
    if not is_binary:  # the size of a rare reward is not known from a few
        is_unknown |= totals.nonzero.sum(axis=-1, keepdims=True) < _FEW_NONZERO
    is_rival = np.arange(trials.shape[-1]) != best
    return best, np.where(is_rival, np.where(is_unknown, np.inf, parts), 0)


def default_tolerance(totals: Totals, is_binary: bool) -> np.ndarray:
    """For rewards beyond 0 and 1, the share of a deviation that 0.001 is at a rate of 10%."""
    trials = totals.trials.sum(axis=-1)
    if not is_binary:
        return np.sqrt(totals.squares.sum(axis=-1) / np.maximum(trials, 1)) / 300
    rate = (totals.rewards.sum(axis=-1) + 1) / (trials + 2)
    return np.minimum(0.001, 0.1 * np.minimum(rate, 1 - rate))
