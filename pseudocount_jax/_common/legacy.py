"""Builds a run's parts as folders of formats 1 and 2 had them, so that those open and resume.

A part asks `is_legacy()` as it is made. That also reaches the parts inside a user's factory.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

LEGACY = "legacy"  # the setting
_IS_LEGACY = contextvars.ContextVar("is_legacy", default=False)


def is_legacy() -> bool:
    return _IS_LEGACY.get()


def legacy_defaults(**defaults: Any) -> Callable[[F], F]:
    """For a constructor whose keyword-only arguments had these."""

    def decorate(constructor: Any) -> Any:
        @functools.wraps(constructor)
        def construct(*args: Any, **options: Any) -> Any:
            return constructor(*args, **defaults | options if is_legacy() else options)

        return construct

    return decorate


@contextlib.contextmanager
def legacy_parts(is_on: bool = True) -> Iterator[None]:
    token = _IS_LEGACY.set(is_on)
    try:
        yield
    finally:
        _IS_LEGACY.reset(token)
