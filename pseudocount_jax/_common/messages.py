"""A message names an argument as `num_envs`, and the command line rewrites that as --num-envs."""

import contextlib
import contextvars
import re
import zlib
from collections.abc import Collection, Iterator
from typing import Any, TextIO

_FLAGS = contextvars.ContextVar[Collection[str]]("flags", default=())
_ARGUMENT = re.compile(r"(?<!')`(\w+)(?:=([^`]+))?`")


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@contextlib.contextmanager
def as_flags(names: Collection[str]) -> Iterator[None]:
    token = _FLAGS.set(names)
    try:
        yield
    finally:
        _FLAGS.reset(token)


def worded(message: object) -> str:
    """As the caller would type the arguments that it names."""

    def typed(found: re.Match) -> str:
        name, value = found.groups()
        if name not in _FLAGS.get():
            return found[0]
        value = {"True": None, "False": "false"}.get(value, value)
        return flag_of(name) + (" " + value.strip("'\"") if value else "")

    return _ARGUMENT.sub(typed, str(message))


def say(*lines: object, file: TextIO | None = None) -> None:
    print(*map(worded, lines), sep="\n", file=file, flush=True)


def shortened(value: Any) -> str:
    """For a label or a message, where a whole route would not fit. Others still differ from it."""
    text = str(value)
    return text if len(text) <= 120 else f"{text[:12]}… ({zlib.crc32(ascii(text).encode()):08x})"
