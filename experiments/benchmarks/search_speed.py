"""Frames a second of an Atari search on one core and on two, and of ale-py alone."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

from experiments.benchmarks import processes, scaling
from experiments.benchmarks.timing import Workload, save_rates, seconds_per_item
from experiments.benchmarks.training import GAME
from experiments.campaign import options_from, parser_for, size
from pseudocount_jax.envs.games import rom_of
from pseudocount_jax.search.console import FRAME_SKIP, Console

_FRAMES, _HELD_FOR = 8000, 20


def emulator_alone(*, is_read: bool) -> Workload:
    """With `is_read`, it also gives the two screens and the state that a search needs of a step."""
    console, random = Console(rom_of(GAME)), np.random.default_rng(0)

    def workload() -> int:
        for action in random.choice(console.actions, _FRAMES // _HELD_FOR).tolist():
            for _ in range(_HELD_FOR // FRAME_SKIP):
                if is_read:
                    console.step(action)
                    console.save()
                else:
                    for _ in range(FRAME_SKIP):
                        console.ale.act(action)
            if console.ale.lives() < 2:
                console.restore(console.start)
        return _FRAMES

    return workload


def timed(cores: int, rounds: int) -> pd.DataFrame:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    with processes.HELD:
        workloads = {"search": scaling.searched(1, GAME), "ale-py": emulator_alone(is_read=False)}
        workloads["ale-py with screens and states"] = emulator_alone(is_read=True)
        return seconds_per_item(workloads, rounds).add_suffix(f", {cores} cores")


def main() -> None:
    parser = parser_for("benchmarks", __doc__)
    parser.add_argument("--rounds", type=size, default=7, help="timed rounds")
    options = options_from(parser)
    # A process for each, as XLA counts its cores once.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as one:
        seconds = pd.concat(one.map(timed, (1, 2), [options.rounds] * 2), axis=1)
    print(save_rates(seconds, options.out / "search_speed.csv").to_string())


if __name__ == "__main__":
    main()
