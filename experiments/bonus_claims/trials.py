"""Trains one seed of one method of a claim, and says whether it reached the claim's target."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pseudocount_jax as pc

# A seed has reached a target once so many successive points of its curve have.
HELD_FOR = 3
_LAST_EPISODES, _LONGEST_GAP = 100, 100_000


class Claim(NamedTuple):
    settings: dict[str, Any]  # of all its methods
    frames: int
    target: float
    methods: dict[str, dict[str, Any]]  # the first is the claim's own
    measure: str = "return"  # a column of episodes.csv
    seeds: int = 3
    # A claim whose first method has trained each seed, and its bonus, to go on from.
    follows: str | None = None

    @property
    def gap(self) -> int:
        """The frames between two points of a curve."""
        return min(_LONGEST_GAP, self.frames // 40)


class _ReachedError(Exception):
    pass


def curve_of(out: Path, claim: Claim, method: str, seed: int, **more: Any) -> pd.DataFrame:
    """The mean of the last 100 episodes, as it trains. It stops once it has reached its score."""
    settings = {"imitation": 0, "bonus_head": False} | claim.settings | claim.methods[method]
    settings |= {"frames": claim.frames, "log_every": claim.gap, "first_seed": seed, **more}

    def stop_if_reached(rows: list[dict]) -> None:
        is_near = claim.measure == "return" and rows[-1]["score"] >= claim.target
        if is_near and _holds(_curve(pc.runs.load(out), claim).score, claim.target).any():
            raise _ReachedError

    with contextlib.suppress(_ReachedError):
        pc.runs.train(out=out, progress=False, callback=stop_if_reached, **settings)
    return _curve(pc.runs.load(out), claim)


def _curve(results: pc.runs.Results, claim: Claim) -> pd.DataFrame:
    """It starts once 100 episodes have ended, as the first to end are those that won."""
    frames = np.arange(claim.gap, min(results.frames_reached()[0], claim.frames) + 1, claim.gap)
    means = pd.Series(results.episodes[claim.measure]).rolling(_LAST_EPISODES).mean()
    ended = np.searchsorted(results.episodes["frame"], frames, side="right")
    return pd.DataFrame({"frame": frames, "score": np.append(np.nan, means)[ended]}).round(3)


def _holds(scores: pd.Series, target: float) -> pd.Series:
    return scores.rolling(HELD_FOR).min() >= target


def outcomes(curves: pd.DataFrame, target: float) -> pd.DataFrame:
    """By method and seed: the frame from which it held `target`, if any, and its last point."""

    def outcome(curve: pd.DataFrame) -> pd.Series:
        held = np.flatnonzero(_holds(curve.score, target))
        reached = curve.frame.iloc[held[0] - HELD_FOR + 1] if len(held) else np.nan
        return pd.Series({"reached": reached, **curve.iloc[-1]})

    return curves.groupby(["method", "seed"], sort=False)[["frame", "score"]].apply(outcome)
