"""Reads a log's rows in pieces, as numbers. A ValueError names the row at fault."""

import math
import re
import unicodedata
import warnings
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from pseudocount_jax._settings import shortened
from pseudocount_jax.report.decisions.columns import Header
from pseudocount_jax.report.user_tables import decimal_mark_of, number_of

MOST_ARMS = 10_000
COUNTS = ("trials", "successes", "failures")
_TOO_LONG = "has more cells than the header. Put quotes around a cell that holds a separator"
_ROWS_AT_ONCE = 200_000
_CELLS_THAT_SHOW_THE_MARK = 1000
# With the words that spreadsheets write for them in German, French and Spanish.
_WORDS = dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai", "verdadero"], 1.0)
_WORDS |= dict.fromkeys(["false", "f", "no", "n", "falsch", "faux", "falso"], 0.0)


class Rows(NamedTuple):
    row: np.ndarray  # from 1, as a spreadsheet counts
    arm: np.ndarray  # an index into the reader's `arms`
    numbers: dict[str, np.ndarray]  # by what their column holds


def refuse(rows: np.ndarray, is_wrong: np.ndarray, fault: str) -> None:
    if is_wrong.any():
        raise ValueError(f"row {rows[is_wrong.argmax()]} {fault}")


class RowReader:
    def __init__(self, header: Header) -> None:
        self.arms: dict[str, int] = {}  # in the order in which they come
        self._header = header
        self._mark: str | None = None

    def pieces(self, file: TextIO) -> Iterator[Rows]:
        header = self._header
        for _ in range(header.row):
            file.readline()
        # One column more than the header has, to catch a row that runs over. The columns that are
        # not needed are cut to a byte, which is quick.
        kinds = dict.fromkeys(range(len(header.names) + 1), "S1")
        kinds |= dict.fromkeys(header.columns.values(), "O")
        options = {"names": list(kinds), "dtype": kinds, "index_col": False, "na_filter": False}
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
                for table in pd.read_csv(
                    file,
                    sep=header.separator,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    chunksize=_ROWS_AT_ONCE,
                    low_memory=False,
                    **options,
                ):
                    yield self._rows(table)
        except pd.errors.ParserError as error:
            if line := re.search(r"in line (\d+)", str(error)):
                raise ValueError(f"row {header.row + int(line[1])} {_TOO_LONG}") from None
            if line := re.search(r"string starting at row (\d+)", str(error)):
                row = header.row + int(line[1]) + 1
                raise ValueError(f"row {row} opens a quote, and nothing closes it") from None
            raise

    def _rows(self, table: pd.DataFrame) -> Rows:
        row = table.index.to_numpy() + self._header.row + 1
        refuse(row, table.iloc[:, -1].to_numpy().astype(bool), _TOO_LONG)
        # A column has few different cells, as a rule, so each is read once.
        cells = {
            role: pd.factorize(table[at].to_numpy()) for role, at in self._header.columns.items()
        }
        arm_codes, names = cells.pop("arm")
        is_blank = np.array([not name.strip() for name in names], bool)[arm_codes]
        for codes, texts in cells.values():
            filled = [code for code in np.unique(codes[is_blank]) if texts[code].strip()]
            refuse(
                row,
                is_blank & np.isin(codes, filled),
                "names no arm. Fill it in, or remove the row",
            )
        row, numbers = row[~is_blank], {}
        shown = (text for _, texts in cells.values() for text in texts[:_CELLS_THAT_SHOW_THE_MARK])
        self._mark = self._mark or decimal_mark_of(shown, self._header.separator == ",")
        for role, (codes, texts) in cells.items():
            codes = codes[~is_blank]
            values, faults = self._numbers(texts, role)
            numbers[role] = values[codes]
            if (is_wrong := ~np.isfinite(numbers[role])).any():
                column = self._header.names[self._header.columns[role]]
                fault = faults.get(codes[is_wrong.argmax()], "it is missing")
                refuse(
                    row,
                    is_wrong,
                    f"has no number under {column!r}: {fault}. Correct it, or remove the row",
                )
        return Rows(row, np.array(list(map(self._arm, names)), int)[arm_codes[~is_blank]], numbers)

    def _arm(self, cell: str) -> int:
        name = unicodedata.normalize("NFC", " ".join(cell.split()))
        if name and self.arms.setdefault(name, len(self.arms)) >= MOST_ARMS:
            column = self._header.names[self._header.columns["arm"]]
            raise ValueError(
                f"{column!r} names over {MOST_ARMS:,} arms. Give the right --arm-column"
            )
        return self.arms.get(name, -1)

    def _numbers(self, texts: np.ndarray, role: str) -> tuple[np.ndarray, dict[int, str]]:
        """NaN where a text is no number, with what is wrong with it."""
        # pandas reads the plain ones. A mark that may not be the decimal one keeps it off the rest.
        marks = {ord(mark): "." if mark == self._mark else "?" for mark in ".,"}
        plain = texts if self._mark == "." else [text.translate(marks) for text in texts]
        values, faults = np.array(pd.to_numeric(plain, errors="coerce"), float), {}
        for at in np.flatnonzero(~np.isfinite(values)).tolist():
            text, mark = texts[at].strip(), self._mark
            if mark is None and role in COUNTS:  # these have no decimals
                mark = "," if "." in text else "."
            try:
                word = _WORDS.get(text.lower()) if role == "reward" else None
                values[at] = number_of(text, mark) if word is None else word
            except ValueError as error:
                values[at], faults[at] = math.nan, shortened(error)
        return values, faults
