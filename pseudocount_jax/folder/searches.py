"""The folder of a search."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pseudocount_jax.folder import integrity, layout
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.positions import (
    failed_positions,
    saved_positions,
)
from pseudocount_jax.folder.reader import SeedResults, read_finish
from pseudocount_jax.folder.settings import SEARCH, Stored, seeds_of
from pseudocount_jax.folder.tables import append_rows, read_table, write_table
from pseudocount_jax.folder.writer import ResumableWriter


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class SearchResults(SeedResults):
    """A search's results. A best route's score is no policy's average.

    Attributes:
        folder: where they are kept.
        settings: every setting. `search(**settings)` repeats the search.
        rows: the columns of search.csv as arrays, sorted by seed and then frame.
        failures: by seed, why it failed.
        code_hashes: for each of your own factories, a hash of each version that was used.
    """

    rows: dict[str, np.ndarray] = dataclasses.field(repr=False)

    def best_scores(self) -> np.ndarray:
        """[seeds] the score of each one's best route. NaN if it has none, or if it failed."""
        return self.scores_at([np.inf])[:, 0]

    def scores_at(self, frames: ArrayLike) -> np.ndarray:
        """[seeds, frames] the same, as last logged by each of `frames`; NaN before that."""
        return self._logged("best_score", frames)

    def rooms_at(self, frames: ArrayLike) -> np.ndarray:
        """[seeds, frames] the rooms seen, likewise. NaN where there are no rooms."""
        return self._logged("rooms", frames)

    def frames_reached(self) -> np.ndarray:
        """[seeds] the frame of each one's last row. It may pass `frames` by part of a round."""
        frame = self.rows["frame"]
        return np.array([frame[own].max(initial=0) for own in self._rows_by_seed(self.rows)])

    def _logged(self, column: str, frames: ArrayLike) -> np.ndarray:
        values = self.rows.get(column, np.full(len(self.rows["seed"]), np.nan))
        logged = np.minimum(self.rows["frame"], self.settings["frames"])
        curves = [
            np.append(np.nan, values[own])[np.searchsorted(logged[own], np.ravel(frames), "right")]
            for own in self._rows_by_seed(self.rows)
        ]
        return self._until_failure(np.stack(curves), frames)


def load_search(folder: str | os.PathLike[str]) -> SearchResults:
    """The results in a search's folder, which may still be filling.

    Raises:
        InputError: if search.csv no longer holds what the search wrote.
    """
    return search_results_in(Stored.read(user_path("The search's folder", folder), SEARCH))


def search_results_in(stored: Stored) -> SearchResults:
    folder, settings = stored.folder, stored.settings
    # Before the table, which a live search writes first.
    finish, positions = read_finish(folder), saved_positions(folder)
    table = read_table(folder / layout.SEARCH, layout.SEARCH_COLUMNS, seeds_of(settings))
    integrity.check_table(folder / layout.SEARCH, table, finish, positions)
    return SearchResults(
        folder=folder,
        settings=settings,
        rows={name: table[name].to_numpy() for name in table},
        failures={seed: str(at.failure) for seed, at in failed_positions(folder).items()},
        code_hashes=stored.code,
    )


def route_path(folder: Path, seed: int, kind: str = "csv") -> Path:
    return folder / layout.ROUTES / f"{seed}.{kind}"


class SearchWriter(ResumableWriter):
    def __init__(self, folder: Path, settings: Mapping[str, Any], *, has_rooms: bool) -> None:
        super().__init__(folder, settings)
        self._columns = {layout.SEARCH: [*layout.SEARCH_COLUMNS, *["rooms"] * has_rooms]}

    def append(self, rows: Sequence[Mapping[str, Any]]) -> None:
        table = pd.DataFrame(rows, columns=self._columns[layout.SEARCH])
        append_rows(self.folder / layout.SEARCH, table)

    def save_route(self, seed: int, actions: np.ndarray) -> None:
        """Continuous actions have a column for each of their entries."""
        names = (
            ["action"] if actions.ndim == 1 else [f"action_{i}" for i in range(actions.shape[1])]
        )
        write_table(route_path(self.folder, seed), pd.DataFrame(actions, columns=names))
