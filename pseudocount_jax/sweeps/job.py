"""Which runs share a job, and what runs in that job's own process."""

import dataclasses
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import submitit

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.positions import frames_by_seed
from pseudocount_jax.folder.sweep import clear_ending, write_ending
from pseudocount_jax.parts.envs import env_part
from pseudocount_jax.runs.config import MOST_SEEDS
from pseudocount_jax.runs.machine.hosts import split_evenly
from pseudocount_jax.runs.machine.platforms import keep_cpu_backend
from pseudocount_jax.runs.training.job import train_together
from pseudocount_jax.sweeps.launch import MOST_RUNS, Launch

# Settings by folder.
Runs = Mapping[Path, Mapping[str, Any]]

# Emulators stay in memory until their process ends.
_MOST_EMULATED_SEEDS = 64


def into_jobs(programs: Iterable[Runs], launch: Launch) -> list[Runs]:
    """Runs of one program share a job, so that it is compiled once."""
    alike = [runs for program in programs for runs in _by_progress(program) if runs]
    spare_slots = math.ceil((launch.parallel or 1) / max(len(alike), 1))
    jobs: list[Runs] = []
    for runs in alike:
        settings = list(runs.values())
        is_emulated = env_part(settings[0]["env"], settings[0]["legacy"]).has_emulators
        seeds = launch.seeds_per_job or (_MOST_EMULATED_SEEDS if is_emulated else MOST_SEEDS)
        most = launch.runs_per_job or (1 if launch.slurm else MOST_RUNS)
        most = max(1, min(most, seeds // max(each["seeds"] for each in settings)))
        parts = max(math.ceil(len(runs) / most), 1 if launch.runs_per_job else spare_slots)
        items = list(runs.items())
        jobs += [
            dict(items[at.start : at.stop]) for at in split_evenly(range(len(runs)), parts) if at
        ]
    return jobs


def _by_progress(runs: Runs) -> Iterator[Runs]:
    """A seed that has finished still takes its turn, so new runs do not join those under way."""
    for has_started in (True, False):
        yield {f: own for f, own in runs.items() if bool(frames_by_seed(f)) == has_started}


def packed(runs: Runs) -> bytes:
    """A notebook's factories go by value. They are unpacked once the job has its environment."""
    try:
        return cloudpickle.dumps(dict(runs))
    except Exception as error:
        raise InputError(
            f"A factory cannot be sent to the sweep's jobs ({error}). Move it to a module, and"
            " import it from there."
        ) from None


def _wait_if_preempted() -> None:
    """SLURM requeues a job that it ends itself, and may not one that leaves in its grace time."""
    if (job := submitit.JobEnvironment()).cluster == "slurm" and shutil.which("scontrol"):
        about = subprocess.run(["scontrol", "show", "job", job.job_id], capture_output=True).stdout
        if re.search(rb"\bPreemptTime=\d", about):
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.pause()


@dataclasses.dataclass(frozen=True)
class SubmittedJob(submitit.helpers.Checkpointable):
    """Being Checkpointable, it is requeued at a time limit. The run folders have all its state."""

    runs: bytes  # from `packed`
    # Variables to set, or to unset where None, before JAX starts.
    environment: dict[str, str | None]
    # Where the sweep found the user's modules.
    path: list[str] = dataclasses.field(
        default_factory=lambda: list(map(os.path.abspath, sys.path))
    )

    def __call__(self) -> None:
        for name, value in self.environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        sys.path[:] = dict.fromkeys([*self.path, *sys.path])
        keep_cpu_backend()
        log = Path(submitit.JobEnvironment().paths.stdout)
        clear_ending(log)  # from before it was requeued
        refused: dict[Path, str] = {}

        def on_refusal(folder: Path, error: Exception) -> None:
            print(error, file=sys.stderr)
            refused[folder] = str(error)

        try:
            train_together(cloudpickle.loads(self.runs), on_refusal)
        except (InterruptedError, SystemExit):
            write_ending(log, "stopped", "", refused)
            _wait_if_preempted()
            raise SystemExit(1) from None
        except Exception as error:
            write_ending(log, "failed", str(error) or repr(error), refused)
            raise
        write_ending(
            log, "waiting", "", refused
        )  # as it will be, if the sweep is given more frames
