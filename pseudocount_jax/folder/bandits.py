"""The folder of a bandit experiment."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from pseudocount_jax.bandits import Record
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import replacing, write_json
from pseudocount_jax.folder.positions import Position
from pseudocount_jax.folder.writer import Writer


class BanditWriter(Writer):
    def start_from(self, positions: Mapping[int, Position]) -> None:
        """The settings go in only with a result, so that a failed start leaves the folder free."""

    def save_record(self, index: int, record: Record) -> None:
        self.stored.write()
        with replacing(_record_path(self.folder, index)) as file:
            np.savez_compressed(file, **vars(record))

    def replace_table(self, name: str, table: pd.DataFrame) -> None:
        with replacing(self.folder / name) as file:
            table.to_csv(file, index=False, float_format="%.7g", lineterminator="\n")

    def finish(self) -> None:
        pulls = self.stored.settings["seeds"] * self.stored.settings["steps"]
        write_json(self.folder / layout.FINISHED, {"frames": pulls})


def load_record(folder: Path, index: int) -> Record | None:
    """Of all seeds of the experiment's algorithm at `index`, if that has finished."""
    if not (path := _record_path(folder, index)).exists():
        return None
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return Record(**arrays)
    except (zipfile.BadZipFile, EOFError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot read {path} ({error}). Delete it to run that algorithm again."
        ) from None


def _record_path(folder: Path, index: int) -> Path:
    return folder / layout.RECORDS / f"{index}.npz"
