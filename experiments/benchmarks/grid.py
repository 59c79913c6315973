"""A grid of six settings and two seeds, beside one run of twelve seeds. Both start cold."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from experiments.benchmarks.timing import Workload, seconds_per_item

COMMANDS = {
    "grid": "sweep --games Acrobot-v1 --method counts bonus=simhash --grid beta 0.1 0.3 1"
    " --grid learning_rate 1e-3 3e-3 --seeds 2 --frames 10k",
    "twelve seeds": "train --env Acrobot-v1 --bonus simhash --seeds 12 --frames 10k",
}


def command(text: str) -> Workload:
    def run() -> int:
        with tempfile.TemporaryDirectory() as out:
            subprocess.run(
                [sys.executable, "-m", "pseudocount_jax", *text.split(), "--out", out],
                env=os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"},
                capture_output=True,
                check=True,
            )
        return 1

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("experiments/results/grid_speed.csv"))
    options = parser.parse_args()
    workloads = {name: command(text) for name, text in COMMANDS.items()}
    seconds = seconds_per_item(workloads, options.rounds).round(1)
    seconds.assign(ratio=(seconds["grid"] / seconds["twelve seeds"]).round(2)).to_csv(
        options.out, index_label="round"
    )
    print(options.out.read_text(), end="")


if __name__ == "__main__":
    main()
