"""From a CSV file to a DuckDB table of its cells, as text."""

import contextlib
import dataclasses
import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import chardet
import duckdb
import pandas as pd

from pseudocount_jax.user_tables.numbers import decimal_mark_of, number_of

IsHeader = Callable[[list[str]], Any]

_PIECE = 2**20
_LONGEST_TITLE = 100  # rows
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how .xlsx and .ods start, and .xls
_SPARE_COLUMNS = 4
# DuckDB drops all that follows a quote which is never closed, and would then drop this too.
_END = "the end 5f0c1d"
_UNCLOSED = "opens a quote, and nothing closes it"
_TOO_LONG = "has more cells than the header. Put quotes around a cell that holds a separator"


@dataclasses.dataclass(frozen=True)
class UserTable:
    """In `database`, the view `cells` has `row`, as a spreadsheet counts, and c0, c1 and so on."""

    database: duckdb.DuckDBPyConnection
    names: list[str]
    has_commas: bool
    first_row: int  # below the header

    def query(self, sql: str, *parameters: Any) -> pd.DataFrame:
        return self.database.execute(sql, parameters).df()

    def head(self, rows: int = 2**62) -> pd.DataFrame:
        """Tidied cells, by row and by the column's number. Empty rows are left out."""
        cells = self.query("FROM cells LIMIT ?", rows).set_index("row").fillna("").map(tidied)
        return cells.set_axis(range(len(self.names)), axis=1).loc[(cells != "").any(axis=1)]


@dataclasses.dataclass(frozen=True)
class Cells:
    """A whole table in memory, by row and by the key of each column's name."""

    text: pd.DataFrame
    has_commas: bool
    first_row: int

    def numbers(self, *columns: str, unless_shown: str | None = None) -> pd.DataFrame:
        """NaN where a cell is blank or a dash."""
        cells = self.text[list(columns)]
        mark = decimal_mark_of(cells.to_numpy().ravel(), self.has_commas) or unless_shown
        numbers = {}
        for cell in pd.unique(cells.to_numpy().ravel()):
            try:
                numbers[cell] = number_of(cell, mark)
            except ValueError as error:
                raise ValueError(
                    f"in row {(cells == cell).any(axis=1).idxmax()}, {error}"
                ) from None
        return cells.map(numbers.get).astype(float)


def tidied(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def key_of(name: str) -> str:
    """The same for `User ID`, `user_id` and `userId`."""
    return tidied(re.sub(r"[_-]|(?<=[a-z]{2})(?=[A-Z])", " ", name)).casefold()


def read_cells(path: Path, is_header: IsHeader, key: Callable[[str], str] = key_of) -> Cells:
    with opened(path, is_header) as table:
        keys = pd.Index(list(map(key, table.names)))
        if len(twice := keys[keys.duplicated() & (keys != "")]):
            raise ValueError(f"it has two columns {twice[0]!r}")
        text = table.head().set_axis(keys, axis=1).loc[:, keys != ""]
        return Cells(text, table.has_commas, table.first_row)


@contextlib.contextmanager
def opened(path: Path, is_header: IsHeader) -> Iterator[UserTable]:
    """The header is the first row that `is_header`, or else the one with the most words."""
    with tempfile.TemporaryDirectory() as folder:
        plain, header = Path(folder, "all.csv"), Path(folder, "header.csv")
        lines = _copy_as_utf_8(path, plain)
        rows = [[tidied(cell).strip('"') for cell in re.split("[,;\t|]", line)] for line in lines]
        words = [sum(bool(re.search(r"[^\W\d]", cell)) for cell in row) for row in rows]
        if not any(words):
            raise ValueError("it has no header")
        title = next((at for at, row in enumerate(rows) if is_header(row)), words.index(max(words)))
        header.write_text(lines[title], "utf-8")
        options: Any = {"temp_directory": folder, "memory_limit": "500MB", "threads": 2}
        with duckdb.connect(config=options) as database:
            database.execute("SET enable_progress_bar = false")
            sniffing = 'SELECT "Delimiter" FROM sniff_csv(?, ignore_errors = true)'
            ((separator,),) = database.execute(sniffing, [str(header)]).fetchall()
            _load(database, plain, separator, title, lines[title].count(separator) + 1)
            yield UserTable(database, _make_cells(database, title), separator == ",", title + 2)


def _copy_as_utf_8(path: Path, plain: Path) -> list[str]:
    """Returns its first lines. DuckDB would skip an empty line, so that gets a space."""
    with open(path, "rb") as file:
        pieces = iter(lambda: file.read(_PIECE) + file.readline(_PIECE), b"")
        telling = next((piece for piece in pieces if not piece.isascii()), b"")
    if telling.startswith(_WORKBOOKS):
        raise ValueError(
            "it is a spreadsheet's workbook, such as .xlsx, and not text. Save it as CSV"
        )
    found = chardet.detect(
        telling, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=2 * _PIECE
    )
    lines: list[str] = []
    with open(path, encoding=found["encoding"] or "utf-8") as text, open(plain, "wb") as copy:
        try:
            while piece := text.read(_PIECE) + text.readline():
                piece = f"\n{piece}".replace("\n\n", "\n \n").replace("\n\n", "\n \n")[1:]
                lines = lines or piece.split("\n", _LONGEST_TITLE)[:_LONGEST_TITLE]
                copy.write(piece.removesuffix("\n").encode() + b"\n")
        except UnicodeError:
            raise ValueError("it is not text in one encoding. Save it as CSV, in UTF-8") from None
        copy.write(_END.encode())
    return lines


def _load(
    database: duckdb.DuckDBPyConnection, plain: Path, separator: str, title: int, width: int
) -> None:
    """Makes the table `lines`, from the header on, with room for cells that run over."""
    columns = {f"c{at}": "VARCHAR" for at in range(width + _SPARE_COLUMNS)}
    try:
        database.execute(
            "CREATE TABLE lines AS FROM read_csv(?, delim = ?, skip = ?, columns = ?,"
            " header = false, auto_detect = false, quote = '\"', escape = '\"',"
            " null_padding = true, parallel = false)",
            [str(plain), separator, title, columns],
        )
    except duckdb.InvalidInputException as error:
        row = "".join(re.findall(r"Error on Line: (\d+)", str(error))[:1])
        fault = _TOO_LONG if "Expected Number" in str(error) else _UNCLOSED
        raise ValueError(f"row {row} {fault}") from None
    ((ends, rows),) = database.execute(
        "SELECT count_if(c0 = ?), count(*) FROM lines", [_END]
    ).fetchall()
    if not ends:
        raise ValueError(f"row {title + rows + 1} {_UNCLOSED}")


def _make_cells(database: duckdb.DuckDBPyConnection, title: int) -> list[str]:
    """Returns the columns' names."""
    names = [tidied(cell or "") for cell in database.execute("FROM lines LIMIT 1").fetchall()[0]]
    width = max(at for at, name in enumerate(names) if name) + 1
    columns = [f"c{at}" for at in range(len(names))]
    row, below = f"rowid + {title + 1}", f"rowid > 0 AND c0 IS DISTINCT FROM '{_END}'"
    runs_over = f"trim(concat({', '.join(columns[width:])})) <> ''"
    query = f"SELECT {row} FROM lines WHERE {below} AND {runs_over} LIMIT 1"
    for (first,) in database.execute(query).fetchall():
        raise ValueError(f"row {first} {_TOO_LONG}")
    kept = ", ".join(columns[:width])
    database.execute(f"CREATE VIEW cells AS SELECT {row} AS row, {kept} FROM lines WHERE {below}")
    return names[:width]
