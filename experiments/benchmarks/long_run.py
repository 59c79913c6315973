"""Whether a run ten times as long keeps its speed and memory, and what its checkpoints cost."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import size
from pseudocount_jax.folder.writer import RunWriter


def measure(settings: dict[str, Any]) -> dict[str, Any]:
    """From the first row of metrics, which leaves out compiling, until `train` returns."""
    first: dict[str, float] = {}
    saves, save = [], RunWriter.save

    def note(rows: list[dict]) -> None:
        if not first:
            first.update(time=time.perf_counter(), frames=sum(row["frame"] for row in rows))

    def timed_save(*arguments: Any) -> None:
        start = time.perf_counter()
        save(*arguments)
        saves.append(time.perf_counter() - start)

    with tempfile.TemporaryDirectory() as out, mock.patch.object(RunWriter, "save", timed_save):
        results = pc.runs.train(out=out, callback=note, progress=False, **settings)
        seconds = time.perf_counter() - first["time"]
        disk = sum(path.stat().st_size for path in Path(out, "checkpoints").rglob("*"))
    return settings | {
        "seconds": round(seconds),
        "per_second": round((results.frames_reached().sum() - first["frames"]) / seconds),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000),  # on Linux
        "saves": len(saves),
        "saving_percent": round(100 * sum(saves) / seconds, 2),
        "checkpoints_mb": round(disk / 1e6, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="MontezumaRevenge")
    parser.add_argument("--agent", default="ppo")
    parser.add_argument("--seeds", type=size, default=1)
    parser.add_argument("--frames", type=size, default="100k", help="of the shorter run")
    settings = vars(parser.parse_args())
    runs = [settings | {"frames": times * settings["frames"]} for times in (1, 10)]
    # A process for each, as peak memory cannot be reset.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        print(pd.DataFrame(pool.map(measure, runs)).to_csv(index=False), end="")


if __name__ == "__main__":
    main()
