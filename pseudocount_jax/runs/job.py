"""What the lifecycle needs of a kind of job: training, a search or a bandit experiment."""

import abc
import contextlib
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.checkpoints import load_newest
from pseudocount_jax.folder.positions import Position, failed_positions
from pseudocount_jax.folder.reader import finished_frames
from pseudocount_jax.folder.settings import Stored
from pseudocount_jax.folder.writer import Writer
from pseudocount_jax.runs.machine.hosts import Hosts

Rows = list[dict[str, Any]]


@dataclasses.dataclass(kw_only=True, eq=False)
class Run:
    """One folder of a job. It has the last two fields once this process holds the folder."""

    folder: Path
    config: Any
    stored: Stored | None  # None while the folder has no config.json
    code: dict[str, list[str]]
    is_finished: bool
    writer: Any = None
    positions: dict[int, Position] = dataclasses.field(default_factory=dict)


class Trial(NamedTuple):
    """What is saved and resumed as one: a seed of a run, or an algorithm of a bandit experiment."""

    run: Run
    seed: int

    @property
    def position(self) -> Position:
        return self.run.positions[self.seed]

    @property
    def is_done(self) -> bool:
        return self.position.is_done(self.run.config.frames)


class Job(abc.ABC):
    """Making one checks its parts, and writes nothing. It then works on one group at a time."""

    unit = "frames"
    arrays: Mapping[str, Any]  # the shapes of those in a checkpoint

    def __init__(self, hosts: Hosts) -> None:
        self.hosts = hosts

    @abc.abstractmethod
    def groups(self, num_trials: int) -> list[range]:
        """Of the trials that go together, by their places. It refuses what does not fit."""

    @abc.abstractmethod
    def writer(self, run: Run, record: Mapping[str, Any]) -> Writer: ...

    @abc.abstractmethod
    def start(self, trials: Sequence[Trial]) -> contextlib.AbstractContextManager:
        """Holds a group's states, which are new or come from their checkpoints."""

    @abc.abstractmethod
    def advance(self) -> None:
        """Computes for a moment."""

    @abc.abstractmethod
    def record(self) -> dict[Run, Rows]:
        """Writes what that gave, moves the positions on, and returns any new rows to log."""

    @abc.abstractmethod
    def save(self, trial: Trial) -> None: ...

    @abc.abstractmethod
    def draw(self, run: Run) -> None: ...

    def trials_of(self, run: Run) -> range:
        return run.config.seeds

    def name_of(self, trials: Sequence[Trial]) -> str:
        first, last = trials[0].seed, trials[-1].seed
        return f"seed {first}" if len(trials) == 1 else f"seeds {first}-{last}"

    def positions(self, run: Run, seeds: Iterable[int]) -> list[Position]:
        """Where each goes on from: its failure, its newest checkpoint that reads whole, or 0."""
        failed = failed_positions(run.folder)
        return [failed.get(seed) or self._newest_position(run.folder, seed) for seed in seeds]

    def resuming_message(self, run: Run) -> str:
        frames = run.config.frames
        reached = [position.frame for position in run.positions.values() if not position.failure]
        under_way = [frame for frame in reached if 0 < frame < frames]
        message = f"resuming from frame {min(under_way or reached or [0])}"
        finished, unsaved = sum(frame >= frames for frame in reached), reached.count(0)
        if finished or 0 < unsaved < len(reached):
            message += f" (of {len(reached)} seeds, {finished} finished and {unsaved} start at 0)"
        return message

    def _newest_position(self, folder: Path, seed: int) -> Position:
        if loaded := load_newest(folder, seed, self.arrays):
            return loaded[0]
        if finished := finished_frames(folder):
            raise InputError(
                f"{folder} finished {finished} frames, but seed {seed} has no checkpoint left to go"
                f" on from. Choose another `out`, or delete {layout.FINISHED} to train it again"
                " from 0."
            )
        return Position(seed=seed)
