"""Reads a table that a user typed or saved from a spreadsheet."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import charset_normalizer
import pandas as pd

from pseudocount_jax.folder.tables import parse_csv, separator_of

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that spreadsheets save
_BLANKS = ("", "-", "--", "–", "—", "n/a", "na", "nan", "?")
# A number that shows which of the two marks is the decimal one.
_DECIDING = (
    r".*\d[{other}]\d{{3}}[{mark}]\d+|-?(\d*[{mark}](\d{{1,2}}|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+)"
)


class UserTable:
    """Its cells are stripped text. It raises ValueError, which the caller explains."""

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        lines = decoded(path.read_bytes())[0].splitlines(keepends=True)
        # Above the header there may be a title, or Excel's "sep=;".
        words = [set(re.findall(r"\w+", line.lower())) for line in lines]
        self._header = next((at for at, own in enumerate(words) if own >= set(required)), 0)
        content = "".join(lines[self._header :]).encode()
        self._has_commas = separator_of(content) == b","
        table = parse_csv(content, str)
        if missing := [name for name in required if name not in table]:
            raise ValueError(f"it needs one column {missing[0]!r}")
        table = table.fillna("").map(lambda cell: " ".join(cell.split()))
        self.cells: pd.DataFrame = table[(table != "").any(axis=1)]

    def numbers(self, *columns: str) -> pd.DataFrame:
        """NaN where a cell is blank or a dash."""
        cells = self.cells[list(columns)]
        mark = decimal_mark_of(cells.to_numpy().ravel(), self._has_commas)
        return cells.map(lambda cell: number_of(cell, mark)).astype(float)


def decoded(content: bytes) -> tuple[str, str]:
    """The text, without a byte order mark, and its encoding."""
    # Its guess at what is gibberish would refuse a table that is mostly numbers.
    readings = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
    # Valid UTF-8 is no accident, however the others score.
    text = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if text is None:
        raise ValueError("it is not text")
    return str(text).removeprefix("\ufeff"), text.encoding


def decimal_mark_of(cells: Iterable[str], has_commas: bool) -> str | None:
    """None if the cells do not show it."""
    numerals = list(map(_numeral, cells))
    shown = [
        mark
        for mark, other in (".,", ",.")
        for pattern in [_DECIDING.format(mark=mark, other=other)]
        if any(re.fullmatch(pattern, numeral) for numeral in numerals)
    ]
    # Where commas separate the cells, a point is decimal unless the table shows otherwise.
    return shown[0] if len(shown) == 1 else "." if has_commas and not shown else None


def _numeral(cell: str) -> str:
    return re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))", "", cell.strip().replace("−", "-"))


def number_of(cell: str, decimal_mark: str | None) -> float:
    cell = _numeral(cell)
    if cell.lower() in _BLANKS:
        return math.nan
    plain = cell
    if thousands := re.fullmatch(r"-?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", cell):
        is_clear = thousands[2] or thousands[3]
        if not is_clear and decimal_mark is None:
            raise ValueError(f"{cell} could be decimals or thousands")
        if is_clear or thousands[1] != decimal_mark:
            plain = cell.replace(thousands[1], "")
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?", plain):
        raise ValueError(f"{cell!r} is not one number")
    return float(plain.replace(",", "."))
