"""Whole runs with default settings, beside those of another installation, such as a release's.

Each is a process of its own. A rate leaves out the start, and includes all logging and saving.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from tqdm import trange

from experiments.benchmarks.timing import save_rates

# The settings of each, and its seeds and their frames when there are many, and when there is one.
WORK = {
    "CartPole": ({"env": "CartPole-v1", "bonus": "none"}, (8, "1M"), (1, "2M")),
    "the maze with CTS": ({"env": "maze"}, (8, "400k"), (1, "800k")),
    "MiniGrid": ({"env": "MiniGrid-DoorKey-8x8-v0"}, (4, "50k"), (1, "100k")),
    "Atari with CTS": ({"env": "MontezumaRevenge"}, (2, "32k"), (1, "40k")),
}
TINY = "a tiny run"
_TIMED = """
import json, sys, time
import pseudocount_jax as pc
reached, log = {}, []
def note(rows):
    reached.update({row["seed"]: row["frame"] for row in rows})
    log.append((time.perf_counter(), sum(reached.values())))
pc.runs.train(out="run", progress=False, callback=note, **json.loads(sys.argv[1]))
print((log[-1][0] - log[0][0]) / (log[-1][1] - log[0][1]))
"""


def seconds_for_each(python: str, settings: dict | None, cache: str) -> float:
    """Frame, or with no settings, for a tiny run from its start to its end."""
    tiny = ["-m", "pseudocount_jax", "train", "--frames=4k"]
    command = [python, *(["-c", _TIMED, json.dumps(settings)] if settings else tiny)]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
        return float(done.stdout.split()[-1]) if settings else time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--other", help="the Python of the other installation")
    parser.add_argument("--work", nargs="+", choices=[*WORK, TINY], default=[*WORK, TINY])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("experiments/results/cores.csv"))
    options = parser.parse_args()
    pythons = {"ours": sys.executable} | ({"other": options.other} if options.other else {})
    runs = {
        f"{name}, {seeds} seeds": settings | {"seeds": seeds, "frames": frames}
        for name, (settings, *sizes) in WORK.items()
        for seeds, frames in sizes * (name in options.work)
    } | ({TINY: None} if TINY in options.work else {})
    with tempfile.TemporaryDirectory() as cache:
        for python in pythons.values() if TINY in runs else ():
            seconds_for_each(python, None, cache)  # fills the cache
        rounds = [
            {
                f"{name}, {whose}": seconds_for_each(python, settings, cache)
                for name, settings in runs.items()
                for whose, python in pythons.items()
            }
            for _ in trange(options.rounds, desc="rounds")
        ]
    print(save_rates(pd.DataFrame(rounds), options.out).to_string())


if __name__ == "__main__":
    main()
