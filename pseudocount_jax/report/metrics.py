"""What a report can compare in place of the score."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pseudocount_jax._common.checks import unknown_name
from pseudocount_jax.envs.package_names import ACHIEVEMENT
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.layout import column_of
from pseudocount_jax.folder.reader import RECENT_EPISODES, Results
from pseudocount_jax.folder.settings import MONITOR, unmonitored

SCORE, FIRST_REWARD, SOLVED, CRAFTER = "score", "first_reward", "solved", "crafter_score"


class Seed(NamedTuple):
    """One seed's rows."""

    episodes: pd.DataFrame
    metrics: pd.DataFrame

    def score(self) -> pd.Series:
        """By frame. Another program's table may hold the curve itself."""
        return self.column(SCORE if SCORE in self.metrics else "return")

    def column(self, name: str) -> pd.Series:
        if name in self.metrics:
            return self.metrics.set_index("frame")[name].dropna()
        return self.episodes.set_index("frame")[name].rolling(RECENT_EPISODES, min_periods=1).mean()


Measure = Callable[[Seed, np.ndarray], np.ndarray]  # at each of some frames


class Metric(NamedTuple):
    name: str
    label: str
    about: str  # completes "A seed's ... is"
    measure: Measure
    is_lower_better: bool = False

    @property
    def sign(self) -> int:
        return -1 if self.is_lower_better else 1

    @property
    def is_a_score(self) -> bool:
        """Whether random and human scores can normalise it."""
        return self.name in (SCORE, "auc")


def latest(curve: pd.Series, frames: np.ndarray) -> np.ndarray:
    return np.append(np.nan, curve)[np.searchsorted(curve.index, frames, side="right")]


def mean_height(seed: Seed, frames: np.ndarray) -> np.ndarray:
    """The area under the score's curve, over its width. The first score holds from frame 0."""
    if not len(curve := seed.score()):
        return np.full(len(frames), np.nan)
    starts, heights = np.append(0, curve.index[1:]), curve.to_numpy()
    areas = np.append(0, np.cumsum(np.diff(starts) * heights[:-1]))
    at, ends = np.searchsorted(starts, frames, side="right") - 1, np.clip(frames, 1, 2.0**53)
    return np.where(
        frames < curve.index[0], np.nan, (areas[at] + (ends - starts[at]) * heights[at]) / ends
    )


def frames_to_first_reward(seed: Seed, frames: np.ndarray) -> np.ndarray:
    """A seed that has had none counts with all its frames, so a mean is a restricted one."""
    returns = seed.score() if SCORE in seed.metrics else seed.episodes.set_index("frame")["return"]
    return np.minimum(frames, np.append(returns.index[returns > 0], np.inf)[0])


def has_solved(threshold: float, seed: Seed, frames: np.ndarray) -> np.ndarray:
    return (latest(seed.score(), frames) >= threshold).astype(float)


def crafter_score(seed: Seed, frames: np.ndarray) -> np.ndarray:
    """exp(mean ln(1 + sᵢ)) − 1, where sᵢ% of episodes so far had achievement i (Hafner 2022)."""
    rates = 100 * seed.episodes.set_index("frame").filter(like=ACHIEVEMENT).expanding().mean()
    return latest(np.expm1(np.log1p(rates).mean(axis=1)), frames)


_RECENT = f"the mean of its last {RECENT_EPISODES} training episodes by then"
OF_SCORE = Metric(SCORE, "Score", _RECENT, lambda seed, frames: latest(seed.score(), frames))
_DERIVED = {
    SCORE: OF_SCORE,
    "auc": Metric(
        "auc", "Mean score so far", "the area under its curve, over its frames", mean_height
    ),
    FIRST_REWARD: Metric(
        FIRST_REWARD,
        "Frames to the first reward",
        "the frame at which its first episode with a positive return ended. If there was none, it"
        " is all the frames, and `never` counts that seed",
        frames_to_first_reward,
        is_lower_better=True,
    ),
    CRAFTER: Metric(
        CRAFTER,
        "Crafter score (%)",
        "the geometric mean of its achievements' rates, over all its episodes",
        crafter_score,
    ),
}


def metric_named(given: str, solved_at: float | None, runs: Sequence[Results]) -> Metric:
    name = column_of(str(given).strip())
    if (name == SOLVED) != (solved_at is not None):
        raise InputError(
            f"`metric='{SOLVED}'` and `solved_at`, the score that solves the task, go together."
        )
    if solved_at is not None:
        about = f"1 if {_RECENT} is at least {solved_at:g}, and else 0"
        return Metric(
            name, "Share of seeds solved", about, functools.partial(has_solved, solved_at)
        )
    name = SCORE if name == "return" else name
    if name not in _DERIVED or name == CRAFTER:
        _check_logged(name, runs)
    if name in _DERIVED:
        return _DERIVED[name]
    about = "the last that it logged by then" if name in runs[0].metrics else _RECENT
    label = name.replace("_", " ").capitalize()
    return Metric(name, label, about, lambda seed, frames: latest(seed.column(name), frames))


def _check_logged(name: str, runs: Sequence[Results]) -> None:
    def columns(run: Results) -> set[str]:
        own = {*run.episodes, *run.metrics} - {"seed", "frame"}
        return own | ({CRAFTER} if any(each.startswith(ACHIEVEMENT) for each in own) else set())

    lacking = [run for run in runs if name not in columns(run)]
    if len(lacking) == len(runs) and name not in (CRAFTER, MONITOR):
        known = {*_DERIVED, SOLVED}.union(*map(columns, runs))
        raise unknown_name("metric", name, sorted(known))
    if lacking:
        raise InputError(f"{lacking[0].folder} has logged no {name}. Leave it out of the report.")
    by_game: dict[str, Results] = {}
    for run in runs if name == MONITOR else ():
        first = by_game.setdefault(run.settings["env"], run)
        if _monitor_of(first) != _monitor_of(run):
            raise InputError(
                f"{first.folder} and {run.folder} have different monitors, which are no one"
                " yardstick. Report them apart."
            )


def _monitor_of(run: Results) -> dict:
    return {n: run.settings[n] for n in run.settings.keys() - unmonitored(run.settings).keys()}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Measured(Results):
    """A run whose `scores_at` gives a metric, so that every table and figure is of that."""

    measure: Measure

    @functools.cached_property
    def _by_seed(self) -> list[Seed]:
        # A run's last row passes its frames by part of a rollout, and is the one to report.
        metrics = self.metrics | {"frame": self.metrics["frame"].clip(max=self.frames)}
        tables = (
            [
                pd.DataFrame({n: c[own] for n, c in table.items()})
                for own in self._rows_by_seed(table)
            ]
            for table in (self.episodes, metrics)
        )
        return list(map(Seed, *tables))

    def scores_at(self, frames: ArrayLike) -> np.ndarray:
        at = np.ravel(frames).astype(float)
        return self._until_failure(np.stack([self.measure(own, at) for own in self._by_seed]), at)


def measured(run: Results, metric: Metric) -> Results:
    is_as_it_is = metric.name == SCORE and SCORE not in run.metrics
    return run if is_as_it_is else Measured(**vars(run), measure=metric.measure)
