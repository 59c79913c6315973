"""The two tables that hold what `long_runs` found. Its figures need nothing else."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import save_table
from pseudocount_jax.report.reference import EVERY, TABLE, reference_curves

SEED = ["game", "method", "seed"]
ROOMS = Path(__file__).with_name("results") / "long_run_rooms.csv"
SHIPPED = TABLE, ROOMS


class Tables(NamedTuple):
    curves: pd.DataFrame  # a seed's frame, score and number of rooms
    rooms: pd.DataFrame  # a row for each room that a seed saw

    def save(self, paths: Iterable[Path]) -> None:
        for table, path in zip(self, paths, strict=True):
            save_table(table, path)


def shipped() -> Tables:
    return Tables(reference_curves().astype({"rooms": "Int64"}), pd.read_csv(ROOMS))


def tabulate(runs: Iterable[pc.runs.Results]) -> Tables:
    """Each seed as far as it has come."""
    curves, rooms = [], []
    for run in runs:
        frames = np.arange(EVERY, run.frames + 1, EVERY)
        found = run.seeds, run.frames_reached(), run.scores_at(frames), run.rooms_at(frames)
        for seed, reached, scores, counts in zip(*found, strict=True):
            names = run.settings["env"], run.settings["label"], seed
            rows = zip(frames, scores, counts, strict=True)
            curves += [(*names, frame, *values) for frame, *values in rows if frame <= reached]
            rooms += [(*names, room) for room in sorted(run.room_pictures(seed))]
    table = pd.DataFrame(curves, columns=[*SEED, "frame", "score", "rooms"]).dropna(subset="score")
    table = table.round({"score": 2}).astype({"rooms": "Int64"})
    return Tables(table, pd.DataFrame(rooms, columns=[*SEED, "room"]))


def merged(old: Tables, new: Tables) -> Tables:
    """Each seed from whichever took it further. Two runs of one seed are never spliced."""
    ends = pd.DataFrame([own.curves.groupby(SEED)["frame"].max() for own in (old, new)]).fillna(0)
    renewed = ends.columns[ends.iloc[1] >= ends.iloc[0]]

    def is_renewed(table: pd.DataFrame) -> np.ndarray:
        return pd.MultiIndex.from_frame(table[SEED]).isin(renewed)

    both = (pd.concat([a[~is_renewed(a)], b[is_renewed(b)]]) for a, b in zip(old, new, strict=True))
    return Tables(*(table.sort_values(SEED, kind="stable") for table in both))
