"""Times several workloads in turn, so that a busy spell slows them all alike."""

import math
import platform
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from tqdm import trange

from pseudocount_jax._common.cores import ON_ONE_CORE, side_by_side, usable_cores
from pseudocount_jax.agents import Agent
from pseudocount_jax.runs.training.compiled import in_one_program, in_two_programs, starter

# Does some work, waits for it, and returns how many items that was.
Workload = Callable[[], float]


def carried(step: Callable[..., tuple[Any, Any]], state: Any, items: int, *args: Any) -> Workload:
    """The workload of `step(state, *args) -> (state, _)`, which is compiled and donates."""

    def run() -> int:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, *args))
        return items

    return run


def agent_steps(agent: Agent, seeds: int, frames: int, *, has_emulators: bool) -> Workload:
    """The compiled calls that `train` makes, for about this many frames of each seed."""
    steps = max(1, frames // agent.frames_per_step)
    states = starter(agent)(np.arange(seeds, dtype=np.uint32))
    with ThreadPoolExecutor() as compiler:
        if has_emulators:
            (advance,) = in_two_programs([agent], states, compiler)
        else:
            advance = in_one_program(agent, states, steps, compiler)
    return carried(advance, states, seeds * steps * agent.frames_per_step, steps)


def shared_steps(agent: Agent, seeds: int, frames: int) -> Workload:
    """The same for an agent with no emulators, whose seeds share a CPU's cores as in `train`."""
    shares = math.gcd(seeds, usable_cores()) if jax.default_backend() == "cpu" else 1
    steps, start = max(1, frames // agent.frames_per_step), starter(agent)
    states = list(map(start, np.arange(seeds, dtype=np.uint32).reshape(shares, -1)))
    with ThreadPoolExecutor() as compiler:
        options = ON_ONE_CORE if shares > 1 else None
        advance = in_one_program(agent, states[0], steps, compiler, options)
    each = [carried(advance, own, steps * agent.frames_per_step, steps) for own in states]
    return lambda: sum(side_by_side(each)) * (seeds // shares)


def seconds_per_item(workloads: Mapping[str, Workload], rounds: int) -> pd.DataFrame:
    """A row for each round and a column for each workload, after one round to compile."""
    rows = []
    for _ in trange(rounds + 1, desc="rounds"):
        rows.append({})
        for name, workload in workloads.items():
            start = time.perf_counter()
            items = workload()
            rows[-1][name] = (time.perf_counter() - start) / items
    return pd.DataFrame(rows[1:])


def save_rates(
    seconds: pd.DataFrame, path: Path, beside: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Writes and returns the quartiles of items a second, with the machine and versions."""
    rates = (1 / seconds.quantile([0.5, 0.75, 0.25])).T.round(2)
    rates.columns = ["per_second", "lower_quartile", "upper_quartile"]
    rates = pd.concat([rates, beside], axis=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    rates.assign(
        device=jax.devices()[0].device_kind,
        machine=platform.machine(),
        cores=usable_cores(),
        python=platform.python_version(),
        jax=version("jax"),
    ).to_csv(path, index_label="workload")
    return rates
