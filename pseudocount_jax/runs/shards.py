"""The seeds on one device. Devices share nothing, so each runs a program of its own."""

import dataclasses
import importlib
import operator
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import jax
import numpy as np

from pseudocount_jax._pytree import PyTree
from pseudocount_jax.agents import Agent
from pseudocount_jax.envs import Environment
from pseudocount_jax.folder.checkpoints import load_checkpoint
from pseudocount_jax.folder.positions import Position
from pseudocount_jax.folder.writer import Entries
from pseudocount_jax.runs import states as stored
from pseudocount_jax.runs.compiled import Advance, in_one_program, in_two_programs, starter
from pseudocount_jax.runs.config import RunConfig
from pseudocount_jax.runs.placement import Group
from pseudocount_jax.runs.recorder import Recorder

T = TypeVar("T")

# Of one seed in one compiled call, whose metrics are all held until it returns.
_MOST_TRANSITIONS = 8192


class Program(NamedTuple):
    env: Environment
    agent: Agent
    steps_per_row: int
    steps_per_call: int
    start: jax.stages.Wrapped


@dataclasses.dataclass(kw_only=True)
class Shard:
    states: PyTree
    recorders: list[Recorder]
    compiled: Advance
    frames_per_step: int
    steps_per_call: int
    # Each seed stops at every multiple of these, to be saved.
    stops: list[int]

    @property
    def finished(self) -> bool:
        return all(recorder.finished for recorder in self.recorders)

    def advance(self) -> list[Entries]:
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
            recorder.record(jax.tree.map(operator.itemgetter((index, slice(steps))), metrics))
            for index, recorder in active.items()
        ]


def side_by_side(calls: list[Callable[[], T]]) -> list[T]:
    """XLA blocks its caller through a loop or an emulator's step, so each device has a thread."""
    if len(calls) == 1:
        return [calls[0]()]
    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(operator.call, calls))


class ShardMaker:
    """Starts seeds or takes them up from their checkpoints, and compiles their steps."""

    def __init__(self, config: RunConfig, folder: Path, positions: Mapping[int, Position]) -> None:
        self._config, self._folder, self._positions = config, folder, positions
        self._any_seed = self._build(config.seeds[:1])
        self._shapes = stored.state_shapes(self._any_seed.agent)

    def shards_of(self, group: Group) -> list[Shard]:
        programs = [self._program(seeds) for seeds in group.values()]
        # Tracing stays in this thread, which has the caller's JAX settings.
        with ThreadPoolExecutor() as compiler:
            plans = [
                (self._starting(*place, compiler), self._advancing(*place, compiler))
                for place in zip(programs, group, group.values(), strict=True)
            ]
            # Orbax takes over a second to load, which would else fall on the first save.
            importlib.import_module("pseudocount_jax.folder.arrays")
            starts, advances = zip(*plans, strict=True)
            states = side_by_side(list(starts))
        return list(map(self._shard, programs, group.values(), states, advances))

    def _program(self, seeds: range) -> Program:
        return self._build(seeds) if self._config.has_emulators else self._any_seed

    def _build(self, seeds: range) -> Program:
        # A resumed emulator must not replay the randomness that it started with.
        env, agent = self._config.build(seeds, [self._positions[seed].frame for seed in seeds])
        steps_per_row = max(1, self._config.run.log_every // agent.frames_per_step)
        most_steps = max(1, _MOST_TRANSITIONS * env.frames_per_step // agent.frames_per_step)
        return Program(env, agent, steps_per_row, min(steps_per_row, most_steps), starter(agent))

    def _starting(
        self, program: Program, device: jax.Device, seeds: range, compiler: Executor
    ) -> Callable[[], PyTree]:
        if any(self._positions[seed].frame for seed in seeds):
            states = stored.stack_states(self._shapes, self._arrays(seeds), len(seeds), device)
            env = jax.device_put(jax.vmap(program.env.resume)(states.actor.env), device)
            states = dataclasses.replace(states, actor=dataclasses.replace(states.actor, env=env))
            return lambda: states
        numbers = jax.device_put(np.array(seeds, np.uint32), device)
        start = compiler.submit(program.start.lower(numbers).compile)
        return lambda: jax.block_until_ready(start.result()(numbers))

    def _advancing(
        self, program: Program, device: jax.Device, seeds: range, compiler: Executor
    ) -> Advance:
        def stacked(leaf: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
            place = jax.sharding.SingleDeviceSharding(device)
            return jax.ShapeDtypeStruct((len(seeds), *leaf.shape), leaf.dtype, sharding=place)

        shapes = jax.tree.map(stacked, self._shapes)
        if self._config.has_emulators:
            return in_two_programs(program.agent, shapes, compiler)
        return in_one_program(program.agent, shapes, program.steps_per_call, compiler)

    def _arrays(self, seeds: range) -> Iterator[dict[str, np.ndarray]]:
        like = stored.array_shapes(self._shapes)
        for seed in seeds:
            position = self._positions[seed]
            if position.frame and not position.failure:
                yield load_checkpoint(self._folder, seed, position.frame, like)[1]
            else:  # a failed seed only keeps its place
                yield stored.arrays_of_seed(self._any_seed.start(np.array([seed], np.uint32)), 0)

    def _shard(self, program: Program, seeds: range, states: PyTree, compiled: Advance) -> Shard:
        run = self._config.run
        recorders = [
            Recorder(
                self._positions[seed],
                frames=run.frames,
                frames_per_transition=program.env.frames_per_step,
                steps_per_row=program.steps_per_row,
                can_overflow=self._config.can_overflow,
            )
            for seed in seeds
        ]
        return Shard(
            states=states,
            recorders=recorders,
            compiled=compiled,
            frames_per_step=program.agent.frames_per_step,
            steps_per_call=program.steps_per_call,
            stops=[run.frames, run.checkpoint_every or run.frames],
        )
