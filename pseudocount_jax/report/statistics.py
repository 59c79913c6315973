"""The estimates of Agarwal et al. 2021. Each takes a list with an array of seeds for each game."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 10_000


class Interval(NamedTuple):
    """A value and its 95% percentile interval, which is NaN if no game has two seeds."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean(scores: np.ndarray, resamples: int = RESAMPLES) -> Interval:
    """Over the first axis of one game's [seeds, ...] scores."""
    shares = _resampled_shares(np.random.default_rng(0), len(scores), resamples)
    return _interval(scores.mean(axis=0), shares @ scores, [scores])


def interquartile_mean(games: Sequence[np.ndarray], resamples: int = RESAMPLES) -> Interval:
    """Of all games' scores together, less the lowest and highest quarter, rounded down.

    The interval resamples seeds within each game, and never the games.
    """
    chance = np.random.default_rng(0)
    resampled = [chance.choice(scores, (resamples, len(scores))) for scores in games]
    return _interval(_trimmed(np.concatenate(games)), _trimmed(np.hstack(resampled)), games)


def probability_of_improvement(
    games: Sequence[np.ndarray], others: Sequence[np.ndarray], resamples: int = RESAMPLES
) -> Interval:
    """The chance that a seed beats one of the others' on a game drawn at random. A tie is half."""
    chance = np.random.default_rng(0)
    values, resampled = [], []
    for scores, rivals in zip(games, others, strict=True):
        wins = (1 + np.sign(scores[:, None] - rivals)) / 2
        ours, theirs = (_resampled_shares(chance, size, resamples) for size in wins.shape)
        values.append(wins.mean())
        resampled.append((ours @ wins * theirs).sum(axis=1))
    return _interval(np.mean(values), np.mean(resampled, axis=0), [*games, *others])


def _trimmed(scores: np.ndarray) -> np.ndarray:
    size = scores.shape[-1]
    return np.sort(scores)[..., size // 4 : size - size // 4].mean(axis=-1)


def _resampled_shares(chance: np.random.Generator, size: int, resamples: int) -> np.ndarray:
    """[resamples, size] how much of a resample each seed makes up."""
    return chance.multinomial(size, np.full(size, 1 / size), resamples) / size


def _interval(value: np.ndarray, resampled: np.ndarray, games: Sequence[np.ndarray]) -> Interval:
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
    if all(len(scores) == 1 for scores in games):
        low = high = np.full_like(value, np.nan)
    return Interval(value, low, high)
