"""A whole search: takes its folder, starts or resumes it, and finishes it."""

import contextlib
import dataclasses
import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pseudocount_jax._pytree import tree_bytes
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.checkpoints import load_checkpoint
from pseudocount_jax.folder.locks import claim
from pseudocount_jax.folder.paths import folder_name, output_folder
from pseudocount_jax.folder.positions import (
    Position,
    checkpoint_path,
    failed_positions,
    saved_positions,
)
from pseudocount_jax.folder.reader import finished_frames
from pseudocount_jax.folder.searches import SearchResults, SearchWriter, load_search
from pseudocount_jax.folder.settings import (
    CODE,
    SEARCH_CHOICES,
    SEARCH_INCIDENTAL,
    amend_config,
    left_to_preset,
    read_search_settings,
)
from pseudocount_jax.folder.writer import is_vacant, make_folder, occupied
from pseudocount_jax.report._known_world import GAME, pyramids
from pseudocount_jax.report.searches import progress_figure
from pseudocount_jax.runs.machine.interrupts import signals_held
from pseudocount_jax.runs.machine.memory import available_bytes
from pseudocount_jax.runs.searching.config import SearchConfig, configure_search
from pseudocount_jax.runs.searching.drivers import Driver, driver_of
from pseudocount_jax.runs.searching.loop import FULLNESS, Loop
from pseudocount_jax.runs.states import array_shapes
from pseudocount_jax.runs.training import resuming
from pseudocount_jax.runs.training.entry import diverged, tell_of_fullness
from pseudocount_jax.runs.training.placement import USABLE_SHARE, free_bytes, split_evenly
from pseudocount_jax.runs.training.progress import Progress
from pseudocount_jax.runs.training.run import clear_write_errors
from pseudocount_jax.search.replaying import RouteError

# A checkpoint that is read holds a second state for a moment.
_COPIES = 2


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
    config = configure_search(**settings)
    default = f"runs/{folder_name(f'{config.run.env}-search-{config.run.novelty}')}"
    folder = output_folder(default if out is None else out).absolute()
    asked, config = config, _as_started(folder, config)
    resuming.check_code(folder, config)
    if config.run.legacy > asked.run.legacy:
        print(resuming.LEGACY_MESSAGE, file=sys.stderr)
    if finished_frames(folder) == config.run.frames:
        print(f"The search in {folder} has already finished its {config.run.frames} frames.")
        resuming.accept_code(folder, config)
        with claim(folder):
            amend_config(folder, {"label": config.run.label})
    else:
        driver = driver_of(config)
        at_once = _seeds_at_once(config, driver)
        make_folder(folder)
        with claim(folder):
            _as_started(folder, config)  # again, as another process may have come first
            _search(folder, config, driver, at_once, progress)
    reported = [each.sums.get(FULLNESS, [0, 0]) for each in saved_positions(folder).values()]
    tell_of_fullness(*np.reshape(reported, (-1, 2)).max(axis=0, initial=0))
    if (results := load_search(folder)).failures:
        raise diverged(results)
    return results


def _as_started(folder: Path, config: SearchConfig) -> SearchConfig:
    """With the folder's own value of each setting that both leave to the preset. Refuses a folder
    that holds anything but a start of this search."""
    if is_vacant(folder):
        return config
    if not (folder / layout.CONFIG).exists():
        raise occupied(folder)
    stored, given = read_search_settings(folder), config.settings()
    if all(stored[name] == given[name] for name in SEARCH_CHOICES):
        left = left_to_preset(folder, SEARCH_CHOICES)
        own = resuming.kept_names(config, stored, left, (*SEARCH_CHOICES, *SEARCH_INCIDENTAL))
        kept = configure_search(**given | {name: stored[name] for name in own if name in stored})
        config, given = dataclasses.replace(kept, from_preset=config.from_preset), kept.settings()
    deciding = {name: value for name, value in given.items() if name not in SEARCH_INCIDENTAL}
    resuming.check_same_settings(folder, stored, deciding)
    return config


def _seeds_at_once(config: SearchConfig, driver: Driver) -> int:
    needed, run = _COPIES * tree_bytes(driver.shapes), config.run
    free = min(available_bytes(), free_bytes(jax.local_devices()[0]))
    usable = 1e9 * run.memory_gb if run.memory_gb else USABLE_SHARE * free
    if needed > usable:
        raise InputError(
            f"One seed needs about {needed / 1e9:.3g} GB of memory, and {usable / 1e9:.3g} GB can"
            " be used. Lower --archive-size or --max-episode-steps."
        )
    return min(int(usable // needed), run.group_size or driver.most_seeds)


def _search(folder: Path, config: SearchConfig, driver: Driver, at_once: int, shows: bool) -> None:
    like, frames, is_resumed = (
        array_shapes(driver.saved_shapes),
        config.run.frames,
        not is_vacant(folder),
    )
    code = resuming.code_history(folder, config.code)
    record = config.record() | ({CODE: code} if code else {})
    writer = SearchWriter(folder, record, has_rooms=driver.env.num_rooms > 0)
    failed = failed_positions(folder)
    positions = {
        seed: failed.get(seed) or resuming.newest_position(folder, seed, like)
        for seed in config.seeds
    }
    with clear_write_errors(writer):
        writer.start_from(positions)
    if is_resumed:
        print(resuming.resuming_message(positions, frames), file=sys.stderr)
    left = [position for position in positions.values() if not position.is_done(frames)]
    reached = {seed: position.frame for seed, position in positions.items()}
    with contextlib.closing(Progress(reached, frames=frames, visible=shows)) as bar:
        for part in split_evenly(range(len(left)), math.ceil(len(left) / at_once)) if left else ():
            group = left[part.start : part.stop]
            bar.compiling([position.seed for position in group])
            with _holding(driver, folder, group, like), signals_held() as signals:
                loop = Loop(
                    run=config.run, driver=driver, writer=writer, progress=bar, signals=signals
                )
                with clear_write_errors(writer):
                    loop.search(group)
                    if signals:
                        _draw(writer)
            if signals:  # which a handler of the caller's own has taken
                raise InterruptedError(f"The search in {folder} was stopped, and is saved.")
    with clear_write_errors(writer):
        _draw(writer)
        writer.finish()


def _holding(
    driver: Driver, folder: Path, group: list[Position], like: Mapping[str, Any]
) -> contextlib.ExitStack:
    paths = []

    def saved(position: Position) -> Any:
        if not position.frame:
            return None
        paths.append(checkpoint_path(folder, position.seed, position.frame))
        return load_checkpoint(folder, position.seed, position.frame, like)[1]

    held = contextlib.ExitStack()
    try:
        held.enter_context(driver.holding([position.seed for position in group], map(saved, group)))
    except RouteError as error:
        raise InputError(
            f"The checkpoint {paths[-1]} is refused: {error}. It was changed, or another version of"
            " ale-py made it. Delete it to go on from the one before, or from frame 0."
        ) from None
    return held


def _draw(writer: SearchWriter) -> None:
    results = load_search(writer.folder)
    writer.replace_figure(layout.CURVES, progress_figure(results))
    if results.settings["env"] == GAME:
        figure = pyramids({"search": [(seed, results) for seed in results.seeds]})
        writer.replace_figure(layout.KNOWN_WORLD, figure)
