"""The training loop of one host."""

import contextlib
import dataclasses
import itertools
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
from tqdm.auto import tqdm

from pseudocount_jax.folder.writer import Entries
from pseudocount_jax.runs.machine.hosts import Hosts
from pseudocount_jax.runs.training.placement import Group
from pseudocount_jax.runs.training.program import Program
from pseudocount_jax.runs.training.progress import Progress
from pseudocount_jax.runs.training.run import Run, Trial, clear_write_errors
from pseudocount_jax.runs.training.saving import Saver
from pseudocount_jax.runs.training.shards import ShardMaker, side_by_side

Rows = list[dict[str, Any]]
Callback = Callable[[Rows], object]

# The figures are drawn again after this many times as long as the last drawing took.
_DRAWING_REST = 100


@dataclasses.dataclass(kw_only=True)
class Loop:
    """Trains the seeds of one or more runs that share a program."""

    program: Program
    hosts: Hosts
    callback: Callback | None
    draw_at: float = 0

    def train(self, trials: Sequence[Trial], groups: list[Group], progress: bool) -> None:
        """`groups` index `trials`. Raises InterruptedError, after saving, if asked to stop."""
        frames = self.program.config.run.frames
        maker = ShardMaker(self.program)
        bar = Progress(_reached(trials), frames=frames, visible=progress and self.hosts.leads)
        with contextlib.closing(bar):
            for group in groups:
                # A finished seed keeps its place on its device, as on a GPU that affects rounding.
                if unfinished := {
                    device: [trials[index] for index in indices]
                    for device, indices in group.items()
                    if not all(trials[index].position.is_done(frames) for index in indices)
                }:
                    self._stop_if_asked(lambda: None)
                    self._train_group(unfinished, maker, bar)

    def _train_group(
        self, group: dict[jax.Device, list[Trial]], maker: ShardMaker, bar: Progress
    ) -> None:
        trials = [trial for own in group.values() for trial in own]
        bar.compiling([trial.seed for trial in trials])
        shards = maker.shards_of(group)
        saver = Saver(shards, self.program.config.run.checkpoint_every)
        bar.training()
        with self._loggers(trials) as loggers:
            to_draw = itertools.cycle(loggers)
            while active := [shard.advance for shard in shards if not shard.finished]:
                self._stop_if_asked(saver.save_all)
                rows = _write(pair for of_shard in side_by_side(active) for pair in of_shard)
                saver.save_due()
                try:
                    for run, own in rows.items():
                        for log in (bar.show, *loggers[run]):
                            log(own)
                    if rows:
                        self._draw_if_due(to_draw)
                except Exception:  # a logger's fault should cost no training
                    saver.save_all()
                    raise

    @contextlib.contextmanager
    def _loggers(self, trials: list[Trial]) -> Iterator[dict[Run, list[Callback]]]:
        loggers = {trial.run: [self.callback] if self.callback else [] for trial in trials}
        with contextlib.ExitStack() as boards:
            for run in loggers if self.program.config.run.tensorboard else ():
                from pseudocount_jax.runs.training.board import Board  # slow to import

                board = Board(run.writer.folder, _reached(t for t in trials if t.run is run))
                loggers[run].insert(0, boards.enter_context(contextlib.closing(board)).log)
            yield loggers

    def _stop_if_asked(self, save: Callable[[], None]) -> None:
        if reason := self.hosts.reason_to_stop():
            save()
            raise InterruptedError(f"Stopped by {reason}, and saved. The same command resumes.")

    def _draw_if_due(self, runs: Iterator[Run]) -> None:
        if self.hosts.leads and (start := time.monotonic()) >= self.draw_at:
            next(runs).draw_figures()
            self.draw_at = start + _DRAWING_REST * (time.monotonic() - start)


def _write(news: Iterable[tuple[Run, Entries]]) -> dict[Run, Rows]:
    """Adds to each run's folder, and returns the new rows of metrics of those that have any."""
    by_run: dict[Run, list[Entries]] = {}
    for run, entries in news:
        by_run.setdefault(run, []).append(entries)
    for run, own in by_run.items():
        with clear_write_errors(run.writer):
            run.writer.append(own)
            for position in (run.positions[entries.seed] for entries in own):
                if position.failure:
                    run.writer.mark_failed(position)
                    with contextlib.suppress(OSError):  # a closed terminal should cost no training
                        tqdm.write(f"{position.failure} Any other seeds go on.", file=sys.stderr)
    rows = {
        run: [dict(each.metrics) for each in own if each.metrics] for run, own in by_run.items()
    }
    return {run: own for run, own in rows.items() if own}


def _reached(trials: Iterable[Trial]) -> dict[int, int]:
    return {trial.seed: trial.position.frame for trial in trials}
