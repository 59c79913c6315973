"""Finds a user's factory from `module:factory`, and names one that was passed as it is."""

import contextlib
import functools
import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pseudocount_jax._common.checks import unknown_name
from pseudocount_jax.envs.names import names_code
from pseudocount_jax.errors import USERS_CODE_NOTE, InputError, is_from_users_code
from pseudocount_jax.parts.fingerprint import fingerprint, hidden_arguments

_NAME = r"[^\W\d]\w*(\.[^\W\d]\w*)*"


class FactoryName(str):
    """What a run folder calls a factory. It carries the factory, so that nothing is imported."""

    factory: Callable[..., Any]
    code: str  # its fingerprint

    def __reduce__(self) -> tuple:
        # Another process imports what it can for itself, and so records the code that it runs.
        return (str, (str(self),)) if self._is_importable() else (_named, self._parts())

    def __deepcopy__(self, memo: dict) -> "FactoryName":
        return self

    def _parts(self) -> tuple:
        return str(self), self.factory, self.code

    def _is_importable(self) -> bool:
        module, _, path = self.partition(":")
        found = functools.reduce(
            lambda owner, name: getattr(owner, name, None), path.split("."), sys.modules.get(module)
        )
        return module != "__main__" and found is self.factory

    def check_takes(self, *arguments: str) -> None:
        signature = inspect.signature(self.factory)
        settings = (n for n, p in signature.parameters.items() if p.kind is p.KEYWORD_ONLY)
        try:
            signature.bind(*arguments, **dict.fromkeys(settings))
        except TypeError as error:
            raise InputError(
                f"{self} cannot be called with {' and '.join(arguments)} alone ({error}). Write it"
                f" as def factory({', '.join(arguments)}, *, setting=default, ...)."
            ) from None


def names_factory(value: Any) -> bool:
    return callable(value) or names_code(value)


def factory_named(kind: str, value: Any) -> FactoryName:
    """From a factory, or from the text `module:factory`, which this imports."""
    if isinstance(value, FactoryName):
        return value
    if isinstance(value, str):
        return _imported(kind, value)
    plain = value.func if isinstance(value, functools.partial) else value
    if not hasattr(plain, "__qualname__"):
        raise not_a_factory(kind, value)
    name = f"{plain.__module__ or '__main__'}:{plain.__qualname__}"
    # Two lambdas, or two closures of one function, would else pass for one method.
    hidden = hidden_arguments(value)
    return _named(f"{name}#{hidden}" if hidden else name, value, fingerprint(value))


def not_a_factory(kind: str, value: Any) -> InputError:
    argument = {"env": "num_envs", "algorithms": "prior", "agent": "env, bonus"}.get(kind, "env")
    return InputError(
        f"{kind} (`{kind}`) takes a name, or a function that makes one, and not a"
        f" {type(value).__name__}. Pass def factory({argument}, *, ...) itself, without calling it."
    )


@contextlib.contextmanager
def users_code(name: str) -> Iterator[None]:
    """Marks an error as raised in the user's code, so that the command shows its traceback."""
    try:
        yield
    except Exception as error:
        if not is_from_users_code(error):
            error.add_note(f"{USERS_CODE_NOTE} {name}.")
        raise


def _named(name: str, factory: Callable[..., Any], code: str) -> FactoryName:
    named = FactoryName(name)
    named.factory, named.code = factory, code
    return named


def _imported(kind: str, text: str) -> FactoryName:
    module, _, path = (piece.strip() for piece in text.rpartition(":"))
    # As a shell completes it: ./labs/mylab.py
    module = re.sub(r"[/\\]", ".", re.sub(r"^\.[/\\]|\.py$", "", module))
    path = path.removesuffix("()")
    if not (re.fullmatch(_NAME, module) and re.fullmatch(_NAME, path)):
        raise InputError(
            f"`{kind}` {text!r} cannot be imported. Write module:factory, such as"
            " mylab:factory for a function at the top of mylab.py, in the current folder or on"
            " PYTHONPATH. From Python, pass the factory itself."
        )
    name = f"{module}:{path}"
    found: Any = _import(module, name)
    for attribute in path.split("."):
        if not hasattr(found, attribute):
            raise _missing(name, found, attribute)
        found = getattr(found, attribute)
    if not callable(found):
        raise InputError(f"{name} is no function. {not_a_factory(kind, found)}")
    return _named(name, found, fingerprint(found))


def _import(module: str, name: str) -> Any:
    if "" not in sys.path and os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())  # as `python -m` does
    importlib.invalidate_caches()
    try:
        with users_code(name):
            return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):  # one that the user's module imports
            raise
    here = [path.stem for path in Path.cwd().glob("*.py")]
    hint = unknown_name("module", module, here) if here else f"There is no module {module!r}."
    raise InputError(
        f"Cannot import {name}. {hint} Run this in the folder that holds it, or add that folder"
        " to PYTHONPATH."
    )


def _missing(name: str, owner: Any, attribute: str) -> InputError:
    if name.startswith("__main__:"):
        return InputError(
            f"{name} was defined in a notebook or script, and cannot be imported. From Python,"
            " pass the factory itself, as in pc.runs.load_seed(folder, bonus=factory)."
        )
    own = [
        each
        for each, value in vars(owner).items()
        if callable(value) and getattr(value, "__module__", None) == name.partition(":")[0]
    ]
    hint = unknown_name("factory", attribute, own) if own else f"It defines no {attribute!r}."
    return InputError(f"Cannot find {name} in {getattr(owner, '__file__', owner)}. {hint}")
