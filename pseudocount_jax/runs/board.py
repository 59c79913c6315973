"""Logging to TensorBoard, where each seed is a run."""

import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# Not SummaryWriter: a full disk would kill its thread, and the run would then wait for it for ever.
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto import event_pb2
from tensorboardX.summary import scalar

from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import writing_to

_FLUSH_SECONDS = 10


class Board:
    def __init__(self, folder: Path, reached: Mapping[int, int]) -> None:
        self._folder = folder / layout.TENSORBOARD
        self._writers = {}
        self._flush_at = 0.0
        with writing_to(self._folder):
            for seed, frame in reached.items():
                (own := self._folder / f"seed-{seed}").mkdir(parents=True, exist_ok=True)
                # Its own names count whole seconds, so a quick resume would overwrite a file.
                self._writers[seed] = EventsWriter(str(own / "events"), f".{time.time_ns()}")
                # A start hides what an earlier process logged after the checkpoint.
                self._write(seed, frame + 1, session_log={"status": "START"})

    def log(self, rows: Sequence[Mapping]) -> None:
        with writing_to(self._folder):
            for row in rows:
                for name, value in row.items():
                    if name not in ("seed", "frame") and not math.isnan(value):
                        self._write(row["seed"], row["frame"], summary=scalar(name, value))
            if time.monotonic() >= self._flush_at:
                for writer in self._writers.values():
                    writer.flush()
                self._flush_at = time.monotonic() + _FLUSH_SECONDS

    def close(self) -> None:
        with writing_to(self._folder):
            for writer in self._writers.values():
                writer.close()

    def _write(self, seed: int, frame: int, **content: Any) -> None:
        event = event_pb2.Event(wall_time=time.time(), step=frame, **content)
        self._writers[seed].write_event(event)
