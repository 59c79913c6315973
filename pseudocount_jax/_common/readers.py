"""Reads a setting's value as people type it, and the annotations that say how."""

import ast
import contextlib
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from numbers import Real
from typing import Annotated, Any

import numpy as np

from pseudocount_jax._common.checks import is_traced, unknown_name
from pseudocount_jax.errors import InputError

# Takes the setting's name, for messages, and a value or its text.
Reader = Callable[[str, Any], Any]

_COUNT = re.compile(r"(\d+\.?\d*|\.\d+)(e\+?\d\d?)?([kmbg]?)")
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}


def count(minimum: int = 1, maximum: int = 2**31 - 1) -> Reader:
    """Reads a whole number, also from 500k, 2M, 2e6, 2_000_000 or 2,000,000."""

    def read(name: str, value: Any) -> int:
        text = re.sub(r"[\s_]", "", str(value)).lower()
        if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
            raise refusal(name, "free of a '.' that could mark thousands or decimals", value)
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
            text = text.replace(",", "")
        if parts := _COUNT.fullmatch(text):
            amount = Decimal(parts[1] + (parts[2] or "")) * _SCALES[parts[3]]
            if amount > maximum:
                raise refusal(name, f"at most {maximum:,}", value)
            if amount == int(amount) and amount >= minimum:
                return int(amount)
        raise refusal(name, f"a whole number of at least {minimum}, like 16, 500k or 2M", value)

    return read


def number(low: float = 0, high: float = math.inf, *, above: bool = False) -> Reader:
    """Reads a finite number from `low` (or `above` it) to `high`. A traced one passes."""
    wanted = f"a number {'above' if above else 'of at least'} {low:g}"
    wanted += f" and at most {high:g}" if high < math.inf else ""

    def read(name: str, value: Any) -> float:
        if is_traced(value):
            return value
        try:
            amount = float(str(value) if isinstance(value, bool) else value)
        except (TypeError, ValueError):
            raise refusal(name, wanted, value) from None
        if not (math.isfinite(amount) and low <= amount <= high) or (above and amount == low):
            raise refusal(name, wanted, value)
        return amount

    return read


def choice(options: Iterable[str]) -> Reader:
    def read(name: str, value: Any) -> str:
        text = str(value).strip().lower().replace("-", "_")
        if text not in options:
            raise unknown_name(name.replace("_", " "), value, options)
        return text

    return read


def optional(read: Reader) -> Reader:
    return lambda name, value: None if value is None else read(name, value)


def line_of_text(name: str, value: Any) -> str:
    text = unicodedata.normalize("NFC", " ".join(str(value).split()))
    if not text or not text.isprintable():
        raise refusal(name, "some printable text", value)
    return text


def switch(name: str, value: Any) -> bool:
    text = str(value).strip().lower()
    if text not in ("true", "yes", "1", "false", "no", "0"):
        raise refusal(name, "true or false", value)
    return text in ("true", "yes", "1")


def words(name: str, value: Any) -> list[str]:
    """The items of a list, or of text that separates them by spaces, commas or semicolons."""
    text = (
        value
        if isinstance(value, str) or not hasattr(value, "__iter__")
        else " ".join(map(str, value))
    )
    found: list[str] = []
    for word in re.findall(r"[^\s;\[\]()]+", str(text).replace("−", "-")):
        if re.fullmatch(r"-?\d+,\d+,?", word):
            raise InputError(
                f"In `{name}`, {word!r} could be one number or two. Write decimals with a"
                " point, and put spaces between whole numbers."
            )
        found += filter(None, word.split(","))
    if not found:
        raise InputError(f"`{name}` is empty. Give one or more.")
    return found


def numbers(name: str, value: Any) -> tuple[float, ...]:
    try:
        return tuple(map(float, words(name, value)))
    except InputError:
        raise
    except ValueError:
        raise InputError(f"`{name}` must be numbers, like 0.6 0.5, not {value!r}.") from None


def number_pair(name: str, value: Any) -> tuple[float, ...]:
    if len(pair := numbers(name, value)) != 2:
        raise InputError(f"`{name}` must be two numbers, not {len(pair)}.")
    return pair


def is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def integer(name: str, value: Any) -> int:
    text = str(value).strip()
    size = text.removeprefix("-") if isinstance(value, str) or text[:1] == "-" else value
    try:
        return count(0, 2**63)(name, size) * (-1 if text[:1] == "-" else 1)
    except InputError as error:
        if "whole number" not in str(error):
            raise
        raise InputError(
            f"{refusal(name, 'a whole number', value)} If it may be a fraction, write its default"
            " with a point, as in 1.0."
        ) from None


def real(name: str, value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if not isinstance(value, bool) and not math.isnan(amount := float(value)):
            return amount
    raise refusal(name, "a number", value)


def any_text(name: str, value: Any) -> str:
    if not isinstance(value, str | Real) and not hasattr(value, "__fspath__"):
        raise refusal(name, "text", value)
    return str(value)


def literal(name: str, value: Any) -> Any:
    """For a setting of unknown type: what Python would make of it, or else the text itself."""
    if isinstance(value, str):
        words = {"true": True, "false": False, "none": None}
        with contextlib.suppress(ValueError, SyntaxError):
            word = value.strip().lower()
            value = words[word] if word in words else ast.literal_eval(value.strip())
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if not is_plain(value):
        raise refusal(name, "a number, text, true or false, or a list of those", value)
    return [literal(name, item) for item in value] if isinstance(value, tuple | list) else value


def list_of(read: Reader) -> Reader:
    def read_list(name: str, value: Any) -> list:
        if isinstance(value, str):
            value = re.findall(r"[^\s,()\[\]]+", value)
        is_several = isinstance(value, tuple | list | np.ndarray)
        return [read(name, item) for item in (value if is_several else [value])]

    return read_list


def one_of(values: tuple) -> Reader:
    def read(name: str, value: Any) -> Any:
        by_text = {str(each): each for each in values}
        if (text := str(value).strip()) not in by_text:
            raise unknown_name(name.replace("_", " "), value, by_text)
        return by_text[text]

    return read


def or_none(read: Reader) -> Reader:
    return lambda name, value: None if str(value).strip().lower() == "none" else read(name, value)


def refusal(name: str, wanted: str, value: Any) -> InputError:
    return InputError(f"`{name}` must be {wanted}, not {value!r}.")


Count = Annotated[int, count()]
Text = Annotated[str, line_of_text]
NonNegative = Annotated[float, number()]
Positive = Annotated[float, number(above=True)]
Fraction = Annotated[float, number(0, 1)]
