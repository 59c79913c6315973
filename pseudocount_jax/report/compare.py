"""From run folders to a report's tables and figures."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from pseudocount_jax._common.readers import count, number, switch
from pseudocount_jax.envs.games import game_key
from pseudocount_jax.envs.names import suite_of
from pseudocount_jax.envs.package_names import MULTIROOM
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import load
from pseudocount_jax.folder.files import replacing
from pseudocount_jax.folder.paths import folder_name
from pseudocount_jax.folder.reader import SeedResults
from pseudocount_jax.folder.writer import make_folder
from pseudocount_jax.report import latex, paper_figures, text, tuning
from pseudocount_jax.report.baselines import ATARI_SOURCE, read_baselines
from pseudocount_jax.report.comparison import Comparison, compare_trials
from pseudocount_jax.report.folders import FIGURE_KINDS, load_all, report_folder, save_figure
from pseudocount_jax.report.grid_figures import grid_figure
from pseudocount_jax.report.known_world import GAME, pyramids
from pseudocount_jax.report.methods import Pool, notes_on_changed_code, sort_into_methods
from pseudocount_jax.report.metrics import SCORE, measured, metric_named
from pseudocount_jax.report.outside import is_outside, read_results, with_one_spelling
from pseudocount_jax.report.published import COLUMNS, beside, read_published
from pseudocount_jax.report.reference import reference_beside
from pseudocount_jax.report.tasks import PORTS, notes_on_tasks, with_tasks_apart
from pseudocount_jax.report.trials import ByGame, Trials, gather_trials

Folder = str | os.PathLike[str]
_TABLES = ("scores", "summary", "iqm", "iqm_curves", "improvement")
# By file. The last is not published.csv, which is what a user is likely to call their own.
_WHERE_THERE_ARE_ANY = {"grid": "grid", "best": "best", "published_summary": "published"}
_FIGURES = ("curves", "rooms", "known_world", "iqm", "improvement", "grid_*", "best_curves")
# Those of ten methods. A large grid's would make a figure many pages long.
_MOST_PAIRS_DRAWN = 90


def compare(
    *folders: Folder | pd.DataFrame,
    out: Folder | None = None,
    labels: Sequence[str] | None = None,
    frames: int | str | None = None,
    baselines: Folder | None = None,
    published: Folder | None = None,
    reference: bool = False,
    tuning_seeds: int | str | None = None,
    metric: str = SCORE,
    solved_at: float | None = None,
    lower_is_better: bool = False,
) -> Comparison:
    """Compares the runs in run or sweep folders, finished or not, as `pseudocount report` does.

    In place of a folder, a CSV file or a DataFrame of `game,method,seed,frame,return` gives the
    results of any other program, with a row for each episode.

    Args:
        out: a folder for the tables and figures. Without it, nothing is written.
        labels: a name for the runs in each of `folders`.
        frames: where to compare, leaving out the seeds that have not come so far. The default is
            the most that all have reached.
        baselines: a CSV file of `game,random,human`, in place of Atari-57's scores.
        published: a CSV file of `game,method,score`, and optionally `frames`, `seed` and `source`.
            Its scores are drawn beside ours, and marked as published.
        reference: draw our own long Atari runs of the same games beside yours.
        tuning_seeds: picks each method's best setting on its first so many seeds, and scores it
            on the rest.
        metric: what to compare: score, auc, first_reward, solved, crafter_score, or any column of
            metrics.csv or episodes.csv, such as coverage.
        solved_at: for the metric solved, the score that solves the task.
        lower_is_better: for picking settings and for the probability of improvement. It always is
            for first_reward.
    """
    at = None if frames is None else count(1, 10**12)("frames", frames)
    tuning_seeds = None if tuning_seeds is None else count()("tuning_seeds", tuning_seeds)
    theirs = None if published is None else read_published(published)
    reference = switch("reference", reference)
    scales = read_baselines(baselines)
    out = None if out is None else report_folder(out)
    paths = (p for p in (baselines, published, *folders) if isinstance(p, str | os.PathLike))
    inputs = {Path(path).expanduser().resolve() for path in paths}
    if out and (
        mine := inputs
        & {(out / f"{name}.csv").resolve() for name in (*_TABLES, *_WHERE_THERE_ARE_ANY)}
    ):
        raise InputError(
            f"The report would overwrite {mine.pop()}. Rename it, or choose another `out`."
        )
    notes: list[str] = []
    runs = list(load_all(load, folders, labels, notes, read_results))
    runs = with_tasks_apart(with_one_spelling(runs), theirs is not None)
    threshold = None if solved_at is None else number(-math.inf)("solved_at", solved_at)
    measure = metric_named(metric, threshold, runs)
    if switch("lower_is_better", lower_is_better):
        measure = measure._replace(is_lower_better=True)
    if (theirs is not None or reference) and measure.name != SCORE:
        name = "reference" if reference else "published"
        raise InputError(f"`{name}` holds scores, so it goes with no other `metric`.")
    methods = sort_into_methods([measured(run, measure) for run in runs])
    by_game, at = gather_trials(methods, at, notes, measure.name)
    ours = reference_beside(by_game, notes) if reference else {}
    present = [label for label in methods if any(label in row for row in by_game.values())]
    source = ATARI_SOURCE if baselines is None else f"the table {Path(baselines).name}"
    if baselines is None and not measure.is_a_score:
        scales, source = dict.fromkeys(map(game_key, by_game), (0.0, 1.0)), ""
    comparison = compare_trials(by_game, present, at, scales, notes, measure)
    for table in () if source else (comparison.scores, comparison.summary):
        table["normalised"] = math.nan
    notes += notes_on_changed_code(runs) + notes_on_tasks(runs)
    points = tuning.grid_points(methods)
    best, picks = tuning.best_settings(comparison.scores, points, tuning_seeds, notes, measure.sign)
    comparison = dataclasses.replace(
        comparison,
        grid=tuning.grid_table(comparison.summary, points),
        best=best,
        published=pd.DataFrame(columns=COLUMNS)
        if theirs is None
        else beside(theirs, by_game, notes),
    )
    if out:
        _write_tables(out, comparison, methods, source)
        with matplotlib.rc_context(paper_figures.STYLE):
            for name, figure in _figures(by_game, ours, present, comparison, picks, bool(source)):
                if cautions := _cautions(runs):
                    figure.suptitle("\n".join(cautions), fontsize="small")
                save_figure(out, name, figure)
    return comparison


def _cautions(runs: Sequence[SeedResults]) -> list[str]:
    """What must travel with a figure."""
    failed = sum(len(run.failures) for run in runs)
    suites = {suite_of(run.settings["env"]) for run in runs}
    ports = sorted(suites & PORTS.keys()) if suites & {"minigrid", MULTIROOM} else []
    cautions = [f"{port} does not follow MiniGrid's rules." for port in ports]
    return cautions + [f"Failed seeds: {failed}. See report.md."] * bool(failed)


def _write_tables(
    out: Path, comparison: Comparison, methods: Mapping[str, Sequence[Pool]], source: str
) -> None:
    make_folder(out)
    if (out / "report.md").exists():  # what that report left would pass for this one's
        stale = [f"{name}.{kind}" for name, kind in itertools.product(_FIGURES, FIGURE_KINDS)]
        for pattern in (*stale, *(f"{name}.csv" for name in _WHERE_THERE_ARE_ANY), "best.tex"):
            for path in out.glob(pattern):
                path.unlink()
    tables = {name: getattr(comparison, name) for name in _TABLES}
    for name, attribute in _WHERE_THERE_ARE_ANY.items():
        if len(table := getattr(comparison, attribute)):
            tables[name] = table
    files = {f"{name}.csv": text.as_csv(table) for name, table in tables.items()}
    pages = {
        "report.md": text.as_markdown(comparison, methods, source),
        "summary.tex": latex.summary_table(comparison),
    }
    if len(comparison.best):
        pages["best.tex"] = latex.best_table(comparison)
    files |= {name: page.encode(errors="replace") for name, page in pages.items()}
    for name, content in files.items():
        with replacing(out / name) as file:
            file.write(content)


def _untuned(comparison: Comparison) -> pd.DataFrame:
    return comparison.summary[~comparison.summary["method"].isin(comparison.grid["setting"])]


def _figures(
    by_game: ByGame,
    reference: ByGame,
    labels: list[str],
    comparison: Comparison,
    picks: tuning.Picks,
    is_normalised: bool,
) -> Iterator[tuple[str, Figure]]:
    # A label's place here fixes its look in every figure.
    drawn_only = itertools.chain(*reference.values())
    labels = list(dict.fromkeys([*comparison.best["method"], *labels, *drawn_only]))
    measure = comparison.metric.label

    def with_reference(by_game: ByGame) -> ByGame:
        return {game: row | reference.get(game, {}) for game, row in by_game.items()}

    def curves(by_game: ByGame) -> Figure:
        return paper_figures.curves_by_game(
            with_reference(by_game), labels, Trials.scores_at, measure, comparison.published
        )

    yield "curves", curves(by_game)
    if rooms := {game: by_game[game] for game in comparison.scores.dropna(subset="rooms")["game"]}:
        rooms = with_reference(rooms)
        yield "rooms", paper_figures.curves_by_game(rooms, labels, Trials.rooms_at, "Rooms seen")
    seeds = {name: own.with_runs() for name, own in by_game.get(GAME, {}).items()}
    if ours := {name: own for name, own in seeds.items() if not is_outside(own[0][1])}:
        yield "known_world", pyramids(ours)
    if best := tuning.at_best(by_game, picks):
        yield "best_curves", curves(best)
    for axis, table in comparison.grid.groupby("axis", sort=False):
        figure = grid_figure(axis, table, _untuned(comparison), labels, comparison.metric)
        yield f"grid_{folder_name(axis)}", figure
    if len(comparison.iqm_curves):
        name = "normalised " * is_normalised + measure[0].lower() + measure[1:]
        yield "iqm", paper_figures.iqm_figure(comparison.iqm_curves, labels, name)
    if 0 < len(comparison.improvement) <= _MOST_PAIRS_DRAWN:
        yield "improvement", paper_figures.improvement_figure(comparison.improvement)
