"""Results from other programs, as a table of `game,method,seed,frame,return`."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pseudocount_jax._common.legacy import LEGACY
from pseudocount_jax.envs.games import game_key
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.layout import column_of
from pseudocount_jax.folder.reader import RECENT_EPISODES, Results, SeedResults
from pseudocount_jax.user_tables.reader import Cells, key_of, read_cells, tidied

_NAMES = ["game", "method", "seed"]
_ALSO_CALLED = {
    "game": "env|environment|env id|env name|task",
    "method": "algorithm|algo|agent",
    "seed": "run",
    "frame": "frames|steps?|timesteps?|global step",
    "return": "(episode |episodic )?(return|reward)",
}
# Stands in for the settings that such a table cannot tell.
_UNKNOWN = dict.fromkeys(("agent", "preset", "bonus"), "unknown")


def read_results(source: Any, label: str | None, notes: list[str]) -> list[Results]:
    """One for each seed. A `return` is one episode's, and a `score` is a point of a curve."""
    is_frame = isinstance(source, pd.DataFrame)
    path = Path("the DataFrame") if is_frame else Path(str(source)).expanduser()
    try:
        rows = _checked(
            _of_frame(source) if is_frame else _of_file(read_cells(path, _is_header, _key))
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the results in {path}: {str(error).strip().rstrip('.')}. They must be a"
            " table of game,method,seed,frame,return with a row for each episode. For curves that"
            " are already averaged, call the last column score."
        ) from None
    if label:
        rows["method"] = label if rows["method"].nunique() == 1 else f"{label}, " + rows["method"]
    seeds = rows.sort_values("frame", kind="stable").groupby(_NAMES, sort=False)
    if "return" in rows and seeds.size().max() <= RECENT_EPISODES:
        notes.append(
            f"Each row of {path} is taken for one episode, so a score is the mean of all its seed's"
            " rows by then. If they are points of a curve, call the column score, and not return."
        )
    in_order = rows[_NAMES].drop_duplicates().itertuples(index=False, name=None)
    return [_results(path, seeds.get_group(names)) for names in in_order]


def with_one_spelling(runs: Sequence[Results]) -> list[Results]:
    """Of each game: ours, or else the first that a table has."""
    names: dict[str, str] = {}
    for run in sorted(runs, key=is_outside):
        names.setdefault(game_key(run.settings["env"]), run.settings["env"])

    def renamed(run: Results) -> Results:
        env = names[game_key(run.settings["env"])]
        return dataclasses.replace(run, settings=run.settings | {"env": env})

    return [renamed(run) if is_outside(run) else run for run in runs]


def is_outside(run: SeedResults) -> bool:
    return _UNKNOWN.items() <= run.settings.items()


def _key(name: object) -> str:
    return column_of(key_of(str(name)))


def _with_our_names(rows: pd.DataFrame) -> pd.DataFrame:
    """Another usual name stands in for one that is missing."""
    for role, others in _ALSO_CALLED.items():
        found = [name for name in rows if re.fullmatch(others, name.replace("_", " "))]
        if role not in rows and not (role == "return" and "score" in rows):
            if found[1:]:
                raise ValueError(f"{found[0]!r} or {found[1]!r} could be the {role}. Rename one")
            rows = rows.rename(columns=dict.fromkeys(found, role))
    return rows


def _is_header(names: list[str]) -> bool:
    pattern = "|".join([*_ALSO_CALLED, *_ALSO_CALLED.values()])
    return sum(bool(re.fullmatch(pattern, key_of(name))) for name in names) > 1


def _of_file(table: Cells) -> pd.DataFrame:
    """A further column is kept if it holds numbers."""
    table = dataclasses.replace(table, text=_with_our_names(table.text))
    rows = table.text.copy()
    for name in rows.columns.difference(_NAMES):
        try:
            rows[name] = table.numbers(name)[name]
        except ValueError:
            if name in ("frame", "return", "score"):
                raise
            del rows[name]
    return rows


def _of_frame(given: pd.DataFrame) -> pd.DataFrame:
    rows = given.reset_index(drop=not any(given.index.names)).rename(columns=_key)
    if len(twice := rows.columns[rows.columns.duplicated()]):
        raise ValueError(f"it has two columns {twice[0]!r}")
    rows = _with_our_names(rows)
    names = rows.filter(_NAMES).astype(object).map(lambda c: "" if pd.isna(c) else tidied(str(c)))
    needed = rows.filter(["frame", "return", "score"]).apply(pd.to_numeric)
    return rows.select_dtypes(["number", "bool"]).astype(float).assign(**names, **needed)


def _checked(rows: pd.DataFrame) -> pd.DataFrame:
    value = "score" if "score" in rows and "return" not in rows else "return"
    for name in (*_NAMES, "frame", value):
        if name not in rows:
            raise ValueError(f"it has no column {name!r}")
        is_gap = rows[name] == "" if name in _NAMES else ~np.isfinite(rows[name].astype(float))
        if is_gap.any():
            raise ValueError(f"row {is_gap.idxmax()} has no {name}")
    if not len(rows):
        raise ValueError("it has no rows")
    if (is_odd := (rows["frame"] < 0) | (rows["frame"] % 1 != 0)).any():
        raise ValueError(f"the frame of row {is_odd.idxmax()} is no whole number of at least 0")
    if value == "score" and (again := rows.duplicated([*_NAMES, "frame"])).any():
        raise ValueError(f"row {again.idxmax()} gives a seed a second score at one frame")
    seeds = rows["seed"].str.removesuffix(".0")
    numbers = seeds if seeds.str.fullmatch("[0-9]{1,15}").all() else seeds.factorize()[0]
    keys = rows["game"].map({name: game_key(name) for name in rows["game"].unique()})
    rows = rows.assign(
        game=rows["game"].groupby(keys).transform("first"),
        seed=np.int64(numbers),
        frame=rows["frame"].astype(np.int64),
    )
    return rows.drop(columns="score", errors="ignore") if value == "return" else rows


def _results(path: Path, rows: pd.DataFrame) -> Results:
    game, method, seed = rows[_NAMES].iloc[0]
    columns = {name: rows[name].to_numpy() for name in rows.columns.drop(["game", "method"])}
    of_episodes = {"seed", "frame", "return", "length"} if "return" in rows else set()
    of_episodes |= {name for name in columns if of_episodes and "/" in name}
    nothing = dict.fromkeys(("seed", "frame", "return"), np.zeros(0, np.int64))
    settings = {"env": game, "label": method, "method": method, LEGACY: False, **_UNKNOWN}
    return Results(
        folder=path,
        settings=settings | {"first_seed": seed, "seeds": 1},
        episodes=nothing | {name: columns[name] for name in of_episodes & columns.keys()},
        metrics={
            n: c for n, c in columns.items() if n in ("seed", "frame") or n not in of_episodes
        },
    )
