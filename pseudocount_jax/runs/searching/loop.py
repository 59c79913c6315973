"""Moves a group of seeds on, and writes their rows, routes and checkpoints."""

import dataclasses
import math
import signal
import warnings
from collections.abc import Sequence

import numpy as np

from pseudocount_jax.errors import RunWarning
from pseudocount_jax.folder.positions import Position
from pseudocount_jax.folder.searches import SearchWriter, route_path
from pseudocount_jax.report.film import save_film
from pseudocount_jax.runs.searching.config import SearchSettings
from pseudocount_jax.runs.searching.drivers import NEVER, Driver, Found
from pseudocount_jax.runs.training.progress import Progress
from pseudocount_jax.runs.training.saving import Clock
from pseudocount_jax.search import Route

FULLNESS = "fullness"  # in a position's sums
_MOST_SCREENS = 400
# Frames between looks at Ctrl-C, however seldom rows are written.
_LONGEST_STRETCH = 20_000


@dataclasses.dataclass(kw_only=True)
class Loop:
    run: SearchSettings
    driver: Driver
    writer: SearchWriter
    progress: Progress
    signals: Sequence[signal.Signals]

    def search(self, positions: Sequence[Position]) -> None:
        """Of the seeds that the driver holds. A signal ends it early, with all of them saved."""
        self._saved = {position.seed: position.frame for position in positions}
        self._routes: dict[int, tuple] = {}
        clock = Clock()
        while not all(position.is_done(self.run.frames) for position in positions):
            until = [self._next_stop(position) for position in positions]
            self.driver.advance(until)
            if not self._routes:
                self.progress.training()
            is_stopping = bool(self.signals)
            with clock.saving_if_due() as is_time:
                for index, found in enumerate(self.driver.found()):
                    # A finished seed's state runs on beside the others.
                    if not (position := positions[index]).is_done(self.run.frames):
                        self._record(position, found)
                        self._keep(index, position, found.best, is_time, is_stopping)
            if is_stopping:
                return

    def _keep(
        self, index: int, position: Position, best: Route, is_time: bool, is_stopping: bool
    ) -> None:
        if position.failure:
            return self.writer.mark_failed(position)
        if self._routes.get(position.seed) != (best.score, best.length):
            self.writer.save_route(position.seed, self.driver.actions(best))
            self._routes[position.seed] = best.score, best.length
        every, last = self.run.checkpoint_every, self._saved[position.seed]
        is_due = position.frame // every > last // every if every else is_time
        if is_done := position.is_done(self.run.frames):
            self._film(position.seed, best)
        if position.frame > last and (is_due or is_done or is_stopping):
            self.writer.save(position, self.driver.arrays(index))
            self._saved[position.seed] = position.frame

    def _next_stop(self, position: Position) -> int:
        """In steps."""
        if position.is_done(self.run.frames):
            return NEVER
        periods = self.run.log_every, self.run.checkpoint_every or NEVER, _LONGEST_STRETCH
        frame = min(self.run.frames, *((position.frame // p + 1) * p for p in periods))
        return math.ceil(frame / self.driver.env.frames_per_step)

    def _record(self, position: Position, found: Found) -> None:
        frame, every = found.steps * self.driver.env.frames_per_step, self.run.log_every
        score = float(str(found.best.score))  # the float32's own digits
        if math.isnan(score):
            position.failure = (
                f"Seed {position.seed} met a reward that was not finite, or a novelty that was NaN,"
                f" between frames {position.frame} and {frame}."
            )
            return
        row: dict[str, float] = {"seed": position.seed, "frame": frame}
        row |= {"best_score": score if score > -math.inf else math.nan}
        row |= {"rooms": found.rooms} if self.driver.env.num_rooms else {}
        self.writer.save_pictures(position.seed, found.pictures)
        if frame // every > position.frame // every or frame >= self.run.frames:
            self.writer.append([row])
            position.metric_rows += 1
        position.frame, position.steps = frame, found.steps
        position.sums = {FULLNESS: found.fullness.tolist()}
        position.pictured_rooms = sorted({*position.pictured_rooms, *found.pictures})
        self.progress.show([row | {"score": row["best_score"]}])

    def _film(self, seed: int, route: Route) -> None:
        """A long route is sped up. This also checks that it leads to its score."""
        shown = set(np.linspace(0, route.length, _MOST_SCREENS).round().astype(int).tolist())
        screens, scores = [], []
        for step, (score, screen) in enumerate(self.driver.replay(seed, route)):
            if step in shown:
                screens.append(screen())
                scores.append(score)
        if route.score > -np.inf and not np.isclose(scores[-1], route.score, 1e-4, 1e-6):
            warnings.warn(
                f"Seed {seed}'s best route scored {route.score:g} in the search, and {scores[-1]:g}"
                " when played again. The environment is not a pure function of its state, or it"
                " magnifies rounding.",
                RunWarning,
                stacklevel=2,
            )
        path = route_path(self.writer.folder, seed, "gif")
        save_film(path, screens, np.array(scores), "score", sorted(shown))
