"""From what a user asked for to each run's folder and settings, all checked."""

import dataclasses
import itertools
import math
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pseudocount_jax._common.messages import say
from pseudocount_jax._common.readers import line_of_text
from pseudocount_jax.errors import InputError, is_from_users_code
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.paths import folder_name
from pseudocount_jax.folder.settings import MONITOR, PARTS, Stored, method_settings
from pseudocount_jax.runs.config import COMMAND_WORDS, GIVEN, titles_by_setting, unused
from pseudocount_jax.runs.lifecycle import amend_finished, inspected
from pseudocount_jax.runs.resuming import as_started
from pseudocount_jax.runs.training.config import (
    SECTIONS,
    Parts,
    RunConfig,
    choose,
    configure,
    setting_names,
)
from pseudocount_jax.runs.training.program import share_programs
from pseudocount_jax.sweeps.job import Runs, packed

_MOST_JOBS = 10_000
_CHOICES = (*PARTS, MONITOR)
_UNLABELLED = ("env", "seeds", "first_seed", "label")


class Cell(NamedTuple):
    """One game, method and point of the grid, before the settings that it lacks are dropped."""

    method: str | None
    own: Mapping[str, Any]
    point: Mapping[str, Any]
    shared: Mapping[str, Any]

    def parts(self) -> Parts:
        given = {**self.shared, **self.own, **self.point}
        return choose({name: given[name] for name in _CHOICES if name in given})[0]


def plan_runs(
    out: Path,
    methods: Any,
    grid: Mapping[str, Any],
    shared: Mapping[str, Any],
    seeds_per_job: int | None,
) -> list[Runs]:
    """For each program that must be compiled, its runs' settings by folder."""
    cells = list(_cells(methods, grid, shared))
    parts = [cell.parts() for cell in cells]
    usable = [set(setting_names(each)) for each in parts]
    # A shared or grid setting goes to the methods that have it. If none has, it is an error.
    known = set().union(*usable)
    for name in (shared.keys() | grid.keys()) - known - titles_by_setting(SECTIONS).keys():
        raise unused(
            name,
            [part for own in parts for part in own],
            [*sorted(known), *COMMAND_WORDS],
            SECTIONS,
        )
    configs: dict[Path, RunConfig] = {}
    for cell, names in zip(cells, usable, strict=True):
        config = _configure(cell, dropped=known - names)
        folder = out / folder_name(config.run.env) / folder_name(str(config.run.label))
        if configs.setdefault(folder, config) != config:
            raise InputError(
                f"Two different runs would share the folder {folder}. Give methods names that"
                " differ in letters or digits, and use `seeds` in place of a grid over seeds."
            )
        if len(configs) > _MOST_JOBS:
            raise _too_many("more")
    # Seeds that are added to a method get the settings that its first ones had.
    for folder, config in configs.items():
        if started := sorted(folder.glob(f"seeds-*/{layout.CONFIG}")):
            configs[folder] = as_started(Stored.read(started[0].parent), config)
    _check_distinct(configs)
    jobs = sum(-(-c.run.seeds // (seeds_per_job or c.run.seeds)) for c in configs.values())
    if jobs > _MOST_JOBS:
        raise _too_many(f"{jobs:,}")
    programs: list[Runs] = []
    # This checks the parts too, and the settings that only an agent can refuse.
    for program, folders in share_programs(configs):
        is_new = not all(folder.exists() for folder in folders)
        if is_new and (message := program.checked_start()):
            say(message, file=sys.stderr)
        programs.append(
            {
                folder / _seeds_name(seeds): configs[folder].record() | _seed_settings(seeds)
                for folder in folders
                for seeds in _seeds_by_job(folder, configs[folder].seeds, seeds_per_job)
            }
        )
    for runs in programs:
        packed(runs)
    for run in [inspected(f, configure(**own)) for runs in programs for f, own in runs.items()]:
        if run.is_finished and run.code:
            amend_finished(run)
    return programs


def _too_many(count: str) -> InputError:
    return InputError(
        f"A sweep may have {_MOST_JOBS:,} jobs or run folders, not {count}. Drop some of the grid's"
        " values, raise `seeds_per_job`, or split it into several sweeps."
    )


def _cells(methods: Any, grid: Mapping[str, Any], shared: Mapping[str, Any]) -> Iterator[Cell]:
    if not isinstance(methods, Mapping) or not all(
        isinstance(m, Mapping) for m in methods.values()
    ):
        raise InputError('methods must give settings by name, like [methods.plain] bonus = "none".')
    named: dict[str | None, Mapping] = {
        line_of_text("method", name): own for name, own in methods.items()
    }
    if len(named) < len(methods):
        raise InputError("Two methods have the same name. Rename one.")
    for name, values in grid.items():
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"The grid's {name} must be a list of values, not {values!r}.")
        if name in shared or any(name in own for own in named.values()):
            raise InputError(f"{name} is both swept over and set to one value. Keep one of them.")
    if (points := math.prod(map(len, grid.values()))) > _MOST_JOBS:  # before each is looked at
        raise _too_many(f"{points:,}")
    for values in itertools.product(*grid.values()):
        for method, own in list(named.items()) or [(None, {})]:
            yield Cell(method, own, dict(zip(grid, values, strict=True)), shared)


def _configure(cell: Cell, dropped: set[str]) -> RunConfig:
    given = {name: v for name, v in {**cell.shared, **cell.point}.items() if name not in dropped}
    try:
        asked = configure(**given | dict(cell.own))
    except InputError as error:
        if not cell.method or is_from_users_code(error):
            raise
        raise InputError(f"In the method {cell.method!r}: {error}") from None
    settings = asked.record()
    parts = [f"{n}={settings[n]}" for n in cell.point if n in settings and n not in _UNLABELLED]
    if name := cell.method or settings["label"]:
        parts.insert(0, name)
    label = ", ".join(parts) or "agent={agent}, bonus={bonus}".format(**settings)
    run = dataclasses.replace(asked.run, label=label)
    return dataclasses.replace(asked, run=run, sources={**asked.sources, "label": GIVEN})


def _check_distinct(configs: Mapping[Path, RunConfig]) -> None:
    labels: dict[tuple, Any] = {}
    for folder, config in configs.items():
        method, label = repr(method_settings(config.settings())), config.run.label
        for key in ((config.run.env, method), (str(folder).casefold(),)):
            if labels.setdefault(key, label) != label:
                raise InputError(
                    f"{labels[key]!r} and {label!r} differ in nothing that is learnt, or in the"
                    " case of their names alone. Drop or change one."
                )


def _seeds_by_job(folder: Path, seeds: range, most: int | None) -> list[range]:
    """Jobs that have a folder keep their seeds, so that a sweep can be given more."""
    spans = (re.fullmatch(r"seeds-(\d+)-(\d+)", path.name) for path in folder.glob("seeds-*"))
    earlier = [range(int(span[1]), int(span[2]) + 1) for span in spans if span]
    jobs, seed = [], seeds.start
    while seed in seeds:
        job = next((span for span in earlier if seed in span), None)
        if job is None:
            ends = [span.start for span in earlier if span.start > seed]
            job = range(seed, min(seeds.stop, seed + (most or len(seeds)), *ends))
        elif job.start < seeds.start or job.stop > seeds.stop:
            raise InputError(
                f"{folder / _seeds_name(job)} has seeds that this sweep has not. Cover them all"
                " with `seeds` and `first_seed`, or choose another `out`."
            )
        jobs.append(job)
        seed = job.stop
    return jobs


def _seeds_name(seeds: range) -> str:
    return f"seeds-{seeds[0]}-{seeds[-1]}"


def _seed_settings(seeds: range) -> dict[str, int]:
    return {"first_seed": seeds.start, "seeds": len(seeds)}
