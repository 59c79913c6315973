"""Dates and times as people and spreadsheets write them."""

import pandas as pd

from pseudocount_jax.user_tables.reader import UserTable

_DAYS = [
    *(f"%{a}{mark}%{b}{mark}%{y}" for y in "yY" for a, b in ("md", "dm") for mark in "/.-"),
    "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y",
    "%B %d, %Y", "%b %d %Y", "%A, %B %d, %Y", "%b %d", "%d %b", "%d-%b", "%Y-%m",
]  # fmt: skip
_CLOCKS = "", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"
_ISO = r"if(regexp_matches({0}, '^\d{{4}}-'), epoch(try_cast({0} AS TIMESTAMPTZ)), NULL)"
_ORDINAL = r"try_cast(regexp_extract({0}, '^\pL*[ _]?(-?\d+(\.\d+)?)$', 1) AS DOUBLE)"
_SAMPLE = 2000


def readings_as_time(table: UserTable, column: int, *, may_be_numbers: bool) -> list[str]:
    """SQL for a number that grows with the time in `column`, once for each order that it may mean.

    01/02/2026 beside 02/01/2026 has two readings, and a column that holds no times has none. A cell
    without a digit, such as "Total", is passed over.
    """
    cell = f"trim(c{column})"
    formats = (", ".join(f"'{day}{clock}'" for clock in _CLOCKS) for day in _DAYS)
    forms = [_ISO.format(cell), *(f"epoch(try_strptime({cell}, [{each}]))" for each in formats)]
    forms += [_ORDINAL.format(cell)] * may_be_numbers
    # From its start and all through it, as only a day above 12 tells the day from the month.
    times = table.query(
        f"SELECT {', '.join(forms)} FROM (SELECT DISTINCT c{column} FROM cells"
        f" WHERE (row < {_SAMPLE}"
        f" OR hash(row) % (1 + (SELECT max(row) FROM cells) // {_SAMPLE}) = 0)"
        rf" AND regexp_matches({cell}, '\d'))"
    ).set_axis(forms, axis=1)
    orders: pd.DataFrame = times.dropna(axis=1).rank()
    return list(orders.T.drop_duplicates().index) if len(times) else []
