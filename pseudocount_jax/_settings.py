"""Dataclasses of settings. A field carries its help text, and reads values as people type them."""

import dataclasses
import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from pseudocount_jax._checks import is_traced, unknown_name
from pseudocount_jax.errors import InputError

# Takes the setting's name, for messages, and a value or its text.
Reader = Callable[[str, Any], Any]

_COUNT = re.compile(r"(\d+\.?\d*|\.\d+)(e\+?\d\d?)?([kmbg]?)")
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A base class that passes every `setting` field through its reader."""

    def __post_init__(self) -> None:
        for field in setting_fields(type(self)):
            value = field.metadata["read"](field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, value)


def setting(default: Any, read: Reader, description: str, *, sets_shape: bool = False) -> Any:
    """A run traces each real number, unless it `sets_shape` or is needed outside JAX."""
    about = {"read": read, "help": description, "sets_shape": sets_shape}
    return dataclasses.field(default=default, metadata=about)


def setting_fields(cls: type[Settings]) -> list[dataclasses.Field]:
    """The `setting` fields, as first declared: a subclass may override just the default."""
    declared = {
        field.name: field
        for base in reversed(cls.__mro__)
        if dataclasses.is_dataclass(base)
        for field in dataclasses.fields(base)
        if "read" in field.metadata
    }
    return list(declared.values())


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def shortened(value: Any) -> str:
    """For a label or a message, where a whole route would not fit. Others still differ from it."""
    text = str(value)
    return text if len(text) <= 120 else f"{text[:12]}… ({zlib.crc32(ascii(text).encode()):08x})"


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
                f"In {flag_of(name)}, {word!r} could be one number or two. Write decimals with a"
                " point, and put spaces between whole numbers."
            )
        found += filter(None, word.split(","))
    if not found:
        raise InputError(f"{name} ({flag_of(name)}) is empty. Give one or more.")
    return found


def numbers(name: str, value: Any) -> tuple[float, ...]:
    try:
        return tuple(map(float, words(name, value)))
    except InputError:
        raise
    except ValueError:
        raise InputError(
            f"{name} ({flag_of(name)}) must be numbers, like 0.6 0.5, not {value!r}."
        ) from None


def number_pair(name: str, value: Any) -> tuple[float, ...]:
    if len(pair := numbers(name, value)) != 2:
        raise InputError(f"{name} ({flag_of(name)}) must be two numbers, not {len(pair)}.")
    return pair


def refusal(name: str, wanted: str, value: Any) -> InputError:
    return InputError(f"{name} ({flag_of(name)}) must be {wanted}, not {value!r}.")
