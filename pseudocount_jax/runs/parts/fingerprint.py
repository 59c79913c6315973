"""A hash of a factory's code, by which a run notices that it has changed.

It covers the functions, classes and constants of the user's own that the factory reaches. It is
taken from the compiled code, which is what runs, and which a notebook has too. So comments, layout
and the rest of the file do not count.
"""

import contextlib
import dis
import functools
import hashlib
import inspect
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np

_CONSTANTS = (bool, int, float, complex, str, bytes, types.NoneType, np.generic)


def fingerprint(factory: Any) -> str:
    return _hashed(_Walk(factory).describe(factory))


def hidden_arguments(factory: Any) -> str:
    """A hash of what tells this factory from others of its name, or "" if nothing does."""
    hidden = []
    if isinstance(factory, functools.partial):
        unflagged = [v for v in factory.keywords.values() if not isinstance(v, _CONSTANTS)]
        hidden, factory = [*factory.args, *unflagged], factory.func
    if factory.__name__ == "<lambda>":
        hidden.append(factory)
    hidden += _closed_over(inspect.unwrap(factory))
    words = [word for value in hidden for word in _Walk(factory).describe(value)]
    return _hashed(words)[:6] if words else ""


def _hashed(words: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(words).encode(errors="replace")).hexdigest()[:16]


def _closed_over(function: Any) -> list[Any]:
    values = []
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            values.append(cell.cell_contents)
    return values


class _Walk:
    def __init__(self, factory: Any) -> None:
        plain = factory.func if isinstance(factory, functools.partial) else factory
        self._package = str(getattr(plain, "__module__", "")).partition(".")[0]
        self._seen: dict[int, Any] = {}

    def describe(self, value: Any, names: tuple[str, ...] = ()) -> Iterator[str]:
        """Of a module, only the attributes among `names` count."""
        if isinstance(value, _CONSTANTS):
            yield repr(value)
        elif isinstance(value, np.ndarray | jax.Array):
            with contextlib.suppress(TypeError):  # a random key
                yield hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
        elif isinstance(value, frozenset):
            yield from sorted(map(repr, value))
        elif isinstance(value, types.ModuleType):
            own = vars(value) if self._is_own(value.__name__) else {}
            for name in filter(own.__contains__, names):
                inner = tuple(other for other in names if other != name)
                yield from self.describe(own[name], inner)
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            yield from self._parts(value)

    def _parts(self, value: Any) -> Iterator[str]:
        parts: Iterable[Any] = ()
        if isinstance(value, tuple):
            parts = value
        elif isinstance(value, dict):
            parts = [each for pair in value.items() for each in pair]
        elif isinstance(value, functools.partial):
            parts = value.func, value.args, value.keywords
        elif isinstance(value, property):
            parts = [value.fget]
        elif isinstance(value, type) and self._is_own(value.__module__):
            kept = (
                v for n, v in vars(value).items() if n[:2] != "__" or n in ("__call__", "__init__")
            )
            parts = [*value.__bases__, *(each for each in kept if not isinstance(each, dict))]
        elif callable(value):
            function = inspect.unwrap(getattr(value, "__func__", value))
            module = getattr(function, "__globals__", {}).get("__name__")
            if inspect.isfunction(function) and self._is_own(module):
                yield from self._code(function.__code__, function)
                parts = function.__defaults__, function.__kwdefaults__, *_closed_over(function)
            elif self._is_own(type(value).__module__):
                parts = type(value), getattr(value, "__dict__", None)
            else:
                yield str(getattr(function, "__name__", ""))
        for part in parts:
            yield from self.describe(part)

    def _code(self, code: types.CodeType, function: types.FunctionType) -> Iterator[str]:
        for instruction in dis.get_instructions(code):
            argument = instruction.argval
            yield instruction.opname
            if isinstance(argument, types.CodeType):
                yield from self._code(argument, function)
            elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield argument
                yield from self.describe(function.__globals__.get(argument), code.co_names)
            else:
                yield from self.describe(argument)

    def _is_own(self, module: str | None) -> bool:
        """Whether it is the factory's package, or any that is not installed."""
        if (package := str(module).partition(".")[0]) in (self._package, "pseudocount_jax"):
            return package == self._package
        path = getattr(sys.modules.get(str(module)), "__file__", None)
        is_installed = "-packages" in str(path) or str(path).startswith(
            sysconfig.get_path("stdlib")
        )
        return package == "__main__" or (path is not None and not is_installed)
