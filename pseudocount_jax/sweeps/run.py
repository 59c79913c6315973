"""Starts whatever of a sweep is unfinished."""

import dataclasses
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.locks import claim, has_locks
from pseudocount_jax.folder.paths import output_folder
from pseudocount_jax.folder.reader import finished_frames
from pseudocount_jax.folder.sweep import Listing, new_jobs_folder, read_listings, write_listings
from pseudocount_jax.folder.writer import is_vacant, make_folder, occupied
from pseudocount_jax.report import compare
from pseudocount_jax.report.folders import report_folder
from pseudocount_jax.runs.machine.platforms import on_the_cpu
from pseudocount_jax.sweeps import local, slurm
from pseudocount_jax.sweeps.job import Runs, into_jobs
from pseudocount_jax.sweeps.launch import Launch
from pseudocount_jax.sweeps.plan import plan_runs
from pseudocount_jax.sweeps.status import RunStatus, statuses, tally

_ROOM_FOR_RUNS = 320  # bytes of <game>/<method>/seeds-<first>-<last>
_LAUNCH = [field.name for field in dataclasses.fields(Launch)]


def run(
    *,
    out: str | os.PathLike[str] = "runs/sweep",
    games: Sequence[str | Callable[..., Any]] | None = None,
    methods: Mapping[str, Mapping[str, Any]] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    report: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> list[RunStatus]:
    """Trains each method on each game at each point of the grid, as `pseudocount sweep` does.

    Only what is unfinished is started. Locally it waits for the jobs, and on SLURM it does not.
    A run that fails raises nothing, so look at the states returned.

    Args:
        out: the sweep's folder.
        games: environments, as `env` takes them.
        methods: by name, each one's own settings, which override the shared ones.
        grid: by setting, the values to try. A method without that setting runs once. Points that
            differ only in real numbers, such as β, train together as one program.
        report: a folder for `pc.report.compare`'s figures and tables, once every run is done.
        progress: whether to show a progress bar.
        **settings: what all runs share, as for `pc.runs.train`, and where the jobs run: the
            other flags of `pseudocount sweep`, such as `parallel=2` or `slurm=True`.

    Raises:
        InputError: before any job starts.
    """
    launch = Launch(**{name: settings.pop(name) for name in _LAUNCH if name in settings})
    out = _checked_folder(out, launch)
    if report is not None and launch.slurm:
        raise InputError("A sweep on SLURM does not wait for its jobs. Leave out `report`.")
    report = None if report is None else report_folder(report)
    with on_the_cpu():
        programs = plan_runs(out, methods or {}, _axes(games, grid), settings, launch.seeds_per_job)
    runs = {folder: own for program in programs for folder, own in program.items()}
    if launch.slurm:
        slurm.check_available()
    slots = [] if launch.slurm else local.slot_environments(launch)

    make_folder(out)
    with claim(out):
        listings = _listings(out, runs)
        write_listings(out, every := list(listings.values()))

        def on_start(started: Runs, job: Any) -> None:
            for folder in started:
                make_folder(folder)  # which fixes the seeds of a job that is still queued
                listing = listings[folder]
                listing.log = job.paths.stdout.relative_to(out).as_posix()
                listing.slurm_job = job.job_id if launch.slurm else None
                listing.process = None if launch.slurm else int(job.job_id)
            write_listings(out, every)

        # SLURM's jobs look after themselves. A local one from before is waited for, if locks tell.
        can_wait = not launch.slurm and has_locks(out)
        unfinished = {
            each.folder
            for each in statuses(out, every)
            if finished_frames(each.folder) != runs[each.folder]["frames"]
            and not (
                each.state in ("running", "queued")
                and (not can_wait or listings[each.folder].slurm_job)
            )
        }
        left = ({f: own for f, own in each.items() if f in unfinished} for each in programs)
        jobs = into_jobs(left, launch)
        if jobs and launch.slurm:
            slurm.submit(jobs, new_jobs_folder(out), launch, on_start=on_start)
        elif jobs:
            local.run_locally(
                jobs,
                new_jobs_folder(out),
                local.with_shares(slots, len(jobs)),
                on_start=on_start,
                describe=lambda: tally(statuses(out, every)),
                progress=progress,
            )
    ended = statuses(out, every)
    if report and all(each.state == "done" for each in ended):
        compare(out, out=report)
    return ended


def _checked_folder(out: Any, launch: Launch) -> Path:
    out = output_folder(out, room=_ROOM_FOR_RUNS).absolute()
    # submitit and SLURM would fill these in, and neither can be told not to.
    pattern = r"%\d*[%AaJjNnstux]|[\\\n]" if launch.slurm else r"%[Aajt]"
    if special := re.search(pattern, str(out)):
        raise InputError(f"Jobs cannot log under a path with {special[0]!r}. Choose another `out`.")
    if not is_vacant(out) and not (out / layout.SWEEP).exists():
        raise occupied(out)
    return out


def _axes(games: Any, grid: Any) -> dict[str, Any]:
    if not isinstance(grid := grid or {}, Mapping):
        raise InputError("grid must give values by setting, like [grid] beta = [0.01, 0.05].")
    if games is None:
        return dict(grid)
    if "env" in grid:
        raise InputError("games and a grid over env say the same thing. Keep one of them.")
    return {"env": [games] if isinstance(games, str) or callable(games) else games, **grid}


def _listings(out: Path, runs: Mapping[Path, Mapping[str, Any]]) -> dict[Path, Listing]:
    """With their earlier jobs, so that none that is queued is submitted again."""
    earlier = {each.folder: each for each in read_listings(out)} if not is_vacant(out) else {}
    listings = {}
    for folder, settings in runs.items():
        name = folder.relative_to(out).as_posix()
        new = {
            "game": str(settings["env"]),
            "label": settings["label"],
            "frames": settings["frames"],
        }
        listings[folder] = dataclasses.replace(
            earlier.get(name, Listing(folder=name, **new)), **new
        )
    return listings
