"""A search, as a job."""

import contextlib
import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from pseudocount_jax._common.pytree import tree_bytes
from pseudocount_jax.errors import InputError, RunWarning
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.checkpoints import load_checkpoint
from pseudocount_jax.folder.paths import folder_name, output_folder
from pseudocount_jax.folder.positions import checkpoint_path, saved_positions
from pseudocount_jax.folder.searches import (
    SearchResults,
    SearchWriter,
    route_path,
    search_results_in,
)
from pseudocount_jax.report.film import Trace, save_film
from pseudocount_jax.report.known_world import GAME, pyramids
from pseudocount_jax.report.searches import progress_figure
from pseudocount_jax.runs import lifecycle
from pseudocount_jax.runs.job import Job, Rows, Run, Trial
from pseudocount_jax.runs.machine.hosts import Hosts, split_evenly
from pseudocount_jax.runs.machine.memory import USABLE_SHARE, available_bytes, free_bytes
from pseudocount_jax.runs.searching.config import SearchSettings, configure_search
from pseudocount_jax.runs.searching.drivers import NEVER, Found, driver_of
from pseudocount_jax.runs.states import array_shapes
from pseudocount_jax.search import Route
from pseudocount_jax.search.replaying import RouteError

_FULLNESS = "fullness"  # in a position's sums
_COPIES = 2  # a checkpoint that is read holds a second state for a moment
_MOST_SCREENS = 400
_LONGEST_STRETCH = 20_000  # frames between looks at Ctrl-C, however seldom rows are written


def search(
    *, out: str | os.PathLike[str] | None = None, progress: bool = True, **settings: Any
) -> SearchResults:
    """Searches an environment from saved states, as `pseudocount search` does.

    If `out` holds this search already, it is resumed, or extended to more frames.

    Args:
        out: the search's folder. The default is runs/<env>-search-<novelty>.
        progress: whether to show a progress bar.
        **settings: any flag of `pseudocount search`, such as `env="MontezumaRevenge"`, `seeds=3` or
            `frames="2M"`. `env` and `novelty` also take a factory of your own.

    Raises:
        InputError: for a bad setting, or a folder that is damaged or holds something else.
        DivergedError: if a seed meets a NaN, once the other seeds have finished.
        OSError: if the folder cannot be written. Earlier checkpoints are kept.
    """
    asked = configure_search(**settings)
    default = f"runs/{folder_name(f'{asked.run.env}-search-{asked.run.novelty}')}"
    folder = output_folder(default if out is None else out).absolute()
    stored = lifecycle.carry_out(Searching, asked, folder, progress=progress).stored
    assert stored
    reported = [each.sums.get(_FULLNESS, [0, 0]) for each in saved_positions(folder).values()]
    lifecycle.tell_of_fullness(*np.reshape(reported, (-1, 2)).max(axis=0, initial=0))
    lifecycle.check_none_failed(results := search_results_in(stored))
    return results


class Searching(Job):
    def __init__(self, run: Run, hosts: Hosts) -> None:
        super().__init__(hosts)
        self._settings: SearchSettings = run.config.run
        self._driver = driver_of(run.config)
        self._routes: dict[Trial, tuple] = {}  # the score and length of the one that was written
        self.arrays = array_shapes(self._driver.saved_shapes)

    def groups(self, num_trials: int) -> list[range]:
        needed, settings = _COPIES * tree_bytes(self._driver.shapes), self._settings
        free = min(available_bytes(), free_bytes(jax.local_devices()[0]))
        usable = 1e9 * settings.memory_gb if settings.memory_gb else USABLE_SHARE * free
        if needed > usable:
            raise InputError(
                f"One seed needs about {needed / 1e9:.3g} GB of memory, and {usable / 1e9:.3g} GB"
                " can be used. Lower `archive_size` or `max_episode_steps`."
            )
        at_once = min(int(usable // needed), settings.group_size or self._driver.most_seeds)
        return split_evenly(range(num_trials), math.ceil(num_trials / at_once))

    def writer(self, run: Run, record: Mapping[str, Any]) -> SearchWriter:
        return SearchWriter(run.folder, record, has_rooms=self._driver.env.num_rooms > 0)

    @contextlib.contextmanager
    def start(self, trials: Sequence[Trial]) -> Iterator[None]:
        self._trials, paths = [trial for trial in trials if not trial.is_done], []

        def saved(trial: Trial) -> Any:
            if not (frame := trial.position.frame):
                return None
            paths.append(checkpoint_path(trial.run.folder, trial.seed, frame))
            return load_checkpoint(trial.run.folder, trial.seed, frame, self.arrays)[1]

        try:
            with self._driver.holding([t.seed for t in self._trials], map(saved, self._trials)):
                yield
        except RouteError as error:
            raise InputError(
                f"The checkpoint {paths[-1]} is refused: {error}. It was changed, or another"
                " version of ale-py made it. Delete it to go on from the one before, or from frame"
                " 0."
            ) from None

    def advance(self) -> None:
        self._driver.advance(list(map(self._next_stop, self._trials)))

    def record(self) -> dict[Run, Rows]:
        pairs = zip(self._trials, self._driver.found(), strict=True)
        # A finished seed's state runs on beside the others.
        rows = [self._record(trial, found) for trial, found in pairs if not trial.is_done]
        return {self._trials[0].run: [row for row in rows if row]}

    def save(self, trial: Trial) -> None:
        trial.run.writer.save(trial.position, self._driver.arrays(self._trials.index(trial)))

    def draw(self, run: Run) -> None:
        results = search_results_in(run.writer.stored)
        run.writer.replace_figure(layout.CURVES, progress_figure(results))
        if self._settings.env == GAME:
            figure = pyramids({"search": [(seed, results) for seed in results.seeds]})
            run.writer.replace_figure(layout.KNOWN_WORLD, figure)

    def _next_stop(self, trial: Trial) -> int:
        """In steps."""
        if trial.is_done:
            return NEVER
        settings, frame = self._settings, trial.position.frame
        periods = settings.log_every, settings.checkpoint_every or NEVER, _LONGEST_STRETCH
        stop = min(settings.frames, *((frame // period + 1) * period for period in periods))
        return math.ceil(stop / self._driver.env.frames_per_step)

    def _record(self, trial: Trial, found: Found) -> dict[str, float] | None:
        position, writer, best = trial.position, trial.run.writer, found.best
        frame, every = found.steps * self._driver.env.frames_per_step, self._settings.log_every
        if math.isnan(score := float(str(best.score))):  # the float32's own digits
            position.failure = (
                f"Seed {trial.seed} met a reward that was not finite, or a novelty that was NaN,"
                f" between frames {position.frame} and {frame}."
            )
            return None
        row: dict[str, float] = {"seed": trial.seed, "frame": frame}
        row |= {"best_score": score if score > -math.inf else math.nan}
        row |= {"rooms": found.rooms} if self._driver.env.num_rooms else {}
        writer.save_pictures(trial.seed, found.pictures)
        if frame // every > position.frame // every or frame >= self._settings.frames:
            writer.append([row])
            position.metric_rows += 1
        position.frame, position.steps = frame, found.steps
        position.sums = {_FULLNESS: found.fullness.tolist()}
        position.pictured_rooms = sorted({*position.pictured_rooms, *found.pictures})
        if self._routes.get(trial) != (best.score, best.length):
            writer.save_route(trial.seed, self._driver.actions(best))
            self._routes[trial] = best.score, best.length
        if trial.is_done:
            self._film(trial, best)
        return row | {"score": row["best_score"]}

    def _film(self, trial: Trial, route: Route) -> None:
        """A long route is sped up. This also checks that it leads to its score."""
        shown = set(np.linspace(0, route.length, _MOST_SCREENS).round().astype(int).tolist())
        screens, scores = [], []
        for step, (score, screen) in enumerate(self._driver.replay(trial.seed, route)):
            if step in shown:
                screens.append(screen())
                scores.append(score)
        if route.score > -np.inf and not np.isclose(scores[-1], route.score, 1e-4, 1e-6):
            warnings.warn(
                f"Seed {trial.seed}'s best route scored {route.score:g} in the search, and"
                f" {scores[-1]:g} when played again. The environment is not a pure function of its"
                " state, or it magnifies rounding.",
                RunWarning,
                stacklevel=2,
            )
        path = route_path(trial.run.folder, trial.seed, "gif")
        save_film(path, screens, [Trace("score", np.array(scores))], sorted(shown))
