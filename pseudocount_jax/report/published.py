"""Scores from other people's papers. They stand beside ours, and enter none of our statistics."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from pseudocount_jax._common.readers import count
from pseudocount_jax.envs.games import loose_key
from pseudocount_jax.errors import InputError
from pseudocount_jax.report import statistics
from pseudocount_jax.user_tables.reader import Cells, key_of, read_cells

_REQUIRED = ["game", "method", "score"]
_OPTIONAL = ["frames", "seed", "source"]
_ALSO_CALLED = {
    "game": "games?|env|environment|env id|env name|game name|task|rom|title",
    "method": "methods?|algorithms?|algo|agent|model|approach",
    "score": "scores?|(mean |average |avg |final |episode )?(score|return|reward)|mean|result",
    "frames": "frames?",
    "seed": "seed|run",
    "source": "source|paper|reference|citation",
}
_RESULT = ["game", "method", "source", "frames"]
COLUMNS = [*_RESULT, "seeds", "score", "low", "high"]


def read_published(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each of the file's scores. `frames` is −1 where it gives none."""
    path = Path(path).expanduser()
    try:
        rows = _in_one_column(read_cells(path, _is_header, _role))
        rows = rows.reindex(columns=[*_REQUIRED, *_OPTIONAL], fill_value="")
        rows["frames"] = list(map(_frames, rows["frames"]))
        if (unnamed := (rows[["game", "method"]] == "").any(axis=1)).any():
            raise ValueError(f"row {unnamed.idxmax()} needs both a game and a method")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the published scores in {path}: {str(error).strip().rstrip('.')}. It"
            f" must be a CSV under the header {','.join(_REQUIRED)}, to which"
            f" {', '.join(_OPTIONAL)} may be added, or have a column for each method. Write scores"
            " like 2461.5, and frames like 50M."
        ) from None
    return rows.reset_index(drop=True)


def _is_header(names: list[str]) -> bool:
    return bool({"game", "method"} & {*map(_role, names)}) and sum(map(bool, names)) > 1


def _role(name: str) -> str:
    """Any other column keeps its name, which may be a method's."""
    roles = (role for role, names in _ALSO_CALLED.items() if re.fullmatch(names, key_of(name)))
    return next(roles, name)


def _in_one_column(table: Cells) -> pd.DataFrame:
    """From a column of scores, or from a column for each method, or for each game."""
    text = table.text
    missing = [name for name in _REQUIRED if name not in text]
    if not missing:
        return text.assign(score=table.numbers("score")["score"])
    wide = [
        name for name in text if name not in _ALSO_CALLED and text[name].str.contains(r"\d").any()
    ]
    if not wide or missing[1:] != ["score"]:
        raise ValueError(f"it needs one column {missing[0]!r}")
    scores = table.numbers(*wide).melt(var_name=missing[0], value_name="score", ignore_index=False)
    return text.drop(columns=wide).join(scores)


def beside(rows: pd.DataFrame, games: Iterable[str], notes: list[str]) -> pd.DataFrame:
    """A row for each published result on one of our `games`, under our name for it."""
    ours = pd.DataFrame({"game": list(games)}).assign(key=lambda own: own["game"].map(loose_key))
    rows = rows.rename(columns={"game": "named"}).assign(key=rows["game"].map(loose_key))
    if others := rows["named"][~rows["key"].isin(ours["key"])].unique().tolist():
        notes.append(f"Published scores left out, as no run is of that game: {', '.join(others)}.")
    _check_each_once(rows := rows.merge(ours, on="key"))
    if len(blank := rows[rows["score"].isna()]):
        cells = (blank["game"] + ", " + blank["method"]).unique()
        notes.append(f"Published rows left out, as they have no score: {'; '.join(cells)}.")
    results = [
        (*result, len(own) if own["seed"].iloc[0] else np.nan, *_mean(own["score"]))
        for result, own in rows.dropna(subset="score").groupby(_RESULT, sort=False)
    ]
    if results:
        notes.append(
            "Published scores are as the table gives them, by their authors' own frames and ways"
            " of scoring. They enter no other table."
        )
    table = pd.DataFrame(results, columns=COLUMNS)
    return table.assign(frames=table["frames"].where(table["frames"] >= 0)).astype(
        {"frames": "Int64", "seeds": "Int64"}
    )


def captions(published: pd.DataFrame) -> list[str]:
    """For each row, its method, marked as published."""
    names = []
    for row in published.itertuples():
        about = ["published", row.source, "" if pd.isna(row.frames) else _in_short(row.frames)]
        names.append(f"{row.method} ({', '.join(filter(None, about))})")
    return names


def _frames(text: str) -> int:
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3}){2,}", text):
        text = text.replace(".", "")
    try:
        return count(0, 10**15)("frames", text) if text else -1
    except InputError:
        raise ValueError(f"{text!r} is no clear number of frames") from None


def _in_short(frames: int) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if frames >= size:
            return f"{frames / size:.10g}{unit} frames"
    return f"{frames} frames"


def _mean(scores: pd.Series) -> list[float]:
    return list(map(float, statistics.mean(scores.to_numpy())))


def _check_each_once(rows: pd.DataFrame) -> None:
    """Two scores for one result could be seeds, a correction or different settings."""
    is_repeated = rows.duplicated([*_RESULT, "seed"]) | (
        rows.duplicated(_RESULT, keep=False) & (rows["seed"] == "")
    )
    if is_repeated.any():
        at = is_repeated.idxmax()
        raise InputError(
            f"The published table has several scores of {rows['method'][at]} on"
            f" {rows['named'][at]}. Tell them apart by seed, frames or source."
        )
