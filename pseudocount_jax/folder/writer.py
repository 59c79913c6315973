"""Makes a run folder, and fills it as the run goes."""

import abc
import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import integrity, layout
from pseudocount_jax.folder.checkpoints import discard_later, save_checkpoint
from pseudocount_jax.folder.files import replacing, sync, write_json
from pseudocount_jax.folder.locks import tables_lock
from pseudocount_jax.folder.positions import (
    Position,
    failure_path,
    saved_positions,
    write_position,
)
from pseudocount_jax.folder.reader import read_finish
from pseudocount_jax.folder.settings import Stored, seeds_of
from pseudocount_jax.folder.tables import append_rows, columns_of, read_table, write_table


@dataclasses.dataclass(frozen=True, kw_only=True)
class NewRows:
    """What one seed adds to the folder: new rows by column, and better frames by room."""

    seed: int
    episodes: Mapping[str, np.ndarray]
    metrics: Mapping[str, Any] | None  # one row, where one is due
    pictures: Mapping[int, np.ndarray]


def is_vacant(folder: Path) -> bool:
    """Whether `folder` is absent, or holds no more than a run killed as it started leaves."""
    if not folder.exists():
        return True
    leftovers = {layout.LOCKS, layout.CONFIG + layout.DRAFT, layout.SWEEP + layout.DRAFT}
    return folder.is_dir() and {path.name for path in folder.iterdir()} <= leftovers


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another `out`."
        ) from None


def occupied(folder: Path) -> InputError:
    return InputError(
        f"{folder} already exists and is not an empty folder. A run never overwrites"
        " anything: choose another `out`."
    )


def _is_reported(column: str) -> bool:
    return column.startswith(layout.BONUS_PREFIX)


@contextlib.contextmanager
def clear_write_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except ChildProcessError:  # an OSError, though no fault of the disk's
        raise
    except OSError as error:
        raise OSError(
            f"Cannot write {error.filename or folder}: {error.strerror or error}. Earlier"
            " checkpoints are kept. Make room or allow writing, and the same command resumes."
        ) from error


class Writer(abc.ABC):
    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self.folder, self.stored, self._settings = folder, Stored.of(folder, settings), settings

    @abc.abstractmethod
    def start_from(self, positions: Mapping[int, Position]) -> None: ...

    @abc.abstractmethod
    def finish(self) -> None: ...

    def replace_figure(self, name: str, figure: Figure) -> None:
        with replacing(self.folder / name) as file:
            figure.savefig(file, format="png")


class ResumableWriter(Writer):
    """Rows are written first, and a checkpoint then counts them."""

    _columns: dict[str, list[str]]  # by table

    def start_from(self, positions: Mapping[int, Position]) -> None:
        """Takes the folder back to each seed's position, or refuses before it changes anything."""
        tables = {name: self._rows_up_to(name, positions) for name in self._columns}
        self.stored.write()
        (self.folder / layout.FINISHED).unlink(missing_ok=True)
        discard_later(self.folder, positions)
        for name, table in tables.items():
            write_table(self.folder / name, table)
        for seed, position in positions.items():
            for path in (self.folder / layout.ROOMS / str(seed)).glob("[0-9]*.npy"):
                if path.stem not in map(str, position.pictured_rooms):
                    path.unlink()

    def _rows_up_to(self, name: str, positions: Mapping[int, Position]) -> pd.DataFrame:
        if not any(position.rows_of(name) for position in positions.values()):
            return pd.DataFrame(columns=self._columns[name])
        table = self._read(name)
        # Or the longer run would vouch for what was changed.
        if seals := read_finish(self.folder).get("tables"):
            integrity.check_seal(self.folder / name, table, seals[name])
        try:
            integrity.check_positions(self.folder / name, table, positions)
        except InputError as error:
            raise InputError(
                f"{error} Or go back further, by deleting that seed's newest checkpoint."
            ) from None
        return integrity.rows_up_to(name, table, positions)

    def _read(self, name: str) -> pd.DataFrame:
        columns = self._columns[name]
        required = [column for column in columns if not _is_reported(column)]
        table = read_table(self.folder / name, required, seeds_of(self._settings))
        if extra := [column for column in table if column not in columns]:
            raise InputError(
                f"{self.folder / name} has a column {extra[0]!r} that the run cannot fill."
                " Move it to another file."
            )
        return table.reindex(columns=columns)

    def save_pictures(self, seed: int, pictures: Mapping[int, np.ndarray]) -> None:
        for room, picture in pictures.items():
            with replacing(self.folder / layout.ROOMS / str(seed) / f"{room}.npy") as file:
                np.save(file, picture)

    def save(self, position: Position, arrays: Mapping[str, np.ndarray]) -> None:
        self._sync_tables()
        save_checkpoint(self.folder, position, arrays)

    def mark_failed(self, position: Position) -> None:
        self._sync_tables()
        write_position(failure_path(self.folder, position.seed), position)

    def _sync_tables(self) -> None:
        for name in self._columns:
            sync(self.folder / name)

    def finish(self) -> None:
        """Sorts the rows, so that the files do not show how the seeds were grouped or stopped."""
        tables = {name: self._read(name) for name in self._columns}
        positions = saved_positions(self.folder)
        for name, table in tables.items():
            integrity.check_positions(self.folder / name, table, positions)
            write_table(self.folder / name, table)
        finish = {
            "frames": self._settings["frames"],
            **({"episodes": len(tables[layout.EPISODES])} if layout.EPISODES in tables else {}),
            "tables": {name: integrity.seal(table) for name, table in tables.items()},
        }
        write_json(self.folder / layout.FINISHED, finish)


class RunWriter(ResumableWriter):
    """The folder of a training run."""

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, Any],
        *,
        diagnostics: Sequence[str],
        measures: Sequence[str] = (),
        has_coverage: bool = False,
        has_rooms: bool,
        is_shared: bool,
    ) -> None:
        super().__init__(folder, settings)
        self._is_shared = is_shared
        rooms = ["rooms"] if has_rooms else []
        # A user's bonus may have reported other numbers before it was changed.
        earlier = columns_of(folder / layout.METRICS)
        diagnostics = [*diagnostics, *filter(_is_reported, earlier)]
        # A run that began without these cannot tell what they were.
        if has_coverage and (layout.COVERAGE in earlier or not earlier):
            diagnostics.append(layout.COVERAGE)
        if of_episodes := columns_of(folder / layout.EPISODES):
            measures = [name for name in measures if name in of_episodes]
        self._columns = {
            layout.EPISODES: [*layout.EPISODE_COLUMNS, *rooms, *measures],
            layout.METRICS: list(dict.fromkeys([*layout.METRIC_COLUMNS, *rooms, *diagnostics])),
        }

    @property
    def has_coverage(self) -> bool:
        return layout.COVERAGE in self._columns[layout.METRICS]

    def append(self, entries: Sequence[NewRows]) -> None:
        episodes = {
            column: np.concatenate([of_seed.episodes[column] for of_seed in entries])
            for column in self._columns[layout.EPISODES]
        }
        metrics = [of_seed.metrics for of_seed in entries if of_seed.metrics]
        with tables_lock(self.folder) if self._is_shared else contextlib.nullcontext():
            for name, rows in ((layout.EPISODES, episodes), (layout.METRICS, metrics)):
                append_rows(self.folder / name, pd.DataFrame(rows, columns=self._columns[name]))
        for of_seed in entries:
            self.save_pictures(of_seed.seed, of_seed.pictures)
