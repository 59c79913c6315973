"""Reads a run folder, finished or not."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.tables import cut_by_spreadsheet, read_table

# A seed's score is its mean over this many of its latest episodes.
RECENT_EPISODES = 100
# The settings that say where a run goes and what it logs. They change nothing that it learns.
INCIDENTAL = (
    "label", "log_every", "tensorboard", "checkpoint_every", "devices", "group_size", "memory_gb",
)  # fmt: skip
_ALWAYS_SET = ("env", "agent", "bonus", "preset", "seeds", "first_seed", "frames")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Results:
    """A run's results.

    Attributes:
        folder: where they are kept.
        settings: every setting. `train(**settings)` repeats the run.
        episodes: the columns of episodes.csv as arrays, sorted by seed and then frame.
        metrics: the columns of metrics.csv, likewise. An empty cell is NaN.
    """

    folder: Path
    settings: dict[str, Any]
    episodes: dict[str, np.ndarray] = dataclasses.field(repr=False)
    metrics: dict[str, np.ndarray] = dataclasses.field(repr=False)

    @property
    def seeds(self) -> np.ndarray:
        return np.array(seeds_of(self.settings))

    def final_scores(self) -> np.ndarray:
        """[seeds] the mean return of each one's last 100 episodes, or NaN if none has ended."""
        return self.scores_at([np.inf])[:, 0]

    def scores_at(self, frames: ArrayLike) -> np.ndarray:
        """[seeds, frames] the same, over the episodes that had ended by each of `frames`."""
        scores = []
        for own in self._rows_by_seed(self.episodes):
            recent = pd.Series(self.episodes["return"][own]).rolling(RECENT_EPISODES, min_periods=1)
            ended = np.searchsorted(self.episodes["frame"][own], np.ravel(frames), side="right")
            scores.append(np.append(np.nan, recent.mean())[ended])
        return np.stack(scores)

    def rooms_at(self, frames: ArrayLike) -> np.ndarray:
        """[seeds, frames] the rooms seen, as last logged by each of `frames`; NaN before that."""
        rooms = np.full((len(self.seeds), np.size(frames)), np.nan)
        for table in (self.episodes, self.metrics):
            for row, own in enumerate(self._rows_by_seed(table) if "rooms" in table else []):
                logged = np.searchsorted(table["frame"][own], np.ravel(frames), side="right")
                rooms[row] = np.fmax(rooms[row], np.append(np.nan, table["rooms"][own])[logged])
        return rooms

    def frames_reached(self) -> np.ndarray:
        """[seeds] the frame of each one's last row. It may pass `frames` by part of a rollout."""
        reached = [
            [table["frame"][own].max(initial=0) for own in self._rows_by_seed(table)]
            for table in (self.episodes, self.metrics)
        ]
        return np.max(reached, axis=0)

    def _rows_by_seed(self, table: dict[str, np.ndarray]) -> list[slice]:
        starts, ends = (np.searchsorted(table["seed"], self.seeds + step) for step in (0, 1))
        return list(map(slice, starts, ends))

    def room_pictures(self, seed: int) -> dict[int, np.ndarray]:
        """By room number, a grey frame that `seed` observed there."""
        if seed not in self.seeds:
            raise InputError(f"This run has seeds {self.seeds[0]} to {self.seeds[-1]}, not {seed}.")
        paths = (self.folder / layout.ROOMS / str(seed)).glob("[0-9]*.npy")
        return {int(path.stem): np.load(path, allow_pickle=False) for path in paths}


def load(folder: str | os.PathLike[str]) -> Results:
    """The results in a run folder, which may still be filling."""
    folder = Path(folder).expanduser()
    settings = read_settings(folder)
    episodes = read_table(folder / layout.EPISODES, layout.EPISODE_COLUMNS, seeds_of(settings))
    metrics = read_table(folder / layout.METRICS, layout.METRIC_COLUMNS, seeds_of(settings))
    if cut_by_spreadsheet(episodes) and _finish(folder).get("episodes", 0) > len(episodes):
        raise InputError(
            f"{folder / layout.EPISODES} ends at a spreadsheet's last row, and the run had more"
            " episodes than that. Restore the file as the run wrote it."
        )
    return Results(
        folder=folder,
        settings=settings,
        episodes={name: episodes[name].to_numpy() for name in episodes},
        metrics={name: metrics[name].to_numpy() for name in metrics},
    )


def read_settings(folder: Path) -> dict[str, Any]:
    try:
        settings = json.loads((folder / layout.CONFIG).read_bytes())
        check_version(folder, settings.pop("format_version"))
        if missing := [name for name in _ALWAYS_SET if name not in settings]:
            raise ValueError(f"it has no {missing[0]!r}")
        seeds_of(settings)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{folder} is no run folder: its {layout.CONFIG} is not that of a training run"
            f" ({error}). Give the folder that was the run's --out."
        ) from None
    settings.pop("versions", None)
    return settings


def check_version(path: Path, version: Any) -> None:
    if int(version) > layout.FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to"
            f" {layout.FORMAT_VERSION}. Upgrade pseudocount-jax."
        )


def seeds_of(settings: Mapping[str, Any]) -> range:
    return range(settings["first_seed"], settings["first_seed"] + settings["seeds"])


def method_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Runs that agree in these are trials of one method."""
    others = ("env", "seeds", "first_seed", *INCIDENTAL)
    return {name: value for name, value in settings.items() if name not in others}


def finished_frames(folder: Path) -> int:
    """The --frames that the run last finished, or 0."""
    return _finish(folder).get("frames", 0)


def _finish(folder: Path) -> dict[str, int]:
    try:
        return json.loads((folder / layout.FINISHED).read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise InputError(f"Cannot read {folder / layout.FINISHED} ({error}). Delete it.") from None


def find_runs(folder: str | os.PathLike[str]) -> list[Path]:
    """The run folders in `folder`, at any depth, or that folder itself if it is one."""
    folder = Path(folder).expanduser()
    if (folder / layout.CONFIG).exists() or _has_tables(folder) or not folder.is_dir():
        return [folder]
    inner = sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")
    return [run for path in inner for run in find_runs(path) if _has_tables(run)]


def _has_tables(folder: Path) -> bool:
    """Not so of a bandit experiment, or of a run in its first moment."""
    return (folder / layout.EPISODES).exists() or (folder / layout.METRICS).exists()
