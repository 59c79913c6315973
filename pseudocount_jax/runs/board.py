"""Logging to TensorBoard, where each seed is a run."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboardX import SummaryWriter

from pseudocount_jax.folder import layout


class Board:
    def __init__(self, folder: Path, reached: Mapping[int, int]) -> None:
        # Purging hides what an earlier process logged after the checkpoint.
        self._writers = {
            seed: SummaryWriter(
                str(folder / layout.TENSORBOARD / f"seed-{seed}"),
                purge_step=frame + 1,
                flush_secs=10,
            )
            for seed, frame in reached.items()
        }

    def log(self, rows: Sequence[Mapping]) -> None:
        for row in rows:
            for name, value in row.items():
                if name not in ("seed", "frame") and not math.isnan(value):
                    self._writers[row["seed"]].add_scalar(name, value, row["frame"])

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
