"""A constructor's signature and docstring, read as settings."""

import contextlib
import dataclasses
import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import docstring_parser
import jax
import numpy as np

from pseudocount_jax._common import readers
from pseudocount_jax._common.readers import Reader, is_plain

REQUIRED = inspect.Parameter.empty
# In an annotation, for a real number that sets a shape or is needed outside JAX.
COMPILED_IN = "compiled in"
_READERS: dict[Any, Reader] = {
    bool: readers.switch,
    int: readers.integer,
    float: readers.real,
    str: readers.any_text,
}


class Setting(NamedTuple):
    read: Reader
    default: Any
    help: str
    kind: Any  # such as bool or tuple, where it is known
    is_traced: bool | None  # of a real number. None if only trying can tell


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A base class that reads each field as its annotation says."""

    def __post_init__(self) -> None:
        for name, setting in settings_of_class(type(self)).items():
            object.__setattr__(self, name, setting.read(name, getattr(self, name)))


def settings_of(
    constructor: Callable[..., Any], positional: Collection[str] = ()
) -> dict[str, Setting]:
    """Of its keyword-only arguments, and those named in `positional`.

    One that no flag could give, such as a function, is left out and keeps its default.
    """
    plain = constructor.func if isinstance(constructor, functools.partial) else constructor
    helps, settings = _descriptions(plain), {}
    for name, parameter in inspect.signature(constructor).parameters.items():
        default = parameter.default
        default = default.item() if isinstance(default, np.generic) else default
        is_offered = parameter.kind is parameter.KEYWORD_ONLY or name in positional
        if is_offered and (default is REQUIRED or is_plain(default)):
            settings[name] = _setting(_hint(parameter, plain), default, helps.get(name, ""))
    return settings


settings_of_class: Callable[[Any], dict[str, Setting]] = functools.cache(settings_of)


def first_hint(constructor: Callable[..., Any]) -> Any:
    """The annotation of its first argument, if any."""
    first = list(inspect.signature(constructor).parameters.values())[:1]
    return _hint(first[0], constructor) if first else None


def _descriptions(constructor: Any) -> dict[str, str]:
    documented = (
        reversed(inspect.getmro(constructor)) if inspect.isclass(constructor) else [constructor]
    )
    return {
        entry.arg_name: " ".join((entry.description or "").split()).rstrip(".")
        for each in documented
        for entry in docstring_parser.parse(each.__doc__ or "").params
    }


def _hint(parameter: inspect.Parameter, constructor: Any) -> Any:
    """One by one, as another argument's annotation may name what only a type checker imports."""
    if not isinstance(parameter.annotation, str):
        return parameter.annotation
    alone = types.SimpleNamespace(__annotations__={"hint": parameter.annotation})
    with contextlib.suppress(Exception):
        names = vars(sys.modules[constructor.__module__])
        return typing.get_type_hints(alone, names, include_extras=True)["hint"]


def _setting(hint: Any, default: Any, description: str) -> Setting:
    kinds = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    named = [kind for kind in kinds if kind is not types.NoneType]
    kind = float if float in named else named[0] if len(named) == 1 else None
    is_optional = default is None or len(named) < len(kinds)
    if get_origin(kind) is Annotated and inspect.isfunction(get_args(kind)[1]):
        kind, read, *marks = get_args(kind)
        read, is_traced = readers.optional(read) if is_optional else read, COMPILED_IN not in marks
        return Setting(read, default, description, get_origin(kind) or kind, is_traced)
    read = readers.or_none(_reader(kind, default)) if is_optional else _reader(kind, default)
    return Setting(read, default, description, kind, jax.Array in named or None)


def _reader(kind: Any, default: Any) -> Reader:
    """By the annotation where that names one plain type, and else by the default."""
    if get_origin(kind) is Literal:
        return readers.one_of(get_args(kind))
    if isinstance(kind, type) and kind in _READERS:
        return _READERS[kind]
    if get_origin(kind) in (tuple, list, Sequence) or isinstance(default, tuple | list):
        of_default = {type(item) for item in default} if isinstance(default, tuple | list) else ()
        item, *others = {*get_args(kind)} - {...} or of_default or {None}
        return readers.list_of(readers.literal if others else _READERS.get(item, readers.literal))
    return _READERS.get(type(default), readers.literal)
