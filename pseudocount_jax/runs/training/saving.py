"""When a group's seeds are saved."""

import time
from collections.abc import Callable

from pseudocount_jax.runs.states import arrays_of_seed
from pseudocount_jax.runs.training.recorder import Recorder
from pseudocount_jax.runs.training.run import clear_write_errors
from pseudocount_jax.runs.training.shards import Shard

DEFAULT_SECONDS = 300
# The next save waits at least this many times as long as the last took, so saves cost under 2%.
_REST = 50


class Saver:
    """Saves a seed as it finishes, and before that every `every` frames, or else by the clock."""

    def __init__(self, shards: list[Shard], every: int | None) -> None:
        self._shards, self._every = shards, every
        self._saved = {
            recorder: recorder.position.frame for shard in shards for recorder in shard.recorders
        }
        self._due_at = time.monotonic() + DEFAULT_SECONDS

    def save_due(self) -> None:
        if every := self._every:
            self._save(lambda r: r.finished or r.position.frame // every > self._saved[r] // every)
        elif (start := time.monotonic()) >= self._due_at:
            self.save_all()
            end = time.monotonic()
            self._due_at = end + max(DEFAULT_SECONDS, _REST * (end - start))
        else:
            self._save(lambda recorder: recorder.finished)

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
