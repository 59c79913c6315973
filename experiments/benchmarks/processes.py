"""Workloads in processes of their own, which compile all at once and are timed one at a time."""

import contextlib
import multiprocessing
import os
import resource
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier, Lock
from typing import Any

import jax
import pandas as pd

from experiments.benchmarks.timing import Workload, seconds_per_item

HELD = contextlib.ExitStack()  # what a workload needs until it has been timed, such as emulators
_SPAWN = multiprocessing.get_context("spawn")


def in_a_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, _SPAWN) as process:
        return process.submit(function, *arguments).result()


def measured_apart(
    cases: Mapping[str, Callable[[], Workload]], rounds: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The seconds for an item in each round, and each case's peak memory."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # as the processes share the device
    with _SPAWN.Manager() as manager, ProcessPoolExecutor(len(cases), _SPAWN) as processes:
        shared = rounds, manager.Barrier(len(cases)), manager.Lock()
        futures = [processes.submit(_measured, *case, *shared) for case in cases.items()]
        seconds, peaks = zip(*(future.result() for future in futures), strict=True)
    return pd.concat(seconds, axis=1), pd.DataFrame({"peak_mb": peaks}, list(cases))


def _measured(
    name: str, make: Callable[[], Workload], rounds: int, all_compiled: Barrier, alone: Lock
) -> tuple[pd.DataFrame, float]:
    with HELD:
        try:
            (workload := make())()
        finally:
            all_compiled.wait()
        with alone:
            seconds = seconds_per_item({name: workload}, rounds)
    print(f"{name}: {1 / seconds[name].median():,.0f} a second")
    if stats := jax.devices()[0].memory_stats():
        return seconds, stats["peak_bytes_in_use"] / 1e6
    # A CPU keeps no such count, so this is the whole process's, with Python and the compiler.
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
