"""A hash of a factory's source, by which a run notices that it has changed.

It covers the functions, classes and constants of the user's own that the factory names, and those
that they name. So comments, layout and the rest of the file do not count.
"""

import contextlib
import functools
import hashlib
import inspect
import io
import linecache
import sys
import sysconfig
import tokenize
import types
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np

_CONSTANTS = (bool, int, float, complex, str, bytes, types.NoneType, np.generic)
_NO_CODE = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE)
# Ends a hash of source. Any other, such as formats 1 and 2 have, tells nothing of a change.
OF_SOURCE = "s"


def fingerprint(factory: Any) -> str:
    walk = _Walk(factory)
    code = _hashed(walk.describe(factory))
    # Some never have source, such as a dataclass's __init__.
    return code + OF_SOURCE * (any(walk.sources) or not walk.sources)


def hidden_arguments(factory: Any) -> str:
    """A hash of what tells this factory from others of its name, or "" if nothing does."""
    hidden = []
    if isinstance(factory, functools.partial):
        unflagged = [v for v in factory.keywords.values() if not isinstance(v, _CONSTANTS)]
        hidden, factory = [*factory.args, *unflagged], factory.func
    if factory.__name__ == "<lambda>":
        hidden.append(factory)
    hidden += _closed_over(inspect.unwrap(factory))
    walks = [_Walk(factory) for _ in hidden]
    words = [word for own in map(_Walk.describe, walks, hidden) for word in own]
    return _hashed(words)[:6] + OF_SOURCE * any(walk.sources for walk in walks) if words else ""


@functools.cache
def _tokens(code: types.CodeType, path: str) -> list[str]:
    """As first read, since the file may be edited later. Code from `exec` or a pipe has none."""
    tokens = []
    with contextlib.suppress(OSError, tokenize.TokenError):
        source = _body(code) if code.co_name == "<lambda>" else inspect.getsource(code)
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            if token.type not in _NO_CODE and source:
                tokens.append(token.string.strip() or tokenize.tok_name[token.type])
    return tokens


def _body(code: Any) -> str:
    """Of a lambda, without the rest of its lines."""
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if d] or [((1, 0), (1, 0))]
    (first, start), (last, end) = min(s for s, _ in spans), max(e for _, e in spans)
    lines = [line.encode() for line in linecache.getlines(code.co_filename)[first - 1 : last]]
    return (lines and f"({b''.join([*lines[:-1], lines[-1][:end]])[start:].decode()})") or ""


def _hashed(words: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(words).encode(errors="replace")).hexdigest()[:16]


def _globals_used(code: types.CodeType) -> set[str]:
    """With some attributes' names, but no local variable's."""
    return {*code.co_names}.union(*map(_globals_used, filter(inspect.iscode, code.co_consts)))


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
        self.sources: list[list[str]] = []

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
                yield from self._source(function)
                parts = function.__defaults__, function.__kwdefaults__, *_closed_over(function)
            elif self._is_own(type(value).__module__):
                parts = type(value), getattr(value, "__dict__", None)
            else:
                yield str(getattr(function, "__name__", ""))
        for part in parts:
            yield from self.describe(part)

    def _source(self, function: types.FunctionType) -> Iterator[str]:
        code = function.__code__
        self.sources.append(tokens := _tokens(code, code.co_filename))
        yield from tokens or code.co_names
        for name in (names := tuple(sorted(_globals_used(code)))):
            yield from self.describe(function.__globals__.get(name), names)

    def _is_own(self, module: str | None) -> bool:
        """Whether it is the factory's package, or any that is not installed."""
        if (package := str(module).partition(".")[0]) in (self._package, "pseudocount_jax"):
            return package == self._package
        path = getattr(sys.modules.get(str(module)), "__file__", None)
        is_installed = "-packages" in str(path) or str(path).startswith(
            sysconfig.get_path("stdlib")
        )
        return package == "__main__" or (path is not None and not is_installed)
