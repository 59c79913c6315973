"""Whether a run's tables still hold what it wrote. They are compared as numbers, not as text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.positions import Position

# Rows to a checksum: few enough that a change in one stands out from the rounding of the rest.
_BLOCK = 1000
# A spreadsheet saves what it shows, which can be as few as six digits.
_ROUNDING = 1e-5
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def seal(table: pd.DataFrame) -> dict[str, Any]:
    """What `check_seal` needs to know a sorted table again."""
    rows = {str(seed): int(count) for seed, count in table.groupby("seed").size().items()}
    return {"rows": rows, "sums": {name: _checksums(table[name]).tolist() for name in table}}


def check_table(
    path: Path, table: pd.DataFrame, finish: Mapping[str, Any], positions: Mapping[int, Position]
) -> None:
    """By its seal if the run finished with one, and else by the checkpoints."""
    if "tables" in finish:
        check_seal(path, table, finish["tables"][path.name])
    else:
        check_positions(path, table, positions)


def check_seal(path: Path, table: pd.DataFrame, sealed: Mapping[str, Any]) -> None:
    found = table["seed"].value_counts()
    for seed in sorted({*map(int, sealed["rows"]), *found.index}):
        if (count := found.get(seed, 0)) != (written := sealed["rows"].get(str(seed), 0)):
            raise altered(path, f"has {count} rows of seed {seed}, and the run wrote {written}")
    for name, sums in sealed["sums"].items():
        if name not in table:
            raise altered(path, f"has lost its column {name!r}")
        slack = 1e-13 if name in layout.INTEGER_COLUMNS else _ROUNDING
        wrong = abs(_checksums(table[name]) - sums) > slack * _checksums(table[name].abs())
        if wrong.any():
            ends = table[wrong.argmax() * _BLOCK :][:_BLOCK][["seed", "frame"]].to_numpy()[[0, -1]]
            span = " and ".join(f"frame {frame} of seed {seed}" for seed, frame in ends)
            raise altered(path, f"has a changed or rounded {name!r} between {span}")


def check_positions(path: Path, table: pd.DataFrame, positions: Mapping[int, Position]) -> None:
    """Compares the rows up to each seed's position with what that counted and remembers."""
    saved = rows_up_to(path.name, table, positions)
    by_seed = dict(iter(saved.groupby("seed")))
    for seed, position in positions.items():
        own, counted = by_seed.get(seed, saved[:0]), position.rows_of(path.name)
        if len(own) != counted:
            raise altered(
                path,
                f"has {len(own)} rows of seed {seed} up to frame {position.frame}, where the run"
                f" counted {counted}",
            )
        recent = position.recent_scores if path.name == layout.EPISODES else []
        if recent and not np.allclose(own["return"].iloc[-len(recent) :], recent, _ROUNDING, 1e-9):
            raise altered(path, f"has a changed or rounded 'return' among seed {seed}'s last")


def rows_up_to(name: str, table: pd.DataFrame, positions: Mapping[int, Position]) -> pd.DataFrame:
    frames = {seed: position.frame for seed, position in positions.items()}
    table = table[table["frame"] <= table["seed"].map(frames).astype(float)]
    if name == layout.METRICS:  # rows share a frame if only reset steps came between them
        counts = {seed: position.metric_rows for seed, position in positions.items()}
        is_counted = table.groupby("seed").cumcount() < table["seed"].map(counts).astype(float)
        table = table[is_counted | (table["frame"] < table["seed"].map(frames).astype(float))]
    return table


def check_no_repeats(path: Path, episodes: pd.DataFrame) -> None:
    if (again := episodes.duplicated(["seed", "frame"])).any():
        seed, frame = episodes[again][["seed", "frame"]].to_numpy()[0]
        raise altered(path, f"has the episode of seed {seed} at frame {frame} twice")


def altered(path: Path, what: str) -> InputError:
    return InputError(
        f"{path} {what}, so its scores would be wrong. Restore the file as the run wrote it."
    )


def _checksums(column: pd.Series) -> np.ndarray:
    """Each row has a weight of its own, so that a column sorted apart from the others shows."""
    places = np.arange(len(column))
    terms = np.nan_to_num(column.to_numpy(float), nan=0, posinf=0, neginf=0)
    return np.bincount(places // _BLOCK, terms * (1 + places % _BLOCK * _GOLDEN_RATIO % 1))
