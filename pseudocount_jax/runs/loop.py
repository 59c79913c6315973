"""The loop of every job, on one host: advance, record, save, log and draw."""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from tqdm.auto import tqdm

from pseudocount_jax._common.messages import worded
from pseudocount_jax.folder.writer import clear_write_errors
from pseudocount_jax.runs.job import Job, Rows, Run, Trial
from pseudocount_jax.runs.progress import Progress
from pseudocount_jax.runs.saving import Saver

Callback = Callable[[Rows], object]

# The figures are first drawn after these seconds, and then after so many times as long as it took.
_FIRST_DRAWING, _DRAWING_REST = 3, 100


class Loop:
    def __init__(
        self, job: Job, trials: Sequence[Trial], progress: bool, callback: Callback | None
    ) -> None:
        self._job, self._trials, self._callback = job, trials, callback
        self._bar = Progress(trials, job.unit, visible=progress)
        self._draw_at = 0.0

    def run(self, groups: list[range]) -> None:
        """Raises InterruptedError, after saving, if it is asked to stop."""
        with contextlib.closing(self._bar):
            for trials in (self._trials[group.start : group.stop] for group in groups):
                if not all(trial.is_done for trial in trials):
                    self._stop_if_asked(lambda: None)
                    self._bar.compiling(self._job.name_of(trials))
                    with self._job.start(trials), self._loggers(trials) as loggers:
                        self._run_group(trials, loggers)

    def _run_group(self, trials: Sequence[Trial], loggers: dict[Run, list[Callback]]) -> None:
        job, saver, to_draw = self._job, Saver(self._job, trials), itertools.cycle(loggers)
        self._bar.working()
        self._draw_at = self._draw_at or time.monotonic() + _FIRST_DRAWING
        while active := [trial for trial in trials if not trial.is_done]:
            self._stop_if_asked(saver.save_all)
            job.advance()
            with clear_write_errors(active[0].run.folder):
                rows = job.record()
                for trial in active:
                    _mark_if_failed(trial)
            saver.save_due()
            try:
                self._bar.show(active, [row for own in rows.values() for row in own])
                for run, own in rows.items():
                    for log in loggers[run]:
                        log(own)
                self._draw_if_due(to_draw)
            except Exception:  # a logger's fault should cost no work
                saver.save_all()
                raise

    @contextlib.contextmanager
    def _loggers(self, trials: Sequence[Trial]) -> Iterator[dict[Run, list[Callback]]]:
        loggers = {trial.run: [self._callback] if self._callback else [] for trial in trials}
        with contextlib.ExitStack() as boards:
            for run in (run for run in loggers if run.config.settings().get("tensorboard")):
                from pseudocount_jax.runs.board import Board  # slow to import

                board = Board(
                    run.folder, {t.seed: t.position.frame for t in trials if t.run is run}
                )
                loggers[run].insert(0, boards.enter_context(contextlib.closing(board)).log)
            yield loggers

    def _stop_if_asked(self, save: Callable[[], None]) -> None:
        if reason := self._job.hosts.reason_to_stop():
            save()
            raise InterruptedError(f"Stopped by {reason}, and saved. The same command resumes.")

    def _draw_if_due(self, runs: Iterator[Run]) -> None:
        if self._job.hosts.leads and (start := time.monotonic()) >= self._draw_at:
            with clear_write_errors((run := next(runs)).folder):
                self._job.draw(run)
            self._draw_at = start + _DRAWING_REST * (time.monotonic() - start)


def _mark_if_failed(trial: Trial) -> None:
    if failure := trial.position.failure:
        trial.run.writer.mark_failed(trial.position)
        with contextlib.suppress(OSError):  # a closed terminal should cost no work
            tqdm.write(worded(f"{failure} Any other seeds go on."), file=sys.stderr)
