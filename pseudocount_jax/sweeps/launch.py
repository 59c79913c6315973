"""The settings that say where a sweep's jobs run."""

import dataclasses
import math
import re
from typing import Annotated, Any

from pseudocount_jax._common.readers import (
    Count,
    Positive,
    Text,
    count,
)
from pseudocount_jax._common.settings import Settings
from pseudocount_jax.errors import InputError

# How long before its time limit a job is told to save and requeue.
WARNING_SECONDS = 120
# Of one job, which holds a lock open for each.
MOST_RUNS = 256
_LEAST_MINUTES = 5
_MINUTES_IN = {"": 1, "m": 1, "min": 1, "h": 60, "d": 1440}
_SLURM_ONLY = ("partition", "account", "cpus", "job_memory_gb", "time")


def _read_minutes(name: str, value: Any) -> int:
    text, minutes = "".join(str(value).lower().split()), 0.0
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text):
        days, hours, whole, seconds = map(int, clock.groups("0"))
        minutes = 1440 * days + 60 * hours + whole + seconds / 60
    elif amount := re.fullmatch(r"(\d+\.?\d*)(m|min|h|d|)", text):
        minutes = float(amount[1]) * _MINUTES_IN[amount[2]]
    if minutes < _LEAST_MINUTES:
        raise InputError(
            f"`{name}` must be at least {_LEAST_MINUTES} minutes, written like 90m,"
            f" 12h, 2d or 1-12:00:00, not {value!r}."
        )
    return math.ceil(minutes)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Launch(Settings):
    """Where a sweep's jobs run.

    Attributes:
        seeds_per_job: the most seeds in a job (all).
        runs_per_job: the most points of a grid in a job (all, or 1 on SLURM).
        parallel: jobs at once (1, or 256 on SLURM).
        gpus: GPUs of each job (all, or none on SLURM).
        slurm: submit the jobs to SLURM, and return at once.
        partition: SLURM's partition.
        account: SLURM's account.
        cpus: cores of each SLURM job (4).
        job_memory_gb: memory of each SLURM job (16).
        time: of each SLURM job, which then requeues itself (12h).
    """

    seeds_per_job: Count | None = None
    runs_per_job: Annotated[int, count(1, MOST_RUNS)] | None = None
    parallel: Count | None = None
    gpus: Count | None = None
    slurm: bool = False
    partition: Text | None = None
    account: Text | None = None
    cpus: Count | None = None
    job_memory_gb: Positive | None = None
    time: Annotated[int, _read_minutes] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _SLURM_ONLY:
            if getattr(self, name) is not None and not self.slurm:
                raise InputError(f"`{name}` is for SLURM. Add `slurm=True`, or drop it.")
