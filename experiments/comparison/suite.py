"""The comparison's tasks, bonuses and sizes."""

from typing import Any, NamedTuple

from experiments.tasks.distractions import maze_with_tv
from pseudocount_jax.runs.training.config import configure


class Task(NamedTuple):
    settings: dict[str, Any]
    frames: int
    solved: float = 1.0  # the score that the figure draws as 1


class Size(NamedTuple):
    frames_factor: int
    tuning_seeds: int
    reported_seeds: int


TASKS = {
    "DoorKey-8x8": Task({"env": "MiniGrid-DoorKey-8x8-v0"}, 200_000),
    "KeyCorridorS3R2": Task({"env": "MiniGrid-KeyCorridorS3R2-v0"}, 200_000),
    "LavaCrossingS9N1": Task({"env": "MiniGrid-LavaCrossingS9N1-v0"}, 200_000),
    "DeepSea-14": Task({"env": "DeepSea-bsuite", "deep_sea_size": 14}, 100_000),
    "maze": Task({"env": "maze"}, 300_000),
    "noisy-maze": Task({"env": maze_with_tv}, 300_000),
    "MountainCarContinuous": Task({"env": "MountainCarContinuous-v0"}, 100_000, 100.0),
}
# Each is divided by the deviation of its returns, so that one grid of β suits them all.
_NORMALISED_ALREADY = ("rnd", "icm", "disagreement", "ride", "noveld", "re3")
_OTHERS = ("cts", "simhash", "first_visit", "binned", "e3b", "ngu", "coin_flip", "pixelcnn")
BONUSES = (
    {"none": "none"}
    | {name: name for name in _NORMALISED_ALREADY}
    | {name: f"normalised({name})" for name in _OTHERS}
)
BETAS = 0.1, 0.02, 0.5  # a tie goes to the first
SIZES = {"small": Size(1, 2, 6), "full": Size(20, 6, 20)}
FIRST_TUNING_SEED, FIRST_REPORTED_SEED = 0, 100


def can_run(task: str, bonus: str) -> bool:
    """`binned` takes no frames."""
    return bonus != "binned" or "maze" not in task


def settings_of(task: str, bonus: str) -> dict[str, Any]:
    settings = TASKS[task].settings | {"bonus": BONUSES[bonus]}
    if task != "noisy-maze":
        return settings
    # The maze's presets, but for the two that are about its own picture and its own length.
    of_maze = configure(env="maze", bonus=BONUSES[bonus]).values
    return {
        n: v for n, v in of_maze.items() if n not in ("cts_size", "max_episode_steps")
    } | settings
