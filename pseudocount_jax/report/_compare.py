"""From run folders to a report's tables and figures."""

import dataclasses
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from pseudocount_jax._settings import count, line_of_text
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import Results, layout, load
from pseudocount_jax.folder.files import replacing
from pseudocount_jax.folder.paths import output_folder
from pseudocount_jax.folder.reader import find_runs
from pseudocount_jax.folder.sweep import unstarted_runs
from pseudocount_jax.folder.writer import make_folder
from pseudocount_jax.report import paper_figures, text
from pseudocount_jax.report._known_world import GAME, pyramids
from pseudocount_jax.report.baselines import ATARI_SOURCE, read_baselines
from pseudocount_jax.report.comparison import Comparison, compare_trials
from pseudocount_jax.report.methods import sort_into_methods
from pseudocount_jax.report.trials import Grid, Trials, gather_trials

Folder = str | os.PathLike[str]
_TABLES = ("scores", "summary", "iqm", "iqm_curves", "improvement")
_FIGURES = ("curves", "rooms", "known_world", "iqm", "improvement")
_KINDS = ("png", "pdf")


def compare(
    *folders: Folder,
    out: Folder | None = None,
    labels: Sequence[str] | None = None,
    frames: int | str | None = None,
    baselines: Folder | None = None,
) -> Comparison:
    """Compares the runs in run or sweep folders, finished or not, as `pseudocount report` does.

    Args:
        out: a folder for the tables and figures. Without it, nothing is written.
        labels: a name for the runs in each of `folders`.
        frames: where to compare, leaving out the seeds that have not come so far. The default is
            the most that all have reached.
        baselines: a CSV file of `game,random,human`, in place of Atari-57's scores.
    """
    at = None if frames is None else count(1, 10**12)("frames", frames)
    scales = read_baselines(baselines)
    out = None if out is None else output_folder(out)
    if out and (out / layout.CONFIG).exists():
        raise InputError(
            f"{out} is a run's own folder. Choose another --out, such as {out}/report."
        )
    notes: list[str] = []
    runs = list(_load_all(folders, labels, notes))
    methods = sort_into_methods(runs)
    grid, at = gather_trials(methods, at, notes)
    present = [label for label in methods if any(label in row for row in grid.values())]
    comparison = compare_trials(grid, present, at, scales, notes)
    if out:
        make_folder(out)
        source = ATARI_SOURCE if baselines is None else f"the table {Path(baselines).name}"
        files = {f"{name}.csv": text.as_csv(getattr(comparison, name)) for name in _TABLES}
        if (out / "report.md").exists():  # that report's figures would pass for this one's
            for name, kind in itertools.product(_FIGURES, _KINDS):
                (out / f"{name}.{kind}").unlink(missing_ok=True)
        files["report.md"] = text.as_markdown(comparison, methods, source).encode(errors="replace")
        for name, content in files.items():
            with replacing(out / name) as file:
                file.write(content)
        with matplotlib.rc_context(paper_figures.STYLE):
            for name, figure in _figures(grid, present, comparison):
                if failed := sum(len(run.failures) for run in runs):
                    figure.suptitle(f"Failed seeds: {failed}. See report.md.", fontsize="small")
                _save(out, name, figure)
    return comparison


def _load_all(folders: Sequence[Any], labels: Any, notes: list[str]) -> Iterator[Results]:
    if not folders or not all(isinstance(folder, str | os.PathLike) for folder in folders):
        raise InputError("Give one or more run or sweep folders, each as an argument of its own.")
    if labels is not None and np.shape(labels) != (len(folders),):
        raise InputError(f"Give one of --labels for each of the {len(folders)} folders: {labels}.")
    for index, folder in enumerate(folders):
        if not (runs := find_runs(folder)):
            raise InputError(f"{folder} is no run folder and holds none. Give a run's --out.")
        if unstarted := unstarted_runs(Path(folder).expanduser()):
            notes.append(f"Not started, in {folder}: {', '.join(unstarted)}.")
        for results in map(load, runs):
            label = {} if labels is None else {"label": line_of_text("labels", labels[index])}
            yield dataclasses.replace(results, settings=results.settings | label)


def _figures(grid: Grid, labels: list[str], comparison: Comparison) -> Iterator[tuple[str, Figure]]:
    yield "curves", paper_figures.curves_by_game(grid, labels, Trials.scores_at, "Score")
    if rooms := {game: grid[game] for game in comparison.scores.dropna(subset="rooms")["game"]}:
        yield "rooms", paper_figures.curves_by_game(rooms, labels, Trials.rooms_at, "Rooms seen")
    if GAME in grid:
        yield "known_world", pyramids({name: own.with_runs() for name, own in grid[GAME].items()})
    if len(comparison.iqm_curves):
        yield "iqm", paper_figures.iqm_figure(comparison.iqm_curves, labels)
    if len(comparison.improvement):
        yield "improvement", paper_figures.improvement_figure(comparison.improvement)


def _save(out: Path, name: str, figure: Figure) -> None:
    for kind in _KINDS:
        with replacing(out / f"{name}.{kind}") as file:
            figure.savefig(file, format=kind)
        figure.set_layout_engine("none")  # laying out is most of the time that a figure takes
