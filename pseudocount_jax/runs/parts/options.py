"""A part's settings, from a dataclass's fields or a factory's keyword-only arguments."""

import ast
import contextlib
import dataclasses
import functools
import inspect
import math
import numbers
import re
import sys
import types
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import numpy as np

from pseudocount_jax import _settings
from pseudocount_jax._checks import unknown_name
from pseudocount_jax._settings import Reader, Settings, refusal, setting_fields
from pseudocount_jax.errors import InputError

REQUIRED = inspect.Parameter.empty


class Option(NamedTuple):
    """One setting. Our factories give theirs as `Annotated[float, Option(read, help)]`."""

    read: Reader
    help: str
    default: Any = REQUIRED
    sets_shape: bool = False  # if not, a real number is traced


def options_of_class(cls: type[Settings]) -> dict[str, Option]:
    defaults = {field.name: field.default for field in dataclasses.fields(cls)}
    return {
        field.name: Option(**field.metadata, default=defaults[field.name])
        for field in setting_fields(cls)
    }


def options_of_factory(title: str, factory: Callable[..., Any]) -> dict[str, Option]:
    """An argument that no flag could give, such as a function, keeps its default."""
    options = {}
    plain = factory.func if isinstance(factory, functools.partial) else factory
    for name, parameter in inspect.signature(factory).parameters.items():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            continue
        hint, default = _hint(parameter, plain), parameter.default
        if isinstance(default, np.generic):
            default = default.item()
        if get_origin(hint) is Annotated and isinstance(get_args(hint)[-1], Option):
            options[name] = get_args(hint)[-1]._replace(default=default)
        elif default is REQUIRED or is_plain(default):
            options[name] = Option(_reader(hint, default), _help(plain, name), default)
    if odd := [name for name in options if name != name.strip("_")]:
        raise InputError(f"The setting {odd[0]} of {title} has no flag. Drop its outer '_'.")
    return options


def is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _hint(parameter: inspect.Parameter, factory: Any) -> Any:
    """One by one, as another argument's annotation may name what only a type checker imports."""
    hint = parameter.annotation
    if isinstance(hint, str):
        with contextlib.suppress(Exception):
            return eval(hint, vars(sys.modules[factory.__module__]))
    return hint


def _help(factory: Any, name: str) -> str:
    line = re.search(rf"^\s*{name}(?: \(.*?\))?: +(.+)", inspect.getdoc(factory) or "", re.M)
    return line[1].rstrip(".") if line else ""


def _reader(hint: Any, default: Any) -> Reader:
    """By the annotation where that names one plain type, and else by the default."""
    kinds = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    named = [kind for kind in kinds if kind is not types.NoneType]
    kind = float if float in named else named[0] if len(named) == 1 else None
    if get_origin(kind) is Literal:
        read = _one_of(get_args(kind))
    elif isinstance(kind, type) and kind in _READERS:
        read = _READERS[kind]
    elif get_origin(kind) in (tuple, list, Sequence) or isinstance(default, tuple | list):
        of_default = {type(item) for item in default} if isinstance(default, tuple | list) else ()
        item, *others = {*get_args(kind)} - {...} or of_default or {None}
        read = _list_of(_literal if others else _READERS.get(item, _literal))
    else:
        read = _READERS.get(type(default), _literal)
    return _or_none(read) if default is None or len(named) < len(kinds) else read


def _integer(name: str, value: Any) -> int:
    text = str(value).strip()
    size = text.removeprefix("-") if isinstance(value, str) or text[:1] == "-" else value
    try:
        return _settings.count(0, 2**63)(name, size) * (-1 if text[:1] == "-" else 1)
    except InputError as error:
        if "whole number" not in str(error):
            raise
        raise InputError(
            f"{refusal(name, 'a whole number', value)} If it may be a fraction, write its default"
            " with a point, as in 1.0."
        ) from None


def _real(name: str, value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if not isinstance(value, bool) and not math.isnan(amount := float(value)):
            return amount
    raise refusal(name, "a number", value)


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str | numbers.Real) and not hasattr(value, "__fspath__"):
        raise refusal(name, "text", value)
    return str(value)


def _literal(name: str, value: Any) -> Any:
    """For a setting of unknown type: what Python would make of it, or else the text itself."""
    if isinstance(value, str):
        words = {"true": True, "false": False, "none": None}
        with contextlib.suppress(ValueError, SyntaxError):
            word = value.strip().lower()
            value = words[word] if word in words else ast.literal_eval(value.strip())
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if not is_plain(value):
        raise refusal(name, "a number, text, true or false, or a list of those", value)
    return [_literal(name, item) for item in value] if isinstance(value, tuple | list) else value


def _list_of(read: Reader) -> Reader:
    def read_list(name: str, value: Any) -> list:
        if isinstance(value, str):
            value = re.findall(r"[^\s,()\[\]]+", value)
        is_several = isinstance(value, tuple | list | np.ndarray)
        return [read(name, item) for item in (value if is_several else [value])]

    return read_list


def _one_of(values: tuple) -> Reader:
    def read(name: str, value: Any) -> Any:
        by_text = {str(each): each for each in values}
        if (text := str(value).strip()) not in by_text:
            raise unknown_name(name.replace("_", " "), value, by_text)
        return by_text[text]

    return read


def _or_none(read: Reader) -> Reader:
    return lambda name, value: None if str(value).strip().lower() == "none" else read(name, value)


_READERS: dict[Any, Reader] = {bool: _settings.switch, int: _integer, float: _real, str: _text}
