"""A bandit experiment, as a job. Each algorithm is one trial, with all its seeds."""

import contextlib
import functools
import operator
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from pseudocount_jax._common.cores import compiled_side_by_side, side_by_side, usable_cores
from pseudocount_jax.bandits.simulation import Record, SimulationState, Simulator
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.bandits import BanditWriter, load_record
from pseudocount_jax.folder.paths import output_folder
from pseudocount_jax.folder.positions import Position
from pseudocount_jax.folder.writer import occupied
from pseudocount_jax.potential.curves import record_steps
from pseudocount_jax.potential.quadrature import FEW_ARMS
from pseudocount_jax.report.bandit_figures import best_arm_figure, potential_figure, regret_figure
from pseudocount_jax.runs import lifecycle
from pseudocount_jax.runs.bandit.config import MOST_ARMS, BanditConfig, configure_bandits
from pseudocount_jax.runs.job import Job, Rows, Run, Trial
from pseudocount_jax.runs.machine.hosts import Hosts

# The quadrature's arrays grow as seeds × arms × panels, so seeds run in groups that keep this
# bound. A group has eight even so, as long as it stays within one seed of the most arms.
_GROUP_BOUND = 2048
# Each core takes whole groups, whose size must not depend on the cores, as it affects rounding.
_LARGEST_GROUP = 32
# Between looks at the progress bar and at Ctrl-C.
_LONGEST_STRETCH = 500
# Over all the seeds that the cores hold. So many take a few gigabytes.
_MOST_ARMS_AT_ONCE = 4 * MOST_ARMS


def bandits(
    *, out: str | os.PathLike[str] = "runs/bandits", progress: bool = True, **settings: Any
) -> dict[str, Record]:
    """Runs bandit algorithms, as `pseudocount bandits` does. The default is Leike's experiment.

    Args:
        out: the experiment's folder. If it holds this experiment already, only the algorithms
            that have not finished are run.
        progress: whether to show a progress bar.
        **settings: any flag of `pseudocount bandits`, such as `arms=[0.6, 0.5]` or `steps="1M"`.
            `algorithms` may hold your own `factory(prior, *, ...)`, which returns a `Policy`. Its
            keyword-only arguments are settings too.

    Returns:
        By algorithm, its records as NumPy arrays with leading axes [seeds, records].
    """
    asked, folder = configure_bandits(**settings), output_folder(out).absolute()
    lifecycle.carry_out(Experiment, asked, folder, progress=progress)
    return _records(asked, folder)


class Experiment(Job):
    unit = "pulls"

    def __init__(self, run: Run, hosts: Hosts) -> None:
        super().__init__(hosts)
        if run.stored and run.stored.config["format_version"] < 3:  # which kept no records
            raise occupied(run.folder)
        self._config: BanditConfig = run.config
        self._simulators = list(self._config.simulators().items())

    def trials_of(self, run: Run) -> range:
        return range(len(self._simulators))

    def name_of(self, trials: Sequence[Trial]) -> str:
        return self._simulators[trials[0].seed][0]

    def groups(self, num_trials: int) -> list[range]:
        return [range(at, at + 1) for at in range(num_trials)]

    def writer(self, run: Run, record: Mapping[str, Any]) -> BanditWriter:
        return BanditWriter(run.folder, record)

    def positions(self, run: Run, seeds: Iterable[int]) -> list[Position]:
        frames = self._config.frames
        return [Position(seed=at, frame=frames * bool(load_record(run.folder, at))) for at in seeds]

    def resuming_message(self, run: Run) -> str:
        finished = sum(position.frame > 0 for position in run.positions.values())
        return f"resuming after {finished} of {len(run.positions)} algorithms"

    @contextlib.contextmanager
    def start(self, trials: Sequence[Trial]) -> Iterator[None]:
        (self._trial,), self._pulls, self._record = trials, 0, None
        seeds, (_, simulator) = (
            np.array(self._config.seeds, np.uint32),
            self._simulators[trials[0].seed],
        )
        self._stretches = _simulate_seeds(simulator, seeds, self._config.run.steps)
        yield

    def advance(self) -> None:
        try:
            self._pulls += next(self._stretches)
        except StopIteration as end:
            self._record = end.value

    def record(self) -> dict[Run, Rows]:
        if self._record and np.isnan(self._record.regret).any():
            raise InputError(
                f"{self.name_of([self._trial])} chose an arm that is not from 0 to"
                f" {len(self._config.run.arms) - 1}. Check what its select returns, also once every"
                " arm has been pulled."
            )
        self._trial.position.frame = self._pulls - (self._record is None)
        return {}

    def save(self, trial: Trial) -> None:
        if self._record:
            trial.run.writer.save_record(trial.seed, self._record)
            self._write_tables(trial.run)

    def draw(self, run: Run) -> None:
        if tables := self._write_tables(run):
            run.writer.replace_figure(layout.POTENTIAL_FIGURE, potential_figure(tables[0]))
            run.writer.replace_figure(layout.REGRET_FIGURE, regret_figure(tables[0]))
            run.writer.replace_figure(layout.BEST_ARM_FIGURE, best_arm_figure(tables[1]))

    def _write_tables(self, run: Run) -> list[pd.DataFrame]:
        if not (records := _records(self._config, run.folder, may_lack=True)):
            return []
        tables = [
            _summary(records, "regret", "potential"),
            _summary(records, "simple_regret", "names_best"),
        ]
        for name, table in zip((layout.BANDITS, layout.BEST_ARM), tables, strict=True):
            run.writer.replace_table(name, table)
        return tables


def _records(config: BanditConfig, folder: Any, may_lack: bool = False) -> dict[str, Record]:
    found = {name: load_record(folder, at) for at, name in enumerate(config.run.algorithms)}
    if not (may_lack or all(found.values())):
        raise InputError(
            f"{folder} has lost some records. Delete its {layout.FINISHED} to run them again."
        )
    return {name: record for name, record in found.items() if record}


def _simulate_seeds(
    simulator: Simulator, seeds: np.ndarray, steps: int
) -> Generator[int, None, Record]:
    """What `vmap` of `simulate` gives. It yields the pulls of each stretch."""

    def advance(runs: SimulationState, start: jax.Array, stop: jax.Array) -> SimulationState:
        return jax.vmap(lambda run: jax.lax.fori_loop(start, stop, simulator.step, run))(runs)

    arms, is_cpu = simulator.policy.num_arms, jax.default_backend() == "cpu"
    largest = max(_GROUP_BOUND // (arms * min(arms, FEW_ARMS)), min(8, MOST_ARMS // arms))
    groups = np.array_split(
        seeds, -(-len(seeds) // (min(largest, _LARGEST_GROUP) if is_cpu else largest))
    )
    at_once = (
        min(usable_cores(), max(1, _MOST_ARMS_AT_ONCE // (arms * len(groups[0])))) if is_cpu else 1
    )

    begin = jax.jit(jax.vmap(lambda seed: simulator.start(jax.random.key(seed))))
    like = begin(groups[0])
    lowered = (
        jax.jit(advance).lower(like, 0, 0),
        jax.jit(jax.vmap(simulator.measure, (None, 0))).lower(0, like),
    )
    stretch, measure = compiled_side_by_side(lowered, min(at_once, len(groups)))

    def each(function: Callable, runs: list) -> list:
        return side_by_side([lambda run=run: jax.block_until_ready(function(run)) for run in runs])

    parts = []
    for together in (groups[at : at + at_once] for at in range(0, len(groups), at_once)):
        # A short group is filled up, so that nothing is compiled twice.
        runs, now, records = [begin(np.resize(group, len(groups[0]))) for group in together], 0, []
        for step in record_steps(steps).tolist():
            while now < step:
                stop = min(step, now + _LONGEST_STRETCH)
                runs = each(lambda run, span=(now, stop): stretch(run, *span), runs)
                yield (stop - now) * sum(map(len, together))
                now = stop
            records.append(jax.device_get(each(functools.partial(measure, step), runs)))
        for group, own in zip(together, zip(*records, strict=True), strict=True):
            stacked = jax.tree.map(lambda *rows: np.stack(rows, axis=1), *own)
            parts.append(jax.tree.map(operator.itemgetter(slice(len(group))), stacked))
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
