"""Tables and figures of searches, which never share a column with a policy's scores."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pseudocount_jax._common.readers import count
from pseudocount_jax.folder.files import replacing
from pseudocount_jax.folder.searches import SearchResults, load_search
from pseudocount_jax.folder.writer import make_folder
from pseudocount_jax.report import paper_figures, text
from pseudocount_jax.report.folders import FIGURE_KINDS, load_all, report_folder, save_figure
from pseudocount_jax.report.known_world import GAME, pyramids
from pseudocount_jax.report.methods import notes_on_changed_code, sort_into_methods
from pseudocount_jax.report.style import COLOURS, count_along_x, legend_beside, panels
from pseudocount_jax.report.tasks import notes_on_tasks, with_tasks_apart
from pseudocount_jax.report.trials import ByGame, Trials, gather_trials

NO_POLICY = (
    "A search returns to saved states, which an agent cannot, and the score of its best route is"
    " no policy's average."
)
_FIGURES = ("search_scores", "search_rooms", "search_known_world")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class SearchComparison:
    """Searches at one frame.

    Attributes:
        frames: where they are compared.
        seeds: a row for each game, method and seed, with `best_score` and `rooms`.
        summary: for each game and method, the median, lowest and highest of those over the seeds.
        notes: what was left out, and why.
    """

    frames: int
    seeds: pd.DataFrame
    summary: pd.DataFrame
    notes: list[str]


def compare_searches(
    *folders: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    labels: Sequence[str] | None = None,
    frames: int | str | None = None,
) -> SearchComparison:
    """Compares the searches in `folders`, finished or not, as `pseudocount report` does.

    Args:
        out: a folder for the tables and figures. Without it, nothing is written.
        labels: a name for the searches in each of `folders`.
        frames: where to compare, leaving out the seeds that have not come so far. The default is
            the most that all have reached.
    """
    at = None if frames is None else count(1, 10**12)("frames", frames)
    out = None if out is None else report_folder(out)
    notes: list[str] = []
    runs = with_tasks_apart(list(load_all(load_search, folders, labels, notes)), False)
    by_game, at = gather_trials(sort_into_methods(runs), at, notes)
    notes += notes_on_changed_code(runs) + notes_on_tasks(runs)
    seeds = pd.concat(
        [
            pd.DataFrame({"game": game, "method": label, "seed": trials.seeds}).assign(
                best_score=trials.scores_at([at])[:, 0], rooms=trials.rooms_at([at])[:, 0]
            )
            for game, row in by_game.items()
            for label, trials in row.items()
        ],
        ignore_index=True,
    )
    spans = {"median": "median", "lowest": "min", "highest": "max"}
    columns = {
        f"{word}_{name}": (name, how)
        for name in ("best_score", "rooms")
        for word, how in spans.items()
    }
    summary = seeds.groupby(["game", "method"], sort=False).agg(seeds=("seed", "size"), **columns)
    comparison = SearchComparison(
        frames=at, seeds=seeds, summary=summary.reset_index(), notes=notes
    )
    if out:
        _write(out, comparison, by_game)
    return comparison


def _write(out: Path, comparison: SearchComparison, by_game: ByGame) -> None:
    make_folder(out)
    notes = "\n".join(f"- {text.escaped(note)}" for note in comparison.notes)
    parts = f"# Searches at {comparison.frames:,} frames", NO_POLICY, notes
    page = "\n\n".join([*filter(None, parts), text.markdown_table(comparison.summary)]) + "\n"
    for name, content in {
        "searches.md": page.encode(errors="replace"),
        "search_seeds.csv": text.as_csv(comparison.seeds),
        "search_summary.csv": text.as_csv(comparison.summary),
    }.items():
        with replacing(out / name) as file:
            file.write(content)
    for stale in (out / f"{name}.{kind}" for name in _FIGURES for kind in FIGURE_KINDS):
        stale.unlink(missing_ok=True)
    with matplotlib.rc_context(paper_figures.STYLE):
        for name, figure in zip(_FIGURES, _figures(by_game, comparison.seeds), strict=False):
            save_figure(out, name, figure)


def _figures(by_game: ByGame, seeds: pd.DataFrame) -> Iterator[Figure]:
    labels = list(seeds["method"].unique())
    yield paper_figures.curves_by_game(by_game, labels, Trials.scores_at, "Best route's score")
    if rooms := {game: by_game[game] for game in seeds.dropna(subset="rooms")["game"]}:
        yield paper_figures.curves_by_game(rooms, labels, Trials.rooms_at, "Rooms seen in search")
    if GAME in by_game:
        yield pyramids({name: own.with_runs() for name, own in by_game[GAME].items()})


def progress_figure(results: SearchResults) -> Figure:
    """A search's own figure, with a line for each seed."""
    rows = pd.DataFrame(results.rows)
    titles = {"best_score": "Best route's score", "rooms": "Rooms seen"}
    columns = [name for name in titles if name in rows]
    figure, axes = panels([titles[name] for name in columns], width=3.8 + 1.2 / len(columns))
    for name, axis in zip(columns, axes, strict=True):
        for index, (seed, own) in enumerate(rows.groupby("seed")):
            colour = COLOURS[index % len(COLOURS)]
            axis.step(
                own["frame"], own[name], where="post", alpha=0.8, color=colour, label=f"seed {seed}"
            )
        count_along_x(axis, "Frames")
    if "rooms" in columns:
        axes[1].set_ylim(bottom=0)
        axes[1].yaxis.set_major_locator(MaxNLocator(integer=True))
    if 0 < np.unique(rows["seed"]).size <= len(COLOURS):
        legend_beside(figure, axes[0])
    figure.suptitle("{env}: search by {novelty}".format(**results.settings), parse_math=False)
    return figure
