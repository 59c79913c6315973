"""The files of a run folder, and their columns."""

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
# Every other column holds floats.
INTEGER_COLUMNS = ("seed", "frame", "length", "rooms")


def check_version(path: Path, version: Any) -> None:
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to"
            f" {FORMAT_VERSION}. Upgrade pseudocount-jax."
        )
