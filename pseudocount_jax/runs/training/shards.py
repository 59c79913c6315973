"""The seeds on one device, or one core of a CPU. Shards share nothing, and each has a thread."""

import dataclasses
import importlib
import operator
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from pseudocount_jax._common.cores import ON_ONE_CORE, cores_shared_by, side_by_side
from pseudocount_jax.agents import Agent
from pseudocount_jax.folder.checkpoints import load_checkpoint
from pseudocount_jax.folder.writer import NewRows
from pseudocount_jax.runs import states as stored
from pseudocount_jax.runs.job import Run, Trial
from pseudocount_jax.runs.training.compiled import (
    Advance,
    Options,
    in_one_program,
    in_two_programs,
    starter,
)
from pseudocount_jax.runs.training.program import Numbered, Program
from pseudocount_jax.runs.training.recorder import Recorder

# Of one seed in one compiled call, whose metrics are all held until it returns.
_MOST_TRANSITIONS = 8192


class Share(NamedTuple):
    device: jax.Device
    trials: list[Trial]


@dataclasses.dataclass(kw_only=True)
class Shard:
    states: Numbered
    trials: list[Trial]
    recorders: list[Recorder]
    compiled: Advance
    frames_per_step: int
    steps_per_call: int
    # Each seed stops at every multiple of these, to be saved.
    stops: list[int]

    @property
    def finished(self) -> bool:
        return all(recorder.finished for recorder in self.recorders)

    def advance(self, until: float) -> list[tuple[Run, NewRows]]:
        """At least once, and then until that time, or until a seed is to be saved."""

        def passed() -> list:
            return [
                (r.finished, *(r.position.frame // s for s in self.stops)) for r in self.recorders
            ]

        before, news = passed(), self._call()
        while time.monotonic() < until and passed() == before:
            news += self._call()
        return news

    def _call(self) -> list[tuple[Run, NewRows]]:
        """Goes on until some seed has a row of metrics to write, or may have reached a stop."""
        active = {index: r for index, r in enumerate(self.recorders) if not r.finished}
        frames = min(stop - r.position.frame % stop for r in active.values() for stop in self.stops)
        steps = min(
            -(-frames // self.frames_per_step),
            self.steps_per_call,
            *(r.steps_to_next_row for r in active.values()),
        )
        self.states, metrics = self.compiled(self.states, steps)
        metrics = jax.device_get(metrics)
        return [
            (
                self.trials[index].run,
                recorder.record(jax.tree.map(operator.itemgetter((index, slice(steps))), metrics)),
            )
            for index, recorder in active.items()
        ]


class ShardMaker:
    """Starts seeds or takes them up from their checkpoints, and compiles their steps."""

    def __init__(self, program: Program) -> None:
        self._program = program
        frames_per_step = program.agent.frames_per_step
        self._steps_per_row = max(1, program.config.run.log_every // frames_per_step)
        most_steps = max(1, _MOST_TRANSITIONS * program.env.frames_per_step // frames_per_step)
        self._steps_per_call = min(self._steps_per_row, most_steps)
        self._any_seed = program.numbered_agent(program.config.seeds[:1], [0])
        self._start_any_seed = starter(self._any_seed)

    def shards_of(self, shares: Sequence[Share]) -> list[Shard]:
        is_by_core = len({share.device for share in shares}) < len(shares)
        options, alike = ON_ONE_CORE if is_by_core else None, dict[tuple, list[Share]]()
        size = max(len(share.trials) for share in shares)
        for device, trials in shares:
            if is_by_core and not self._program.config.has_emulators:
                trials = trials + trials[-1:] * (size - len(trials))  # so that all run one program
            alike.setdefault((device, len(trials)), []).append(Share(device, trials))
        starts, advances = list[Callable[[], Numbered]](), list[Advance]()
        # Tracing stays in this thread, which has the caller's JAX settings.
        with ThreadPoolExecutor() as compiler, cores_shared_by(len(shares)):
            for same in alike.values():
                agents = [self._agent(share.trials) for share in same]
                starts += self._starting(agents, same, compiler)
                advances += self._advancing(agents, same[0], compiler, options)
            # Orbax takes over a second to load, which would else fall on the first save.
            importlib.import_module("pseudocount_jax.folder.arrays")
            states = side_by_side(starts)
        own = [list(dict.fromkeys(share.trials)) for same in alike.values() for share in same]
        return list(map(self._shard, own, states, advances))

    def _agent(self, trials: list[Trial]) -> Agent:
        if not self._program.config.has_emulators:
            return self._any_seed
        # A resumed emulator must not replay the randomness that it started with.
        streams = [trial.position.frame for trial in trials]
        return self._program.numbered_agent([trial.seed for trial in trials], streams)

    def _seeds_and_numbers(self, trials: list[Trial]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        seeds = np.array([trial.seed for trial in trials], np.uint32)
        return seeds, self._program.numbers_of([trial.run.config for trial in trials])

    def _starting(
        self, agents: list[Agent], shares: list[Share], compiler: Executor
    ) -> list[Callable[[], Numbered]]:
        programs: dict[int, Future] = {}  # by agent

        def starting(agent: Agent, share: Share) -> Callable[[], Numbered]:
            device, trials = share
            seeds, numbers = jax.device_put(self._seeds_and_numbers(trials), device)
            if self._program.config.run.init_from or any(t.position.frame for t in trials):
                arrays = map(self._arrays, trials)
                states = stored.stack_states(self._program.shapes, arrays, len(trials), device)
                resumed = jax.device_put(jax.vmap(agent.resume)(Numbered(numbers, states)), device)
                return lambda: resumed
            if id(agent) not in programs:
                start = self._start_any_seed if agent is self._any_seed else starter(agent)
                programs[id(agent)] = compiler.submit(start.lower(seeds, numbers).compile)
            return lambda: jax.block_until_ready(programs[id(agent)].result()(seeds, numbers))

        return list(map(starting, agents, shares))

    def _advancing(
        self, agents: list[Agent], like: Share, compiler: Executor, options: Options
    ) -> list[Advance]:
        device, trials = like

        def stacked(leaf: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
            place = jax.sharding.SingleDeviceSharding(device)
            return jax.ShapeDtypeStruct((len(trials), *leaf.shape), leaf.dtype, sharding=place)

        numbers = dict.fromkeys(self._program.traced, jax.ShapeDtypeStruct((), np.float32))
        shapes = jax.tree.map(stacked, Numbered(numbers, self._program.shapes))
        if self._program.config.has_emulators:
            return in_two_programs(agents, shapes, compiler, options)
        advance = in_one_program(agents[0], shapes, self._steps_per_call, compiler, options)
        return [advance] * len(agents)

    def _arrays(self, trial: Trial) -> dict[str, np.ndarray]:
        position, folder = trial.position, trial.run.folder
        if position.frame and not position.failure:
            _, arrays = load_checkpoint(folder, trial.seed, position.frame, self._program.arrays)
            return arrays
        fresh = self._start_any_seed(*self._seeds_and_numbers([trial])).state
        arrays = stored.arrays_of_seed(fresh, 0)
        if not position.failure and (
            origin := self._program.origin
        ):  # else it only keeps its place
            position.started_from, carried = origin.load(trial.seed)
            arrays |= carried
        return arrays

    def _shard(self, trials: list[Trial], states: Numbered, compiled: Advance) -> Shard:
        program, run = self._program, self._program.config.run
        recorders = [
            Recorder(
                trial.position,
                frames=run.frames,
                frames_per_transition=program.env.frames_per_step,
                steps_per_row=self._steps_per_row,
                can_overflow=program.config.can_overflow,
                scored_envs=program.config.scored_envs,
                has_coverage=trial.run.writer.has_coverage,
            )
            for trial in trials
        ]
        return Shard(
            states=states,
            trials=trials,
            recorders=recorders,
            compiled=compiled,
            frames_per_step=program.agent.frames_per_step,
            steps_per_call=self._steps_per_call,
            stops=[run.frames, run.checkpoint_every or run.frames],
        )
