"""The training loop of one host."""

import contextlib
import dataclasses
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tqdm.auto import tqdm

from pseudocount_jax.folder import layout
from pseudocount_jax.folder.positions import Position
from pseudocount_jax.folder.reader import load_unchecked
from pseudocount_jax.folder.writer import Entries, RunWriter
from pseudocount_jax.report._known_world import GAME, known_world
from pseudocount_jax.report.curves import curves_figure
from pseudocount_jax.runs.config import RunConfig
from pseudocount_jax.runs.hosts import Hosts
from pseudocount_jax.runs.placement import Group
from pseudocount_jax.runs.progress import Progress
from pseudocount_jax.runs.saving import Saver
from pseudocount_jax.runs.shards import ShardMaker, side_by_side

Callback = Callable[[list[dict[str, Any]]], object]

# The figures are drawn again after this many times as long as the last drawing took.
_DRAWING_REST = 100


@dataclasses.dataclass(kw_only=True)
class Loop:
    config: RunConfig
    writer: RunWriter
    hosts: Hosts
    positions: Mapping[int, Position]
    callback: Callback | None
    draw_at: float = 0

    def train(self, groups: list[Group], progress: bool) -> None:
        """Raises InterruptedError, after saving, if it is asked to stop."""
        frames = self.config.run.frames
        maker = ShardMaker(self.config, self.writer.folder, self.positions)
        visible = progress and self.hosts.leads
        bar = Progress(self._reached(*groups), frames=frames, visible=visible)
        with contextlib.closing(bar):
            for group in groups:
                # A finished seed keeps its place on its device, as on a GPU that affects rounding.
                if unfinished := {
                    device: seeds
                    for device, seeds in group.items()
                    if not all(self.positions[seed].is_done(frames) for seed in seeds)
                }:
                    self._stop_if_asked(lambda: None)
                    self._train_group(unfinished, maker, bar)

    def _train_group(self, group: Group, maker: ShardMaker, bar: Progress) -> None:
        bar.compiling(list(self._reached(group)))
        shards = maker.shards_of(group)
        saver = Saver(shards, self.writer, self.config.run.checkpoint_every)
        bar.training()
        with self._loggers(group) as loggers:
            while active := [shard.advance for shard in shards if not shard.finished]:
                self._stop_if_asked(saver.save_all)
                entries = [of_seed for of_shard in side_by_side(active) for of_seed in of_shard]
                with clear_write_errors(self.writer):
                    self.writer.append(entries)
                    self._mark_failures(entries)
                    saver.save_due()
                if rows := [dict(of_seed.metrics) for of_seed in entries if of_seed.metrics]:
                    try:
                        for log in (bar.show, *loggers, self._draw_if_due):
                            log(rows)
                    except Exception:  # a logger's fault should cost no training
                        with clear_write_errors(self.writer):
                            saver.save_all()
                        raise

    def _mark_failures(self, entries: list[Entries]) -> None:
        for position in (self.positions[of_seed.seed] for of_seed in entries):
            if position.failure:
                self.writer.mark_failed(position)
                with contextlib.suppress(OSError):  # a closed terminal should cost no training
                    tqdm.write(f"{position.failure} Any other seeds go on.", file=sys.stderr)

    def _reached(self, *groups: Group) -> dict[int, int]:
        seeds = (seed for group in groups for part in group.values() for seed in part)
        return {seed: self.positions[seed].frame for seed in seeds}

    @contextlib.contextmanager
    def _loggers(self, group: Group) -> Iterator[list[Callback]]:
        loggers = [self.callback] if self.callback else []
        if not self.config.run.tensorboard:
            yield loggers
            return
        from pseudocount_jax.runs.board import Board  # slow to import

        with contextlib.closing(Board(self.writer.folder, self._reached(group))) as board:
            yield [board.log, *loggers]

    def _stop_if_asked(self, save: Callable[[], None]) -> None:
        if reason := self.hosts.reason_to_stop():
            with clear_write_errors(self.writer):
                save()
            raise InterruptedError(f"Stopped by {reason}, and saved. The same command resumes.")

    def _draw_if_due(self, _: object) -> None:
        if self.hosts.leads and (start := time.monotonic()) >= self.draw_at:
            with clear_write_errors(self.writer):
                draw_figures(self.writer)
            self.draw_at = start + _DRAWING_REST * (time.monotonic() - start)


def draw_figures(writer: RunWriter) -> None:
    results = load_unchecked(writer.folder)
    writer.replace_figure(layout.CURVES, curves_figure(results))
    if results.settings["env"] == GAME:
        writer.replace_figure(layout.KNOWN_WORLD, known_world({results.settings["agent"]: results}))


@contextlib.contextmanager
def clear_write_errors(writer: RunWriter) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            f"Cannot write {error.filename or writer.folder}: {error.strerror or error}. Earlier"
            " checkpoints are kept. Make room or allow writing, and the same command resumes."
        ) from error
