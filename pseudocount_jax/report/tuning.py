"""The methods that were tried at several settings, and each one's best."""

import collections
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.reader import SeedResults
from pseudocount_jax.report import statistics
from pseudocount_jax.report.methods import Pool, differing
from pseudocount_jax.report.trials import ByGame, Trials

# These choose a method, and are no axis of its grid.
_CHOICES = ("agent", "preset", "bonus", "legacy", "init_from")
BEST_COLUMNS = [
    "game",
    "method",
    "setting",
    "picked_on",
    "scored_on",
    "seeds",
    "held_out",
    "tied",
    "score",
    "low",
    "high",
]


# By game and method, the setting that each seed is scored under.
Picks = dict[tuple[str, str], dict[int, str]]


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
    scores: pd.DataFrame,
    points: Mapping[str, Point],
    tuning_seeds: int | None,
    notes: list[str],
    sign: int = 1,
) -> tuple[pd.DataFrame, Picks]:
    """Each method's best setting in each game. No seed has a say in the setting that scores it."""
    rows, picks = [], {}
    families = scores["method"].map(lambda name: points[name].family if name in points else name)
    for (game, family), own in scores.groupby(["game", families], sort=False) if points else ():
        by_seed = own.pivot(index="seed", columns="method", values="score")[own["method"].unique()]
        picking, picked = _picked(sign * by_seed, tuning_seeds, game)
        best = _highest(picking if len(picking) else sign * by_seed)
        scored = pd.Series(
            {seed: by_seed[name][seed] for seed, name in picked.items()}, dtype=float
        )
        interval = map(float, statistics.mean(scored.to_numpy())) if picked else [np.nan] * 3
        seeds = _listed(picking), _listed(scored), len(scored)
        rows.append(
            (game, family, " or ".join(best), *seeds, bool(picked), len(best) > 1, *interval)
        )
        picks[game, family] = picked
        if not picked:
            notes.append(f"In {game}, {family} has no seed left to score its best setting on.")
        elif others := sum(name not in best for name in picked.values()):
            notes.append(
                f"In {game}, the best setting of {family} is not settled: {others} of its"
                f" {len(picked)} seeds are scored under another, which the rest preferred."
            )
    return pd.DataFrame(rows, columns=BEST_COLUMNS), picks


def _picked(
    by_seed: pd.DataFrame, tuning_seeds: int | None, game: str
) -> tuple[pd.DataFrame, dict[int, str]]:
    """The seeds that the settings are compared on, and the setting that each seed is scored under.

    If the best setting has no seeds beyond those, each is scored under the best of the others.
    """
    if len(by_seed.columns) == 1:
        return by_seed[:0], dict.fromkeys(by_seed.index, by_seed.columns[0])
    picking = by_seed.dropna()[:tuning_seeds]
    picking = picking if len(picking) else by_seed  # they share no seed
    best = _highest(picking)[0]
    if len(held_out := by_seed[best].drop(picking.index).dropna()):
        return picking, dict.fromkeys(held_out.index, best)
    if tuning_seeds:
        raise InputError(
            f"`tuning_seeds` {tuning_seeds} leaves {best} no seed to be scored on, in {game}."
            " Lower it, or run more seeds."
        )
    choices = ((seed, name) for seed in picking.index for name in _highest(picking.drop(seed))[:1])
    return picking, {seed: name for seed, name in choices if not np.isnan(by_seed[name][seed])}


def _highest(by_seed: pd.DataFrame) -> list[str]:
    """Several, in a tie."""
    means = by_seed.mean()
    return list(means.index[np.isclose(means, means.max(), 1e-9, 0)])


def at_best(by_game: ByGame, picks: Picks) -> ByGame:
    """Each method's seeds, under the settings that they are scored by."""
    found: ByGame = {}
    for (game, family), picked in picks.items():
        runs: list[SeedResults] = []
        rows: list[int] = []
        for name in dict.fromkeys(picked.values()):
            trials, before = by_game[game][name], sum(len(run.seeds) for run in runs)
            is_own = [picked.get(seed) == name for seed in trials.seeds]
            runs, rows = runs + trials.runs, [*rows, *(before + trials.rows[is_own])]
        if picked:
            found.setdefault(game, {})[family] = Trials(runs, np.array(rows))
    return found


def _listed(scores: pd.Series | pd.DataFrame) -> str:
    return " ".join(map(str, scores.index))
