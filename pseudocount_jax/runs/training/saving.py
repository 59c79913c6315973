"""When a group's seeds are saved."""

import contextlib
import time
from collections.abc import Callable, Iterator

from pseudocount_jax.runs.states import arrays_of_seed
from pseudocount_jax.runs.training.recorder import Recorder
from pseudocount_jax.runs.training.run import clear_write_errors
from pseudocount_jax.runs.training.shards import Shard

DEFAULT_SECONDS = 300
# The next save waits at least this many times as long as the last took, so saves cost under 2%.
_REST = 50


class Clock:
    """When to save, if no number of frames was given."""

    def __init__(self) -> None:
        self._due_at = time.monotonic() + DEFAULT_SECONDS

    @contextlib.contextmanager
    def saving_if_due(self) -> Iterator[bool]:
        is_due = (start := time.monotonic()) >= self._due_at
        yield is_due
        if is_due:
            end = time.monotonic()
            self._due_at = end + max(DEFAULT_SECONDS, _REST * (end - start))


class Saver:
    """Saves a seed as it finishes, and before that every `every` frames, or else by the clock."""

    def __init__(self, shards: list[Shard], every: int | None) -> None:
        self._shards, self._every = shards, every
        self._saved = {
            recorder: recorder.position.frame for shard in shards for recorder in shard.recorders
        }
        self._clock = Clock()

    def save_due(self) -> None:
        if every := self._every:
            self._save(lambda r: r.finished or r.position.frame // every > self._saved[r] // every)
        else:
            with self._clock.saving_if_due() as is_time:
                self._save(lambda recorder: is_time or recorder.finished)

    def save_all(self) -> None:
        self._save(lambda _: True)

    def _save(self, is_due: Callable[[Recorder], bool]) -> None:
        for shard in self._shards:
            for index, recorder in enumerate(shard.recorders):
                if recorder.position.failure:  # its state is spoilt
                    continue
                # A finished seed's state runs on beside the others, but its position stays.
                if recorder.position.frame > self._saved[recorder] and is_due(recorder):
                    writer = shard.runs[index].writer
                    with clear_write_errors(writer):
                        writer.save(recorder.position, arrays_of_seed(shard.states.state, index))
                    self._saved[recorder] = recorder.position.frame
