"""The one life of every job: examine its folder, take it, work, and finish."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pseudocount_jax._common.messages import say
from pseudocount_jax.errors import DivergedError, InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.locks import claim, has_locks, is_live
from pseudocount_jax.folder.positions import Position
from pseudocount_jax.folder.reader import SeedResults, finished_frames
from pseudocount_jax.folder.settings import CODE
from pseudocount_jax.folder.writer import clear_write_errors, make_folder
from pseudocount_jax.runs import resuming
from pseudocount_jax.runs.config import Config
from pseudocount_jax.runs.job import Job, Run, Trial
from pseudocount_jax.runs.loop import Callback, Loop
from pseudocount_jax.runs.machine.hosts import Hosts, split_evenly
from pseudocount_jax.runs.machine.interrupts import signals_held
from pseudocount_jax.runs.machine.platforms import cached_compilations


def carry_out(
    make_job: Callable[[Run, Hosts], Job],
    asked: Config,
    folder: Path,
    *,
    progress: bool,
    callback: Callback | None = None,
    spans_hosts: bool = False,
) -> Run:
    """Starts the job in `folder`, or resumes it, unless it has finished."""
    with stoppable_hosts(spans_hosts) as hosts:
        if len(set(hosts.gather(repr((asked.deciding(), asked.code))))) > 1:
            raise InputError(
                "The hosts were given different settings or code. Run one command on all."
            )
        if not (run := examined(folder, asked, hosts)).is_finished:
            with hosts.together():
                job = make_job(run, hosts)
                groups = job.groups(len(_own_trials(job, run)))
            with held(run, job):
                work(job, [run], groups, progress=progress, callback=callback)
    return run


@contextlib.contextmanager
def stoppable_hosts(spans_hosts: bool) -> Iterator[Hosts]:
    with signals_held() as signals, cached_compilations():
        try:
            yield Hosts(signals, is_alone=not spans_hosts)
        except InterruptedError as error:
            if signals:  # which end the process before the error is seen
                with contextlib.suppress(OSError):  # the terminal may have closed
                    say(error, file=sys.stderr)
            raise


def inspected(folder: Path, asked: Config) -> Run:
    """Reads the folder's settings, which nothing reads again, and refuses those of another job."""
    stored = resuming.stored_in(folder, asked.kind)
    config = resuming.as_started(stored, asked)
    if stored:
        resuming.check_same_settings(stored, config)
    else:
        config.check_new()
    code, is_finished = (
        resuming.checked_code(stored, config),
        finished_frames(folder) == config.frames,
    )
    return Run(folder=folder, config=config, stored=stored, code=code, is_finished=is_finished)


def examined(folder: Path, asked: Config, hosts: Hosts) -> Run:
    """`inspected` on every host, with what the user should know."""
    with hosts.together():
        run = inspected(folder, asked)
    if message := resuming.kept_message(asked, run.config):
        hosts.say(message)
    run.is_finished = all(hosts.gather(run.is_finished))
    if run.is_finished:
        hosts.say(f"The run in {folder} has already finished.")
        with hosts.together():
            if hosts.leads:
                amend_finished(run)
    return run


def amend_finished(run: Run) -> None:
    """It takes a new label, and the present code, so that it pools with what that code makes."""
    assert run.stored
    ours, theirs = run.config.settings(), run.stored.settings
    changes = {CODE: run.code} if run.stored.code | run.code != run.stored.code else {}
    if ours.get("label") != theirs.get("label"):
        changes["label"] = ours["label"]
        say(f"Its label is now {ours['label']!r}.")
    if changes:
        with claim(run.folder):
            run.stored = run.stored.amended(changes)
    for name in {"log_every", "tensorboard", "checkpoint_every"} - run.config.from_preset:
        if ours.get(name) != theirs.get(name):
            say(f"`{name}` has no effect on frames that are already done.")


@contextlib.contextmanager
def held(run: Run, job: Job) -> Iterator[None]:
    """Locks the folder, and takes it back to where each of its trials goes on from."""
    folder, hosts = run.folder, job.hosts
    with contextlib.ExitStack() as locks:
        with hosts.together(), clear_write_errors(folder):
            if hosts.leads:
                make_folder(folder)
            if hosts.count > 1 and folder.is_dir() and not has_locks(folder):
                raise InputError(
                    f"The file system of {folder} has no file locks, which several hosts need."
                    " Choose another `out`, or give each host a run of its own with `first_seed`."
                )
            if hosts.leads:
                locks.enter_context(claim(folder))
                resuming.check_untouched(folder, run.stored)
        with hosts.together():
            run.writer = job.writer(
                run, run.config.record() | ({CODE: run.code} if run.code else {})
            )
            own = list(map(dataclasses.asdict, job.positions(run, _own_trials(job, run))))
        run.positions = {at["seed"]: Position(**at) for part in hosts.gather(own) for at in part}
        with hosts.together(), clear_write_errors(folder):
            if hosts.leads:
                run.writer.start_from(run.positions)
        if run.stored:
            hosts.say(job.resuming_message(run))
        run.stored = run.writer.stored
        with hosts.together():
            if not hosts.leads:
                if not is_live(folder):
                    raise InputError(
                        f"Host 0 is not running in {folder}. Give an `out` that all hosts share."
                    )
                locks.enter_context(claim(folder, hosts.index))
        yield


def work(
    job: Job,
    runs: Sequence[Run],
    groups: list[range],
    *,
    progress: bool = False,
    callback: Callback | None = None,
) -> None:
    """Takes runs that are `held` to their end. If asked to stop, it saves and raises."""
    hosts, trials = job.hosts, [Trial(run, seed) for run in runs for seed in _own_trials(job, run)]
    try:
        with hosts.together():
            Loop(job, trials, progress and hosts.leads, callback).run(groups)
    except InterruptedError:
        for run in runs if hosts.leads else ():
            with clear_write_errors(run.folder):
                job.draw(run)
        raise
    with hosts.together():
        for run in runs if hosts.leads else ():
            with clear_write_errors(run.folder):
                job.draw(run)
                run.writer.finish()


def _own_trials(job: Job, run: Run) -> range:
    return split_evenly(job.trials_of(run), job.hosts.count)[job.hosts.index]


def tell_of_fullness(overflow: float, memory_full: float, more: str = "") -> None:
    if overflow:
        say(
            f"CTS ran out of nodes for up to {100 * overflow:.2g}% of pixels, which then had a"
            f" shorter context. `cts_nodes=0` is exact, and has no such overflow.{more}",
            file=sys.stderr,
        )
    if memory_full:
        say(
            "The bonus's memory filled, and it then forgot its oldest steps. `bonus_memory` sets"
            f" its size.{more}",
            file=sys.stderr,
        )


def check_none_failed(results: SeedResults) -> None:
    if results.failures:
        first, *others = results.failures.values()
        error = DivergedError(
            f"{len(results.failures)} of {len(results.seeds)} seeds failed. {first}"
            + f" {results.folder / layout.FAILED} has the other causes." * bool(others)
            + " The results up to each failure are kept, and any other seeds have finished."
        )
        error.results = results
        raise error
