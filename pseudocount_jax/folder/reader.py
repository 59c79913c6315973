"""Reads a run folder, finished or not."""

import abc
import dataclasses
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import integrity, layout
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.positions import failed_positions, saved_positions
from pseudocount_jax.folder.settings import Stored, seeds_of
from pseudocount_jax.folder.tables import read_table

# A seed's score is its mean over this many of its latest episodes.
RECENT_EPISODES = 100


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class SeedResults(abc.ABC):
    """What a report needs of a training run or of a search."""

    folder: Path
    settings: dict[str, Any]
    failures: dict[int, str] = dataclasses.field(default_factory=dict)
    code_hashes: dict[str, list[str]] = dataclasses.field(default_factory=dict, repr=False)

    @property
    def seeds(self) -> np.ndarray:
        return np.array(seeds_of(self.settings))

    @property
    def frames(self) -> int:
        """Those that it was to run for, which another program's table does not tell."""
        return self.settings.get("frames", 2**62)

    @abc.abstractmethod
    def scores_at(self, frames: ArrayLike) -> np.ndarray: ...

    @abc.abstractmethod
    def rooms_at(self, frames: ArrayLike) -> np.ndarray: ...

    @abc.abstractmethod
    def frames_reached(self) -> np.ndarray: ...

    def _until_failure(self, curves: np.ndarray, frames: ArrayLike) -> np.ndarray:
        if not self.failures:
            return curves
        ends = np.where(np.isin(self.seeds, list(self.failures)), self.frames_reached(), np.inf)
        return np.where(np.ravel(frames)[None] > ends[:, None], np.nan, curves)

    def _rows_by_seed(self, table: dict[str, np.ndarray]) -> list[slice]:
        starts, ends = (np.searchsorted(table["seed"], self.seeds + step) for step in (0, 1))
        return list(map(slice, starts, ends))

    def room_pictures(self, seed: int) -> dict[int, np.ndarray]:
        """By room, a frame that `seed` saw there: grey in training, and colour in a search."""
        if seed not in self.seeds:
            raise InputError(f"This run has seeds {self.seeds[0]} to {self.seeds[-1]}, not {seed}.")
        paths = (self.folder / layout.ROOMS / str(seed)).glob("[0-9]*.npy")
        return {int(path.stem): np.load(path, allow_pickle=False) for path in paths}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Results(SeedResults):
    """A run's results.

    Attributes:
        folder: where they are kept.
        settings: every setting. `train(**settings)` repeats the run.
        episodes: the columns of episodes.csv as arrays, sorted by seed and then frame.
        metrics: the columns of metrics.csv, likewise. An empty cell is NaN.
        failures: by seed, why it failed. Such a seed has no score past its last frame.
        code_hashes: for each of your own factories, a hash of each version that trained this run.
    """

    episodes: dict[str, np.ndarray] = dataclasses.field(repr=False)
    metrics: dict[str, np.ndarray] = dataclasses.field(repr=False)

    def final_scores(self) -> np.ndarray:
        """[seeds] the mean return of each one's last 100 episodes. NaN if none, or if it failed."""
        return self.scores_at([np.inf])[:, 0]

    def scores_at(self, frames: ArrayLike) -> np.ndarray:
        """[seeds, frames] the same, over the episodes that had ended by each of `frames`."""
        scores = []
        for own in self._rows_by_seed(self.episodes):
            recent = pd.Series(self.episodes["return"][own]).rolling(RECENT_EPISODES, min_periods=1)
            ended = np.searchsorted(self.episodes["frame"][own], np.ravel(frames), side="right")
            scores.append(np.append(np.nan, recent.mean())[ended])
        return self._until_failure(np.stack(scores), frames)

    def rooms_at(self, frames: ArrayLike) -> np.ndarray:
        """[seeds, frames] the rooms seen, as last logged by each of `frames`; NaN before that."""
        rooms = np.full((len(self.seeds), np.size(frames)), np.nan)
        for table in (self.episodes, self.metrics):
            for row, own in enumerate(self._rows_by_seed(table) if "rooms" in table else []):
                logged = np.searchsorted(table["frame"][own], np.ravel(frames), side="right")
                rooms[row] = np.fmax(rooms[row], np.append(np.nan, table["rooms"][own])[logged])
        return self._until_failure(rooms, frames)

    def frames_reached(self) -> np.ndarray:
        """[seeds] the frame of each one's last row. It may pass `frames` by part of a rollout."""
        reached = [
            [table["frame"][own].max(initial=0) for own in self._rows_by_seed(table)]
            for table in (self.episodes, self.metrics)
        ]
        return np.max(reached, axis=0)


def load(folder: str | os.PathLike[str]) -> Results:
    """The results in a run folder, which may still be filling.

    Raises:
        InputError: if a table no longer holds what the run wrote. Saving it again does no harm.
    """
    return results_in(Stored.read(user_path("The run's folder", folder)))


def results_in(stored: Stored) -> Results:
    folder, settings = stored.folder, stored.settings
    # Before the tables, which a live run writes first.
    finish, positions = read_finish(folder), saved_positions(folder)
    positions = {seed: positions[seed] for seed in seeds_of(settings) if seed in positions}
    episodes, metrics = _read_tables(folder, settings)
    for name, table in ((layout.EPISODES, episodes), (layout.METRICS, metrics)):
        integrity.check_table(folder / name, table, finish, positions)
    integrity.check_no_repeats(folder / layout.EPISODES, episodes)
    if finish and "tables" not in finish:
        _check_format_1_finish(folder, episodes, metrics, finish, seeds_of(settings))
    return _results(stored, episodes, metrics)


def unchecked_results(stored: Stored) -> Results:
    """For the run that is writing the folder."""
    return _results(stored, *_read_tables(stored.folder, stored.settings))


def _read_tables(folder: Path, settings: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    return (
        read_table(folder / layout.EPISODES, layout.EPISODE_COLUMNS, seeds_of(settings)),
        read_table(folder / layout.METRICS, layout.METRIC_COLUMNS, seeds_of(settings)),
    )


def _results(stored: Stored, episodes: pd.DataFrame, metrics: pd.DataFrame) -> Results:
    return Results(
        folder=stored.folder,
        settings=stored.settings,
        episodes={name: episodes[name].to_numpy() for name in episodes},
        metrics={name: metrics[name].to_numpy() for name in metrics},
        failures={seed: str(at.failure) for seed, at in failed_positions(stored.folder).items()},
        code_hashes=stored.code,
    )


def _check_format_1_finish(
    folder: Path, episodes: pd.DataFrame, metrics: pd.DataFrame, finish: dict, seeds: range
) -> None:
    """All that such a folder knows, once its checkpoints have been deleted."""
    if len(episodes) != (written := finish.get("episodes", len(episodes))):
        what = f"has {len(episodes)} rows, and the run wrote {written}"
        raise integrity.altered(folder / layout.EPISODES, what)
    if short := set(seeds) - set(metrics["seed"][metrics["frame"] >= finish["frames"]]):
        what = f"lacks the last rows of seed {min(short)}"
        raise integrity.altered(folder / layout.METRICS, what)


def finished_frames(folder: Path) -> int:
    """The `frames` that the run last finished, or 0."""
    return read_finish(folder).get("frames", 0)


def read_finish(folder: Path) -> dict[str, Any]:
    try:
        finish = json.loads((folder / layout.FINISHED).read_bytes())
        int(finish["frames"])
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {folder / layout.FINISHED} ({error}). Delete it.") from None
    return finish


def find_runs(folder: str | os.PathLike[str]) -> list[Path]:
    """The run folders in `folder`, at any depth, or that folder itself if it is one."""
    folder = user_path("The folder", folder)
    if (folder / layout.CONFIG).exists() or not folder.is_dir():
        return [folder]
    inner = [path for path in folder.iterdir() if path.is_dir() and path.name[0] != "."]
    runs = [
        run
        for path in sorted(inner, key=_by_numbers)
        for run in find_runs(path)
        if _has_tables(run)
    ]
    # Tables beside runs are the user's own. Alone, they are a run that has lost its config.
    return runs or [folder] * _has_tables(folder)


def _by_numbers(path: Path) -> tuple[list, str]:
    """Puts beta=3 before beta=10."""
    pieces = re.split(r"(\d+(?:\.\d+)?(?:e[-+]\d+)?)", path.name)
    return [float(piece) if at % 2 else piece for at, piece in enumerate(pieces)], path.name


def _has_tables(folder: Path) -> bool:
    """Not so of a bandit experiment, or of a run in its first moment."""
    return any(
        (folder / name).exists() for name in (layout.EPISODES, layout.METRICS, layout.SEARCH)
    )
