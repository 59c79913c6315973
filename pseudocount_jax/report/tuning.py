"""The methods that were tried at several settings, and each one's best."""

import collections
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pseudocount_jax.errors import InputError
from pseudocount_jax.report import statistics
from pseudocount_jax.report.methods import Pool, differing
from pseudocount_jax.report.trials import ByGame, Trials

# These choose a method, and are no axis of its grid.
_CHOICES = ("agent", "preset", "bonus")
BEST_COLUMNS = [
    "game",
    "method",
    "setting",
    "picked_on",
    "scored_on",
    "seeds",
    "held_out",
    "score",
    "low",
    "high",
]


class Point(NamedTuple):
    """A label such as "counts, beta=0.1", taken apart."""

    family: str
    values: dict[str, Any]


def grid_points(methods: Mapping[str, Sequence[Pool]]) -> dict[str, Point]:
    """By label, the methods whose labels differ from another's only in the values of settings."""
    families: dict[str, dict[str, dict[str, Any]]] = collections.defaultdict(dict)
    for label, pools in methods.items():
        rest, settings = label, pools[0].settings
        values: dict[str, Any] = {}
        for name in (name for name in settings if name not in _CHOICES):
            rest, found = re.subn(
                rf"(^|, ){re.escape(f'{name}={settings[name]}')}(?=, |$)", "", rest
            )
            values |= {name: settings[name]} if found else {}
        family = rest.removeprefix(", ") or "agent={agent}, bonus={bonus}".format(**settings)
        families[family][label] = values
    points = {}
    for family, by_label in families.items():
        axes = differing(list(by_label.values()))
        for label, values in by_label.items():
            if own := {name: values[name] for name in axes if name in values}:
                points[label] = Point(family, own)
    return points


def grid_table(summary: pd.DataFrame, points: Mapping[str, Point]) -> pd.DataFrame:
    """A row for each game, point and axis."""
    rows = [
        (row.game, point.family, row.method, axis, value, row.score, row.low, row.high)
        for row in summary.itertuples()
        if (point := points.get(row.method))
        for axis, value in point.values.items()
    ]
    columns = ["game", "method", "setting", "axis", "value", "score", "low", "high"]
    return pd.DataFrame(rows, columns=columns, dtype=object).astype(
        dict.fromkeys(columns[5:], float)
    )


def best_settings(
    scores: pd.DataFrame, points: Mapping[str, Point], tuning_seeds: int | None, notes: list[str]
) -> pd.DataFrame:
    """In each game, picks on the seeds that all of a method's settings have, or the first of those.

    The pick is scored on its other seeds, if it has any.
    """
    rows = []
    tuned = scores[scores["method"].isin(points)]
    families = tuned["method"].map(lambda label: points[label].family)
    for (game, family), own in tuned.groupby(["game", families], sort=False):
        by_seed = own.pivot(index="seed", columns="method", values="score")[own["method"].unique()]
        if len(by_seed.columns) < 2:
            continue
        picking = by_seed.dropna()[:tuning_seeds]
        picking = picking if len(picking) else by_seed  # they share no seed
        best = picking.mean().idxmax()
        held_out = by_seed[best].drop(picking.index).dropna()
        if tuning_seeds and not len(held_out):
            raise InputError(
                f"--tuning-seeds {tuning_seeds} leaves {best} no seed to be scored on, in {game}."
                " Lower it, or run more seeds."
            )
        scored = held_out if len(held_out) else by_seed[best].dropna()
        interval = map(float, statistics.mean(np.asarray(scored)))
        rows.append(
            (
                game,
                family,
                best,
                _listed(picking[best].dropna()),
                _listed(scored),
                len(scored),
                bool(len(held_out)),
                *interval,
            )
        )
    table = pd.DataFrame(rows, columns=BEST_COLUMNS)
    if flattered := table["method"][~table["held_out"].astype(bool)].unique().tolist():
        notes.append(
            f"Warning: the best setting of {' and of '.join(flattered)} is picked and scored on the"
            " same seeds, which flatters it. Give --tuning-seeds N to pick on the first N and score"
            " on the rest, or run that setting on new seeds."
        )
    return table


def at_best(by_game: ByGame, best: pd.DataFrame, grid: pd.DataFrame) -> ByGame:
    """Each tuned method's best setting, with the seeds that it is scored on, and the others."""
    tuned = set(grid["setting"])
    found: ByGame = {game: {} for game in best["game"]}
    for row in best.itertuples():
        trials = by_game[row.game][row.setting]
        is_scored = np.isin(trials.seeds, list(map(int, row.scored_on.split())))
        name = row.setting if len(found) == 1 else row.method  # the pick may differ by game
        found[row.game][name] = Trials(trials.runs, trials.rows[is_scored])
    for game, own in found.items():
        own |= {label: trials for label, trials in by_game[game].items() if label not in tuned}
    return found


def _listed(scores: pd.Series) -> str:
    return " ".join(map(str, scores.index))
