"""Whole workloads on this machine's device, with few seeds and with many.

Each compiles in a process of its own, all at once. They are then timed one at a time.
"""

import contextlib
import functools
import itertools
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier, Lock

import pandas as pd

from experiments.benchmarks import minep_speed, training
from experiments.benchmarks.timing import Workload, agent_steps, save_rates, seconds_per_item
from experiments.campaign import options_from, parser_for, size
from pseudocount_jax.runs.searching.config import configure_search
from pseudocount_jax.runs.searching.drivers import driver_of
from pseudocount_jax.runs.training.config import configure

_STEPS = 4096
HELD = contextlib.ExitStack()  # the emulators of the searches


def trained(seeds: int, **settings: str) -> Workload:
    agent = configure(seeds=seeds, **settings).build(range(seeds))[1]
    return agent_steps(agent, seeds, _STEPS, has_emulators=False)


def searched(seeds: int, env: str) -> Workload:
    driver = driver_of(configure_search(env=env, seeds=seeds))
    HELD.enter_context(driver.holding(range(seeds), [None] * seeds))
    ends, so_far = itertools.count(_STEPS, _STEPS), 0

    def workload() -> int:
        nonlocal so_far
        driver.advance([next(ends)] * seeds)
        before, so_far = so_far, sum(found.steps for found in driver.found())
        return (so_far - before) * driver.env.frames_per_step

    return workload


# From the number of seeds to a workload, with the numbers to try.
KINDS: dict[str, tuple[Callable[[int], Workload], tuple[int, ...]]] = {
    "atari-ppo": (training.whole, (1, 8)),
    "atari-dqn": (functools.partial(training.whole, agent="dqn"), (1,)),
    "atari-search": (functools.partial(searched, env=training.GAME), (1, 4)),
    "maze-ppo": (functools.partial(trained, env="maze"), (1, 64)),
    "mountaincar-ppo": (
        functools.partial(trained, env="MountainCar-v0", bonus="simhash"),
        (1, 32, 1024),
    ),
    "minep": (functools.partial(minep_speed.simulation, 4, 100), (100, 10_000)),
}


def timed(kind: str, seeds: int, rounds: int, all_compiled: Barrier, alone: Lock) -> pd.Series:
    with HELD:
        try:
            workload = KINDS[kind][0](seeds)
            workload()
        finally:
            all_compiled.wait()
        with alone:
            seconds = seconds_per_item({f"{kind}, {seeds}": workload}, rounds).iloc[:, 0]
    print(f"{seconds.name}: {1 / seconds.median():,.0f} a second")
    return seconds


def main() -> None:
    parser = parser_for("benchmarks", __doc__)
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument("--most-seeds", type=size, default=10_000, help="leave out larger groups")
    parser.add_argument("--rounds", type=size, default=5, help="timed rounds")
    options = options_from(parser)
    cases = [(k, n) for k in options.kinds for n in KINDS[k][1] if n <= options.most_seeds]
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # as the processes share the device
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(cases), context) as processes:
        shared = options.rounds, manager.Barrier(len(cases)), manager.Lock()
        futures = [processes.submit(timed, *case, *shared) for case in cases]
        seconds = pd.concat([future.result() for future in futures], axis=1)
    print(save_rates(seconds, options.out / "scaling.csv").to_string())


if __name__ == "__main__":
    main()
