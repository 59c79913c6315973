"""Takes a run's folder, and finds where its seeds go on from."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.locks import claim, has_locks, is_live
from pseudocount_jax.folder.positions import Position, failed_positions
from pseudocount_jax.folder.reader import load_unchecked
from pseudocount_jax.folder.settings import CODE
from pseudocount_jax.folder.writer import RunWriter, Writer, is_vacant, make_folder
from pseudocount_jax.report._known_world import GAME, known_world
from pseudocount_jax.report.curves import curves_figure
from pseudocount_jax.runs.config import RunConfig
from pseudocount_jax.runs.machine.hosts import Hosts
from pseudocount_jax.runs.training.placement import split_evenly
from pseudocount_jax.runs.training.program import Program
from pseudocount_jax.runs.training.resuming import (
    check_holds,
    code_history,
    newest_position,
    resuming_message,
)


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """A run whose folder this process holds."""

    config: RunConfig
    writer: RunWriter
    positions: dict[int, Position]

    def draw_figures(self) -> None:
        with clear_write_errors(self.writer):
            results = load_unchecked(self.writer.folder)
            self.writer.replace_figure(layout.CURVES, curves_figure(results))
            if results.settings["env"] == GAME:
                figure = known_world({results.settings["agent"]: results})
                self.writer.replace_figure(layout.KNOWN_WORLD, figure)


class Trial(NamedTuple):
    """One seed of one run."""

    run: Run
    seed: int

    @property
    def position(self) -> Position:
        return self.run.positions[self.seed]


def own_seeds(config: RunConfig, hosts: Hosts) -> range:
    return split_evenly(config.seeds, hosts.count)[hosts.index]


@contextlib.contextmanager
def opened(config: RunConfig, folder: Path, program: Program, hosts: Hosts) -> Iterator[Run]:
    with contextlib.ExitStack() as locks:
        with hosts.together():
            code = code_history(folder, config.code)
            writer = RunWriter(
                folder,
                config.record() | ({CODE: code} if code else {}),
                diagnostics=[
                    *program.agent.loss_names,
                    *["overflow"] * config.can_overflow,
                    *(layout.BONUS_PREFIX + name for name in program.scalar_names),
                ],
                has_rooms=program.env.num_rooms > 0,
                is_shared=hosts.count > 1,
            )
        with hosts.together(), clear_write_errors(writer):
            if hosts.leads:
                make_folder(folder)
            if hosts.count > 1 and folder.is_dir() and not has_locks(folder):
                raise InputError(
                    f"The file system of {folder} has no file locks, which several hosts need."
                    " Choose another --out, or give each host a run of its own with --first-seed."
                )
            if hosts.leads:
                locks.enter_context(claim(folder))
        positions = _take_up(config, writer, hosts, program.arrays)
        with hosts.together():
            if not hosts.leads:
                if not is_live(folder):
                    raise InputError(
                        f"Host 0 is not running in {folder}. Give an --out that all hosts share."
                    )
                locks.enter_context(claim(folder, hosts.index))
        yield Run(config, writer, positions)


def _take_up(
    config: RunConfig, writer: RunWriter, hosts: Hosts, like: dict[str, Any]
) -> dict[int, Position]:
    """Finds where every seed goes on from, and takes the folder back to there."""
    with hosts.together():
        resumed = not is_vacant(writer.folder)
        check_holds(writer.folder, config)  # again, as another process may have come first
        failed = failed_positions(writer.folder)
        own = [
            dataclasses.asdict(failed.get(seed) or newest_position(writer.folder, seed, like))
            for seed in own_seeds(config, hosts)
        ]
    positions = {each["seed"]: Position(**each) for part in hosts.gather(own) for each in part}
    with hosts.together(), clear_write_errors(writer):
        if hosts.leads:
            writer.start_from(positions)
    if resumed:
        hosts.say(resuming_message(positions, config.run.frames))
    return positions


@contextlib.contextmanager
def clear_write_errors(writer: Writer) -> Iterator[None]:
    try:
        yield
    except ChildProcessError:  # an OSError, though no fault of the disk's
        raise
    except OSError as error:
        raise OSError(
            f"Cannot write {error.filename or writer.folder}: {error.strerror or error}. Earlier"
            " checkpoints are kept. Make room or allow writing, and the same command resumes."
        ) from error
