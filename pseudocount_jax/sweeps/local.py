"""A sweep's jobs as processes on this machine."""

import contextlib
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import submitit
from tqdm.auto import tqdm

from pseudocount_jax._common.cores import CORES, usable_cores
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.locks import is_live
from pseudocount_jax.folder.reader import finished_frames
from pseudocount_jax.folder.sweep import write_ending
from pseudocount_jax.runs.machine import memory
from pseudocount_jax.runs.machine.interrupts import signals_held
from pseudocount_jax.sweeps.job import Runs, SubmittedJob, packed
from pseudocount_jax.sweeps.launch import Launch

_NO_LIMIT_MINUTES = 10**7
_POLL_SECONDS = 0.2
_DESCRIBE_SECONDS = 10
_GPUS, _GPU_SHARE = "CUDA_VISIBLE_DEVICES", "XLA_PYTHON_CLIENT_MEM_FRACTION"


def slot_environments(launch: Launch) -> list[dict[str, str | None]]:
    """One for each job that runs at once. Left to itself, submitit would hide every GPU."""
    slots, visible = launch.parallel or 1, os.environ.get(_GPUS)
    if not launch.gpus:
        return [{_GPUS: visible}] * slots
    needed = slots * launch.gpus
    gpus = list(map(str, range(needed))) if visible is None else visible.replace(",", " ").split()
    if len(gpus) < needed:
        raise InputError(f"{_GPUS} is {visible!r}, and `parallel` × `gpus` needs {needed} GPUs.")
    return [{_GPUS: ",".join(gpus[at : at + launch.gpus])} for at in range(0, needed, launch.gpus)]


def with_shares(slots: list[dict[str, str | None]], jobs: int) -> list[dict[str, str | None]]:
    """Jobs that run at once each get their share of the cores and the memory, a GPU's too."""
    if len(slots := slots[:jobs]) == 1:
        return slots
    shares = {memory.SHARE: str(int(memory.available_bytes() / len(slots)))}
    shares[CORES] = str(max(1, usable_cores() // len(slots)))
    if slots[0][_GPUS] == slots[1][_GPUS]:
        shares["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        shares[_GPU_SHARE] = f"{float(os.environ.get(_GPU_SHARE, 0.75)) / len(slots):.4f}"
    return [slot | shares for slot in slots]


def run_locally(
    planned: list[Runs],
    jobs_folder: Path,
    slots: list[dict[str, str | None]],
    *,
    on_start: Callable[[Runs, Any], None],
    describe: Callable[[], str],
    progress: bool,
) -> None:
    """Returns when every run has had one job. If it is asked to stop, the jobs save first."""
    executor = submitit.LocalExecutor(jobs_folder)
    executor.update_parameters(timeout_min=_NO_LIMIT_MINUTES, stderr_to_stdout=True)
    waiting, jobs, sizes = list(planned), dict[int, Any](), dict[int, int]()
    describe_at = 0.0
    total = sum(map(len, planned))
    bar = tqdm(total=total, unit=" runs", disable=not progress, dynamic_ncols=True)
    with signals_held() as signals, bar:
        try:
            while (waiting or jobs) and not signals:
                jobs = {slot: job for slot, job in jobs.items() if not job.done()}
                if idle := [slot for slot in range(len(slots)) if slot not in jobs]:
                    # The jobs of a sweep that was killed may still be running, and take up slots.
                    free = [runs for runs in waiting if not any(map(is_live, runs))]
                    for slot, runs in zip(idle[len(waiting) - len(free) :], free, strict=False):
                        waiting.remove(runs)
                        if any(finished_frames(f) != own["frames"] for f, own in runs.items()):
                            jobs[slot] = _submit(executor, SubmittedJob(packed(runs), slots[slot]))
                            sizes[slot] = len(runs)
                            on_start(runs, jobs[slot])
                left = sum(map(len, waiting)) + sum(sizes[slot] for slot in jobs)
                # Even an update of 0 redraws the bar, which would flood a log file.
                if ended := total - left - bar.n:
                    bar.update(ended)
                if progress and time.monotonic() >= describe_at:
                    bar.set_postfix_str(describe())
                    describe_at = time.monotonic() + _DESCRIBE_SECONDS
                time.sleep(_POLL_SECONDS)
        finally:
            _stop([job for job in jobs.values() if not job.done()])


def _submit(executor: Any, job: SubmittedJob) -> Any:
    # The job inherits the mask. Were Ctrl-C or a hang-up to reach it, it would die unsaved.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
    try:
        return executor.submit(job)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _stop(jobs: list[Any]) -> None:
    # Asked again and again, as a job that is just starting does not listen.
    while running := [job for job in jobs if not job.done()]:
        for job in running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(job.job_id), signal.SIGTERM)
        time.sleep(_POLL_SECONDS)
    for job in jobs:
        write_ending(job.paths.stdout, "stopped", "")
