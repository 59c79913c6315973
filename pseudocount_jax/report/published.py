"""Scores from other people's papers. They stand beside ours, and enter none of our statistics."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from pseudocount_jax._settings import count
from pseudocount_jax.envs.games import loose_key
from pseudocount_jax.errors import InputError
from pseudocount_jax.report import statistics
from pseudocount_jax.report.user_tables import UserTable

_REQUIRED = ["game", "method", "score"]
_OPTIONAL = ["frames", "seed", "source"]
_RESULT = ["game", "method", "source", "frames"]
COLUMNS = [*_RESULT, "seeds", "score", "low", "high"]


def read_published(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each of the file's. `frames` is −1 where it gives none."""
    path = Path(path).expanduser()
    try:
        table = UserTable(path, _REQUIRED)
        table.cells = table.cells.rename(columns={"frame": "frames"})
        rows = table.cells.reindex(columns=[*_REQUIRED, *_OPTIONAL], fill_value="")
        rows["score"] = table.numbers("score")["score"]
        rows["frames"] = list(map(_frames, rows["frames"]))
        if (unnamed := (rows[["game", "method"]] == "").any(axis=1)).any():
            raise ValueError(f"row {unnamed.idxmax() + 1} needs both a game and a method")
        _check_each_once(rows.assign(game=rows["game"].map(loose_key)), rows["game"])
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the published scores in {path}: {str(error).strip().rstrip('.')}. It"
            f" must be a CSV under the header {','.join(_REQUIRED)}, to which"
            f" {', '.join(_OPTIONAL)} may be added. Write scores like 2461.5, and frames like 50M."
        ) from None
    return rows


def beside(rows: pd.DataFrame, games: Iterable[str], notes: list[str]) -> pd.DataFrame:
    """A row for each published result on one of our `games`, under our name for it."""
    ours = pd.DataFrame({"game": list(games)}).assign(key=lambda own: own["game"].map(loose_key))
    rows = rows.rename(columns={"game": "named"}).assign(key=rows["game"].map(loose_key))
    if others := rows["named"][~rows["key"].isin(ours["key"])].unique().tolist():
        notes.append(f"Published scores left out, as no run is of that game: {', '.join(others)}.")
    rows = rows.merge(ours, on="key")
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


def _check_each_once(rows: pd.DataFrame, games: pd.Series) -> None:
    """Two scores for one result could be seeds, a correction or different settings."""
    is_repeated = rows.duplicated([*_RESULT, "seed"]) | (
        rows.duplicated(_RESULT, keep=False) & (rows["seed"] == "")
    )
    if is_repeated.any():
        at = is_repeated.idxmax()
        raise ValueError(
            f"it has several scores of {rows['method'][at]} on {games[at]}. Tell them apart by"
            " seed, frames or source"
        )
