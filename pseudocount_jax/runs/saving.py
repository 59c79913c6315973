"""When a group's trials are saved."""

import time
from collections.abc import Callable, Sequence

from pseudocount_jax.folder.writer import clear_write_errors
from pseudocount_jax.runs.job import Job, Trial
from pseudocount_jax.runs.machine.memory import return_freed_memory

DEFAULT_SECONDS = 300
# The next save waits at least this many times as long as the last took, so saves cost under 2%.
_REST = 50


class Saver:
    """Saves a trial as it finishes, and before that by `checkpoint_every` or else by the clock."""

    def __init__(self, job: Job, trials: Sequence[Trial]) -> None:
        self._job, self._saved = job, {trial: trial.position.frame for trial in trials}
        self._every = trials[0].run.config.settings().get("checkpoint_every")
        self._due_at = time.monotonic() + DEFAULT_SECONDS

    def save_due(self) -> None:
        if every := self._every:
            self._save(lambda t: t.is_done or t.position.frame // every > self._saved[t] // every)
        elif (start := time.monotonic()) < self._due_at:
            self._save(lambda trial: trial.is_done)
        else:
            self.save_all()
            end = time.monotonic()
            self._due_at = end + max(DEFAULT_SECONDS, _REST * (end - start))

    def save_all(self) -> None:
        self._save(lambda _: True)

    def _save(self, is_due: Callable[[Trial], bool]) -> None:
        # A failed seed's state is spoilt. A finished one's runs on, but its position stays.
        due = [
            trial
            for trial, saved in self._saved.items()
            if not trial.position.failure and trial.position.frame > saved and is_due(trial)
        ]
        for trial in due:
            with clear_write_errors(trial.run.folder):
                self._job.save(trial)
            self._saved[trial] = trial.position.frame
        if due:
            return_freed_memory()
