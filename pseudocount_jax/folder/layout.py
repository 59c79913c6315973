"""The files of a run folder, and their columns."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pseudocount_jax.errors import InputError

# Of the whole folder, checkpoints included. A change that an older folder lacks needs a migration.
FORMAT_VERSION = 3

CONFIG = "config.json"
EPISODES = "episodes.csv"
METRICS = "metrics.csv"
CURVES = "curves.png"
KNOWN_WORLD = "known_world.png"
# rooms/<seed>/<room>.npy is a uint8 frame from that room.
ROOMS = "rooms"
# checkpoints/seed-<seed>-frame-<frame>/ holds one seed's ARRAYS and its POSITION.
CHECKPOINTS = "checkpoints"
ARRAYS = "arrays"
POSITION = "position.json"
# failed/seed-<seed>.json is the position at which a seed failed, with the cause.
FAILED = "failed"
# Written last, with the frames that the run has finished and the checksums of its tables.
FINISHED = "finished.json"
TENSORBOARD = "tensorboard"
LOCKS = ".locks"
# Ends the name of whatever is still being written.
DRAFT = ".part"

# A sweep's folder has these beside its <game>/<method>/seeds-<first>-<last> run folders.
SWEEP = "sweep.json"
JOBS = "jobs"

# A bandit experiment's folder has these beside its config. RECORDS holds <index>.npz for each
# algorithm that has finished.
RECORDS = "records"
BANDITS = "bandits.csv"
POTENTIAL_FIGURE = "potential.png"
REGRET_FIGURE = "regret.png"
BEST_ARM = "best_arm.csv"
BEST_ARM_FIGURE = "best_arm.png"

# A search's folder has these beside its config, rooms and checkpoints. ROUTES holds <seed>.csv and
# <seed>.gif.
SEARCH = "search.csv"
ROUTES = "routes"

SEARCH_COLUMNS = ("seed", "frame", "best_score")
EPISODE_COLUMNS = ("seed", "frame", "return", "length")
METRIC_COLUMNS = ("seed", "frame", "loss", "bonus")
# Starts the column of each number that a bonus reports.
BONUS_PREFIX = "bonus/"
COVERAGE = "coverage"
# The run fills these, so no number of an agent's or an environment's may have their names.
TAKEN_COLUMNS = (*EPISODE_COLUMNS, "bonus", "rooms", "score", "overflow", "monitor", COVERAGE)
# Every other column holds floats.
INTEGER_COLUMNS = ("seed", "frame", "length", "rooms")


def column_of(name: str) -> str:
    """As a table's header is read back, and with nothing that a spreadsheet would run."""
    return re.sub(r"[^\w/]+", "_", name).lower()


def as_columns(owner: str, names: Iterable[str]) -> list[str]:
    columns: list[str] = []
    for name in names:
        column = column_of(name)
        if column in ("", *TAKEN_COLUMNS, *columns) or column.startswith(BONUS_PREFIX):
            raise InputError(
                f"{owner} logs a number as {name!r}, and that column is taken. Rename it, as in"
                f" 'mean_{column}'."
            )
        columns.append(column)
    return columns


def check_version(path: Path, version: Any) -> None:
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to"
            f" {FORMAT_VERSION}. Upgrade pseudocount-jax."
        )
