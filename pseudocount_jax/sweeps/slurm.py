"""A sweep's jobs on a SLURM cluster."""

import getpass
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from pseudocount_jax.errors import InputError
from pseudocount_jax.sweeps.job import Runs, SubmittedJob, packed
from pseudocount_jax.sweeps.launch import WARNING_SECONDS, Launch

_LONGEST_ARRAY = 1000  # SLURM's default limit
_MOST_REQUEUES = 1000


def check_available() -> None:
    if not shutil.which("sbatch"):
        raise InputError("There is no sbatch here. Run this on the cluster, or without `slurm`.")


def submit(
    planned: list[Runs],
    jobs_folder: Path,
    launch: Launch,
    *,
    on_start: Callable[[Runs, Any], None],
) -> None:
    memory_gb = launch.job_memory_gb or 16
    executor = submitit.SlurmExecutor(jobs_folder, max_num_timeout=_MOST_REQUEUES)
    executor.update_parameters(
        job_name="pseudocount",
        partition=launch.partition,
        account=launch.account,
        gpus_per_node=launch.gpus,
        ntasks_per_node=1,
        cpus_per_task=launch.cpus or 4,
        mem=f"{round(1024 * memory_gb)}M",
        time=launch.time or 12 * 60,
        array_parallelism=launch.parallel or 256,
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        additional_parameters={"requeue": True},
        # Since SLURM 22.05, srun does not inherit the job's cores.
        srun_args=[f"--cpus-per-task={launch.cpus or 4}"],
    )

    for start in range(0, len(planned), _LONGEST_ARRAY):
        array = planned[start : start + _LONGEST_ARRAY]
        try:
            jobs = executor.submit_array([SubmittedJob(packed(runs), {}) for runs in array])
        except FailedJobError as error:
            raise InputError(f"SLURM refused the jobs. {str(error).strip()}") from None
        for runs, job in zip(array, jobs, strict=True):
            on_start(runs, job)


def queued_jobs() -> set[str]:
    """Those that wait or run. submitit asks sacct, which not every cluster has."""
    if not shutil.which("squeue"):  # the folder was copied off the cluster
        return set()
    command = ["squeue", "--noheader", "--array", "--format=%i", f"--user={getpass.getuser()}"]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        raise OSError(f"Cannot tell which jobs are queued: {answer.stderr.strip()}")
    return set(answer.stdout.split())
