"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

_BLANKS = ("", "-", "--", "–", "—", "n/a", "na", "nan", "null", "none", "?")
_UNIT = re.compile(
    r"(?:\b[A-Z]{1,2})?[$¢£¥\u20a0-\u20c0%]|zł|Kč|\bkr\b\.?|руб\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|MXN|PLN|CZK|SEK|NOK|DKK|RUB"
)
# A number that shows which of the two marks is the decimal one.
_DECIDING = (
    r".*\d[{other}]\d{{3}}([{mark}]\d+|[{other}]\d{{3}})"
    r"|-?(\d*[{mark}](\d{{1,2}}|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+)([eE].*)?"
)


def unit_of(cell: str) -> str:
    """Its currency, a percent sign, or nothing."""
    return "".join(_UNIT.findall(cell))


def is_blank(cell: str) -> bool:
    return _numeral(cell).lower() in _BLANKS


def decimal_mark_of(cells: Iterable[str], has_commas: bool) -> str | None:
    """None if the cells do not show it."""
    numerals = "\n".join(map(_numeral, set(cells)))

    def has(pattern: str) -> bool:
        return bool(re.search(f"^(?:{pattern})$", numerals, re.M))

    shown = [mark for mark, other in (".,", ",.") if has(_DECIDING.format(mark=mark, other=other))]
    # Nothing writes 2.460 beside 980 with a decimal point.
    is_doubtful = has(r"-?[1-9]\d{0,2}\.\d\d0") and has(r"-?[1-9]\d*")
    # Where commas separate the cells, a point is decimal unless the table shows otherwise.
    return (
        shown[0] if len(shown) == 1 else "." if has_commas and not (shown or is_doubtful) else None
    )


def number_of(cell: str, decimal_mark: str | None) -> float:
    """NaN if it is blank. 5% is 0.05."""
    if is_blank(cell):
        return math.nan
    plain = numeral = _numeral(cell)
    if thousands := re.fullmatch(r"-?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", numeral):
        is_clear = thousands[2] or thousands[3]
        if not is_clear and decimal_mark is None:
            raise ValueError(f"{cell} could be decimals or thousands")
        if is_clear or thousands[1] != decimal_mark:
            plain = numeral.replace(thousands[1], "")
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?", plain):
        raise ValueError(f"{cell!r} is not one number")
    return float(plain.replace(",", ".")) / (100 if "%" in cell else 1)


def _numeral(cell: str) -> str:
    if unit_of(cell):  # accountants put a loss in brackets
        cell = re.sub(r"^\s*\((.*)\)\s*$", r"-\1", _UNIT.sub("", cell, count=1))
    return re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|(?<=^-)\s+", "", cell.strip().replace("−", "-"))
