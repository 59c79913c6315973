"""A bandit experiment: several algorithms, many seeds, tables and figures."""

import dataclasses
import itertools
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from pseudocount_jax._checks import check_choice
from pseudocount_jax.bandits.simulation import Record, Run, Simulator
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.paths import output_folder
from pseudocount_jax.folder.writer import NewFolder
from pseudocount_jax.potential.curves import record_steps
from pseudocount_jax.potential.quadrature import FEW_ARMS
from pseudocount_jax.report.bandit_figures import best_arm_figure, potential_figure, regret_figure
from pseudocount_jax.runs.bandit.config import MOST_ARMS, BanditConfig
from pseudocount_jax.runs.bandit.own import own_settings
from pseudocount_jax.runs.machine.interrupts import signals_held

# The quadrature's arrays grow as seeds × arms × panels, so seeds run in groups that keep this
# bound. A group has eight even so, as long as it stays within one seed of the most arms.
_GROUP_BOUND = 2048
# Between looks at the progress bar and at Ctrl-C.
_LONGEST_STRETCH = 500


def bandits(
    *, out: str | os.PathLike[str] = "runs/bandits", progress: bool = True, **settings: Any
) -> dict[str, Record]:
    """Runs bandit algorithms, as `pseudocount bandits` does. The default is Leike's experiment.

    Args:
        out: a new folder for the results. After Ctrl-C it holds the algorithms that finished.
        progress: whether to show a progress bar.
        **settings: any flag of `pseudocount bandits`, such as `arms=[0.6, 0.5]` or `steps="1M"`.
            `algorithms` may hold your own `factory(prior, *, ...)`, which returns a `Policy`. Its
            keyword-only arguments are settings too.

    Returns:
        By algorithm, its records as NumPy arrays with leading axes [seeds, records].
    """
    known = [field.name for field in dataclasses.fields(BanditConfig)]
    config = BanditConfig(**{name: settings[name] for name in known if name in settings})
    stored = dataclasses.asdict(config)
    own = own_settings(config.algorithms, settings, stored)
    for name in settings:
        check_choice("setting", name, [*known, *itertools.chain(*own.values())])
    simulators = config.simulators(own)
    folder = NewFolder(
        output_folder(out).absolute(), stored | ({"own_policies": own} if own else {})
    )
    seeds = config.first_seed + np.arange(config.seeds, dtype=np.uint32)
    total = len(simulators) * config.seeds * config.steps
    records = {}
    with (
        folder.taken(),
        tqdm(total=total, unit=" pulls", unit_scale=True, disable=not progress) as bar,
    ):
        for name, simulator in simulators.items():
            bar.set_description(name)
            records[name] = _simulate_seeds(simulator, seeds, config.steps, bar.update)
            if np.isnan(records[name].regret).any():
                raise InputError(
                    f"{name} chose an arm that is not from 0 to {len(config.arms) - 1}. Check what"
                    " its select returns, also once every arm has been pulled."
                )
            table = _summary(records, "regret", "potential")
            naming = _summary(records, "simple_regret", "names_best")
            with signals_held():
                folder.replace_table(layout.BANDITS, table)
                folder.replace_table(layout.BEST_ARM, naming)
        with signals_held():
            folder.replace_figure(layout.POTENTIAL_FIGURE, potential_figure(table))
            folder.replace_figure(layout.REGRET_FIGURE, regret_figure(table))
            folder.replace_figure(layout.BEST_ARM_FIGURE, best_arm_figure(naming))
    return records


def _simulate_seeds(
    simulator: Simulator, seeds: np.ndarray, steps: int, note_pulls: Callable[[int], Any]
) -> Record:
    """What `vmap` of `simulate` gives, in stretches."""

    @jax.jit
    def advance(runs: Run, start: jax.Array, stop: jax.Array) -> Run:
        return jax.vmap(lambda run: jax.lax.fori_loop(start, stop, simulator.step, run))(runs)

    begin = jax.jit(jax.vmap(lambda seed: simulator.start(jax.random.key(seed))))
    measure = jax.jit(jax.vmap(simulator.measure, (None, 0)))

    def run_group(group: np.ndarray, size: int) -> Record:
        # A short group is filled up, so that nothing is compiled twice.
        runs, now, records = begin(np.resize(group, size)), 0, []
        for step in record_steps(steps).tolist():
            while now < step:
                stop = min(step, now + _LONGEST_STRETCH)
                runs = jax.block_until_ready(advance(runs, now, stop))
                note_pulls((stop - now) * len(group))
                now = stop
            records.append(jax.device_get(measure(step, runs)))
        return jax.tree.map(lambda *fields: np.stack(fields, axis=1)[: len(group)], *records)

    arms = simulator.policy.num_arms
    largest = max(_GROUP_BOUND // (arms * min(arms, FEW_ARMS)), min(8, MOST_ARMS // arms))
    groups = np.array_split(seeds, -(-len(seeds) // largest))
    parts = [run_group(group, len(groups[0])) for group in groups]
    return jax.tree.map(lambda *fields: np.concatenate(fields), *parts)


def _summary(records: dict[str, Record], *measures: str) -> pd.DataFrame:
    tables = []
    for name, record in records.items():
        columns = {"algorithm": name, "step": record.step[0]}
        for measure in measures:
            values = np.asarray(getattr(record, measure), np.float64)
            columns |= {
                f"{measure}_mean": values.mean(axis=0),
                f"{measure}_std": values.std(axis=0),
            }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)
