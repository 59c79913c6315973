"""Training, as a job."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pseudocount_jax._common.cores import side_by_side
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import Results, layout
from pseudocount_jax.folder.paths import folder_name, output_folder
from pseudocount_jax.folder.reader import results_in, unchecked_results
from pseudocount_jax.folder.settings import FROM_ROUTE, MONITOR
from pseudocount_jax.folder.writer import NewRows, RunWriter
from pseudocount_jax.report.curves import curves_figure
from pseudocount_jax.report.known_world import GAME, known_world
from pseudocount_jax.runs import lifecycle
from pseudocount_jax.runs.job import Job, Rows, Run, Trial
from pseudocount_jax.runs.loop import Callback
from pseudocount_jax.runs.machine.hosts import Hosts, split_evenly
from pseudocount_jax.runs.machine.platforms import devices_message
from pseudocount_jax.runs.states import arrays_of_seed
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.placement import place_seeds
from pseudocount_jax.runs.training.program import Program, share_programs
from pseudocount_jax.runs.training.shards import ShardMaker, Share

_LONGEST_SECONDS = 1.0  # between two writings of rows


def train(
    *,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    callback: Callback | None = None,
    **settings: Any,
) -> Results:
    """Trains several seeds of an agent, as `pseudocount train` does, and returns the results.

    If `out` holds this run already, it is resumed, or extended to more frames. After
    `jax.distributed.initialize`, call this on every host, with one folder that all can reach.

    Args:
        out: the run's folder. The default is runs/<env>-<agent>-<bonus>.
        progress: whether to show a progress bar.
        callback: receives each batch of new rows of metrics.csv, as a list of dicts, with the
            seed's `score` added. Each host's callback receives its own seeds.
        **settings: any flag of `pseudocount train`, such as `env="Freeway"`, `seeds=3`,
            `frames="2M"` or `num_envs=8`. `env`, `agent`, `bonus`, `monitor` and `network` also
            take a factory of your own, whose keyword-only arguments are then settings too.

    Raises:
        InputError: before anything is changed.
        DivergedError: if a seed's reward, bonus or loss stops being finite. It is raised once
            the other seeds have finished, and its `results` are the run's.
        OSError: if the folder cannot be written. Earlier checkpoints are kept.
    """
    asked = configure(**settings)
    if not (callback is None or callable(callback)):
        raise InputError(f"`callback` must be a function of a list of rows, not {callback!r}.")
    default = f"runs/{folder_name(f'{asked.run.env}-{asked.run.agent}-{asked.run.bonus}')}"
    default += "-from-route" * (FROM_ROUTE in asked.values) + "-tuned" * bool(asked.run.init_from)
    folder = output_folder(default if out is None else out).absolute()

    def make_job(run: Run, hosts: Hosts) -> Job:
        program = Program(run.config)
        if not run.stored and (message := program.checked_start()):
            hosts.say(message)
        return Training(program, hosts)

    run = lifecycle.carry_out(
        make_job, asked, folder, progress=progress, callback=callback, spans_hosts=True
    )
    lifecycle.check_none_failed(results := _results(run))
    return results


def train_together(
    settings: Mapping[Path, Mapping[str, Any]], on_refusal: Callable[[Path, Exception], None]
) -> None:
    """Trains several runs on one host, in as few programs as their settings allow.

    A run whose folder cannot be taken goes to `on_refusal`, and stops no other.
    """

    @contextlib.contextmanager
    def apart(folder: Path) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            on_refusal(folder, error)

    with lifecycle.stoppable_hosts(spans_hosts=False) as hosts:
        left = {}
        for folder, asked in {f: configure(**own) for f, own in settings.items()}.items():
            with apart(folder):
                if not (run := lifecycle.examined(folder, asked, hosts)).is_finished:
                    left[run] = run.config
        for program, sharing in share_programs(left):
            job, runs = Training(program, hosts), []
            with contextlib.ExitStack() as folders:
                for run in sharing:
                    with apart(run.folder):
                        folders.enter_context(lifecycle.held(run, job))
                        runs.append(run)
                lifecycle.work(job, runs, job.groups(sum(run.config.run.seeds for run in runs)))
            for run in runs:
                _results(run)


class Training(Job):
    """The seeds of one or more runs that share a program."""

    def __init__(self, program: Program, hosts: Hosts) -> None:
        super().__init__(hosts)
        self._program, self._maker, self.arrays = program, ShardMaker(program), program.arrays

    def groups(self, num_trials: int) -> list[range]:
        self._devices, groups = place_seeds(num_trials, self._program)
        backend = self._program.config.values.get("cts_backend")
        self.hosts.say(devices_message(self._devices or jax.local_devices(), backend))
        return groups

    def writer(self, run: Run, record: Mapping[str, Any]) -> RunWriter:
        return RunWriter(
            run.folder,
            record,
            diagnostics=[
                *self._program.loss_names,
                *[MONITOR] * bool(run.config.run.monitor),
                *["overflow"] * run.config.can_overflow,
                *(layout.BONUS_PREFIX + name for name in self._program.scalar_names),
            ],
            measures=self._program.measure_names,
            has_coverage=self._program.has_coverage,
            has_rooms=self._program.env.num_rooms > 0,
            is_shared=self.hosts.count > 1,
        )

    @contextlib.contextmanager
    def start(self, trials: Sequence[Trial]) -> Iterator[None]:
        parts = split_evenly(range(len(trials)), len(self._devices))
        shares = map(Share, self._devices, ([trials[at] for at in part] for part in parts))
        # A finished seed keeps its place in its share, as on a GPU that affects rounding.
        unfinished = [share for share in shares if not all(t.is_done for t in share.trials)]
        self._shards, self._began = self._maker.shards_of(unfinished), 0.0
        yield
        del self._shards

    def advance(self) -> None:
        """Cores wait for each other and for the writing, so that happens ever less often."""
        now = time.monotonic()
        until = now + min(_LONGEST_SECONDS, (now - (self._began or now)) / 10)
        active = (shard for shard in self._shards if not shard.finished)
        self._news = side_by_side([functools.partial(shard.advance, until) for shard in active])
        self._began = self._began or time.monotonic()  # after the wait for the compiler

    def record(self) -> dict[Run, Rows]:
        by_run: dict[Run, list[NewRows]] = {}
        for run, new in (pair for of_shard in self._news for pair in of_shard):
            by_run.setdefault(run, []).append(new)
        for run, news in by_run.items():
            run.writer.append(news)
        rows = {run: [dict(n.metrics) for n in news if n.metrics] for run, news in by_run.items()}
        return {run: own for run, own in rows.items() if own}

    def save(self, trial: Trial) -> None:
        shard = next(shard for shard in self._shards if trial in shard.trials)
        arrays = arrays_of_seed(shard.states.state, shard.trials.index(trial))
        trial.run.writer.save(trial.position, arrays)

    def draw(self, run: Run) -> None:
        results = unchecked_results(run.writer.stored)
        run.writer.replace_figure(layout.CURVES, curves_figure(results))
        if run.config.run.env == GAME:
            run.writer.replace_figure(
                layout.KNOWN_WORLD, known_world({run.config.run.agent: results})
            )


def _results(run: Run) -> Results:
    assert run.stored
    results = results_in(run.stored)
    worst = {name: np.nan_to_num(values).max(initial=0) for name, values in results.metrics.items()}
    memory_full = any(worst[name] for name in worst if name.endswith("memory_full"))
    if not jax.process_index():
        lifecycle.tell_of_fullness(
            worst.get("overflow", 0), memory_full, " metrics.csv shows when."
        )
    return results
