"""Whole workloads on this machine's device, with few seeds and with many."""

import functools
import itertools
from collections.abc import Callable

from experiments.benchmarks import minep_speed, training
from experiments.benchmarks.processes import HELD, measured_apart
from experiments.benchmarks.timing import Workload, save_rates, shared_steps
from experiments.campaign import options_from, parser_for, size
from pseudocount_jax.runs.searching.config import configure_search
from pseudocount_jax.runs.searching.drivers import driver_of
from pseudocount_jax.runs.training.config import configure

_STEPS = 4096


def trained(seeds: int, **settings: str) -> Workload:
    return shared_steps(configure(**settings).build([0])[1], seeds, _STEPS)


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


def main() -> None:
    parser = parser_for("benchmarks", __doc__)
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument("--most-seeds", type=size, default=10_000, help="leave out larger groups")
    parser.add_argument("--rounds", type=size, default=5, help="timed rounds")
    options = options_from(parser)
    cases = {
        f"{kind}, {seeds}": functools.partial(KINDS[kind][0], seeds)
        for kind in options.kinds
        for seeds in KINDS[kind][1]
        if seeds <= options.most_seeds
    }
    seconds, peaks = measured_apart(cases, options.rounds)
    print(save_rates(seconds, options.out / "scaling.csv", peaks).to_string())


if __name__ == "__main__":
    main()
