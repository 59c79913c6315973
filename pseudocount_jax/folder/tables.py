"""The two tables of a run, which grow by whole rows."""

import io
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import replacing, writing_to
from pseudocount_jax.user_tables.reader import read_cells

_LONGEST_ROW = 16384


def read_table(path: Path, required: Sequence[str], seeds: range) -> pd.DataFrame:
    """Sorted by seed and then frame, whatever order the file has."""
    try:
        table = _as_written(path)
        if table is None:  # so a spreadsheet has saved it again
            cells = read_cells(path, lambda names: "seed" in map(str.lower, names), str.lower)
            has_comma = cells.text.stack().str.contains(",").any()
            table = cells.numbers(*cells.text, unless_shown="," if has_comma else ".")
        _check(table, required, seeds)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path}: {str(error).strip()}. It must be a CSV, under a header that"
            f" starts {','.join(required)}."
        ) from None
    table = table.astype({name: "int64" for name in layout.INTEGER_COLUMNS if name in table})
    return table.sort_values(["seed", "frame"], kind="stable", ignore_index=True)


def _as_written(path: Path) -> pd.DataFrame | None:
    """By row, as a spreadsheet counts. None unless it is in the form that a run writes."""
    text = path.read_bytes()
    if not re.fullmatch(rb"seed,frame(,[a-z0-9_/\x80-\xff]+)+", _header(text)):
        return None
    # pandas would only warn, and drop cells, were the first row longer than the header.
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        try:
            table = pd.read_csv(io.BytesIO(_without_torn_row(text)), dtype=float, index_col=False)
        except (ValueError, pd.errors.ParserWarning):
            return None
    return table.set_axis(table.index + 2).dropna(how="all")


def columns_of(path: Path) -> list[str]:
    """Of a table that may not exist yet."""
    if not path.is_file():
        return []
    with open(path, "rb") as file:
        return re.findall(r"[\w/]+", _header(file.readline()).decode(errors="replace").lower())


def _header(text: bytes) -> bytes:
    return text[:_LONGEST_ROW].split(b"\n")[0].split(b"\r")[0]


def _check(table: pd.DataFrame, required: Sequence[str], seeds: range) -> None:
    if missing := [name for name in required if name not in table]:
        raise ValueError(f"it has no column {missing[0]!r}")
    for name in table.columns.intersection([*layout.INTEGER_COLUMNS, "return"]):
        # A mean over episodes would skip a gap, and look whole.
        if (gaps := ~np.isfinite(table[name])).any():
            raise ValueError(f"row {gaps.idxmax()} has no {name}")
        if name != "return" and (broken := table[name] != table[name].round()).any():
            raise ValueError(f"the {name} of row {broken.idxmax()} is no whole number")
    if (strange := ~table["seed"].between(seeds[0], seeds[-1])).any():
        raise ValueError(f"row {strange.idxmax()} has a seed that {layout.CONFIG} has not")


def _without_torn_row(text: bytes) -> bytes:
    """A row being written lacks its line end and some cells. An editor drops only the line end."""
    end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
    last = text[end:]
    cells, wanted = (row.rstrip(b",").count(b",") for row in (last, _header(text)))
    torn = end and last and cells < wanted
    return text[:end] if torn else text


def last_frame(path: Path) -> int:
    """Of the last row of a growing table, without reading it all. 0 if there is none."""
    if not path.exists():
        return 0
    with open(path, "rb") as file:
        _, tail = _tail(file)
    return int([0, *re.findall(rb"\n\d+[,;\t](\d+)[,;\t]", tail)][-1])


def _tail(file: BinaryIO) -> tuple[int, bytes]:
    """Where the file's last rows start, and their text."""
    return file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_ROW)), file.read()


def write_table(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as file:
        table.to_csv(file, index=False, lineterminator="\n")


def append_rows(path: Path, rows: pd.DataFrame) -> None:
    with writing_to(path), open(path, "r+b") as file:
        # Another host may have died in the middle of a row.
        start, tail = _tail(file)
        file.seek(start + tail.rfind(b"\n") + 1)
        file.truncate()
        file.write(rows.to_csv(index=False, header=False, lineterminator="\n").encode())
