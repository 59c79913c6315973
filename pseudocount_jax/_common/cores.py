"""The CPU cores that this process may use, and work that goes on side by side on them."""

import contextlib
import contextvars
import functools
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pseudocount_jax._common.readers import count

T = TypeVar("T")

# The most cores to use. A sweep's jobs that run at once are each told their share by it.
CORES = "PSEUDOCOUNT_CORES"
# XLA's options for a program that each core runs for itself. This pass would split its loops.
ON_ONE_CORE: dict[str, str | bool] = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
_SHARERS = contextvars.ContextVar("sharers", default=1)


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, min(allowed, count()(CORES, os.environ.get(CORES) or allowed)) // _SHARERS.get())


@contextlib.contextmanager
def cores_shared_by(sharers: int) -> Iterator[None]:
    token = _SHARERS.set(sharers)
    try:
        yield
    finally:
        _SHARERS.reset(token)


def side_by_side(calls: Sequence[Callable[[], T]]) -> list[T]:
    """Each in a thread. A compiled program lets go of the GIL, and many threads can run one."""
    if len(calls) == 1:
        return [calls[0]()]
    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(operator.call, calls))


def compiled_side_by_side(lowered: Iterable[Any], sharers: int) -> list[Any]:
    """Programs that so many threads will run at once."""
    options = ON_ONE_CORE if sharers > 1 else None
    return side_by_side([functools.partial(each.compile, options) for each in lowered])
