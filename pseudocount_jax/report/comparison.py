"""A report's numbers."""

import dataclasses
import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pseudocount_jax.envs.games import game_key
from pseudocount_jax.report import statistics
from pseudocount_jax.report.metrics import FIRST_REWARD, OF_SCORE, Metric
from pseudocount_jax.report.trials import ByGame

_CURVE_POINTS = 20
_INTERVAL = ["low", "high"]


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    """The tables of a report. `low` and `high` bound a 95% bootstrap interval.

    Attributes:
        frames: where every score was taken.
        metric: what the columns named `score` hold, with its `name` and `label`.
        scores: a row for each seed.
        summary: a row for each game and method, with the mean over its seeds. If any seed
            failed, the column `failed` counts them. Under the metric first_reward, `never` counts
            those that had none.
        iqm: for each method, the interquartile mean of its normalised scores over the games.
        iqm_curves: the same at earlier frames too.
        improvement: for each ordered pair, the chance that `method`'s seed beats `over`'s.
        grid: for each method that was tried at several settings, a row for each setting and axis.
        best: where there is a grid, every method's best setting in each game, and whether it
            `tied`. `picked_on` and `scored_on` list seeds. Where they are the same ones, each
            is scored under the best setting of the others. `held_out` is false, and the score
            empty, if no seed could be left out of the choice.
        published: the published scores of these games, with the mean where seeds were given.
        notes: what was left out, and what to beware of.
    """

    frames: int
    metric: Metric = dataclasses.field(default=OF_SCORE, repr=False)
    scores: pd.DataFrame = dataclasses.field(repr=False)
    summary: pd.DataFrame = dataclasses.field(repr=False)
    iqm: pd.DataFrame = dataclasses.field(repr=False)
    iqm_curves: pd.DataFrame = dataclasses.field(repr=False)
    improvement: pd.DataFrame = dataclasses.field(repr=False)
    grid: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame, repr=False)
    best: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame, repr=False)
    published: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame, repr=False)
    notes: list[str]


def compare_trials(
    by_game: ByGame,
    labels: list[str],
    frames: int,
    baselines: Mapping[str, tuple[float, float]],
    notes: list[str],
    metric: Metric = OF_SCORE,
) -> Comparison:
    at = np.linspace(0, frames, _CURVE_POINTS + 1)[1:].round().astype(np.int64)
    curves = {
        g: {m: trials.scores_at(at) for m, trials in row.items()} for g, row in by_game.items()
    }

    def normalised(game: str, label: str) -> np.ndarray:
        random, human = baselines.get(game_key(game), (np.nan, np.nan))
        return (curves[game][label] - random) / (human - random)

    scores = pd.concat(
        [
            pd.DataFrame({"game": game, "method": label, "seed": trials.seeds}).assign(
                frame=frames,
                score=curves[game][label][:, -1],
                normalised=normalised(game, label)[:, -1],
                rooms=trials.rooms_at([frames])[:, 0],
            )
            for game, row in by_game.items()
            for label, trials in row.items()
        ],
        ignore_index=True,
    )
    summary = _with_failures(_summary(scores), by_game)
    if metric.name == FIRST_REWARD:
        cells = [trials for row in by_game.values() for trials in row.values()]
        never = [trials.scores_at([frames + 0.5])[:, 0] > frames for trials in cells]
        scores["never"], summary["never"] = np.concatenate(never), list(map(np.sum, never))
        if total := scores["never"].sum():
            notes.append(
                f"{total} seeds never had a reward. Each counts as {frames:,} frames, so their"
                " methods' means are lower bounds."
            )
    games = _games_to_mix(by_game, labels, baselines, notes)
    iqm_curves = pd.DataFrame(
        [
            row
            for label in (labels if games else [])
            for row in _iqm_rows(label, at, [normalised(game, label) for game in games])
        ],
        columns=["method", "games", "trials", "frame", "iqm", *_INTERVAL],
    )
    return Comparison(
        frames=frames,
        scores=scores,
        metric=metric,
        summary=summary,
        iqm=iqm_curves[iqm_curves["frame"] == frames].drop_duplicates(ignore_index=True),
        iqm_curves=iqm_curves,
        improvement=_improvement(curves, labels, metric.sign),
        notes=notes,
    )


def _summary(scores: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (
            *cell,
            len(own),
            own["frame"].iloc[0],
            *map(float, statistics.mean(own["score"].to_numpy())),
            *own[["normalised", "rooms"]].mean(skipna=False),
        )
        for cell, own in scores.groupby(["game", "method"], sort=False)
    ]
    columns = ["game", "method", "seeds", "frame", "score", *_INTERVAL, "normalised", "rooms"]
    return pd.DataFrame(rows, columns=columns)


def _with_failures(summary: pd.DataFrame, by_game: ByGame) -> pd.DataFrame:
    cells = (by_game[game][label] for game, label in summary[["game", "method"]].to_numpy())
    failed = [sum(len(run.failures) for run in trials.runs) for trials in cells]
    return summary.assign(failed=failed) if any(failed) else summary


def _games_to_mix(
    by_game: ByGame, labels: list[str], baselines: Mapping, notes: list[str]
) -> list[str]:
    unshared = [game for game, row in by_game.items() if len(row) < len(labels)]
    unscaled = [game for game in by_game if game_key(game) not in baselines]
    for reason, games in (
        ("not every method has them", unshared),
        ("they have no random and human score (see `baselines`)", unscaled),
    ):
        if games:
            notes.append(f"Left out of the interquartile mean, as {reason}: {', '.join(games)}.")
    games = [game for game in by_game if game not in unshared + unscaled]
    for label in labels:
        if len({len(by_game[game][label].rows) for game in games}) > 1:
            notes.append(f"{label} has more seeds in some games, which weigh more in its IQM.")
    if fewest := [n for row in by_game.values() for t in row.values() if (n := len(t.rows)) < 5]:
        notes.append(f"With as few seeds as {min(fewest)}, bootstrap intervals are too narrow.")
    return games


def _iqm_rows(label: str, frames: np.ndarray, games: list[np.ndarray]) -> list[tuple]:
    """Wherever every seed has a score."""
    sizes = len(games), sum(map(len, games))
    rows = []
    for point, frame in enumerate(frames):
        scores = [curves[:, point] for curves in games]
        if np.isfinite(np.concatenate(scores)).all():
            rows.append((label, *sizes, frame, *map(float, statistics.interquartile_mean(scores))))
    return rows


def _improvement(
    curves: Mapping[str, Mapping[str, np.ndarray]], labels: list[str], sign: int
) -> pd.DataFrame:
    """It compares only within a game, so it needs no baselines, and takes all that a pair share."""
    rows = []
    for over, label in itertools.combinations(labels, 2):
        if shared := [row for row in curves.values() if label in row and over in row]:
            ours, theirs = ([sign * row[name][:, -1] for row in shared] for name in (label, over))
            chance, low, high = map(float, statistics.probability_of_improvement(ours, theirs))
            rows.append((label, over, len(shared), chance, low, high))
            rows.append((over, label, len(shared), 1 - chance, 1 - high, 1 - low))
    return pd.DataFrame(rows, columns=["method", "over", "games", "probability", *_INTERVAL])
