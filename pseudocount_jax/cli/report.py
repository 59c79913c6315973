"""`pseudocount report`."""

from typing import Any

from pseudocount_jax._common.messages import say
from pseudocount_jax._common.settings import settings_of
from pseudocount_jax.cli.flags import add_command, add_settings
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.reader import find_runs
from pseudocount_jax.folder.settings import is_search
from pseudocount_jax.report import compare, compare_searches
from pseudocount_jax.report.metrics import SCORE
from pseudocount_jax.report.searches import NO_POLICY
from pseudocount_jax.report.text import plain_table

_MOST_PAIRS = 20


def add_to(commands: Any) -> None:
    parser = add_command(
        commands,
        "report",
        _run,
        help="compare runs, in tables and figures for a paper",
        description="Compares the runs in run or sweep folders, finished or not: curves, rooms and"
        " scores by game, and across games the interquartile mean and probability of improvement."
        " Searches are compared apart, by their best routes and rooms.",
    )
    about = "of a run, or holding runs; or a CSV file of game,method,seed,frame,return"
    parser.add_argument("folders", nargs="+", metavar="FOLDER", help=about)
    parser.add_argument("--out", default="figures", help="where the report goes (figures)")
    parser.add_argument("--labels", nargs="+", metavar="LABEL", help="a name for each FOLDER")
    add_settings(
        parser, {n: s for n, s in settings_of(compare).items() if n not in parser.arguments}
    )


def _run(folders: list[str], out: str, **options: Any) -> None:
    runs = [run for folder in folders for run in find_runs(folder)]
    if searches := [run for run in runs if is_search(run)]:
        if trained := [run for run in runs if not is_search(run)]:
            raise InputError(
                f"{searches[0]} is a search and {trained[0]} is not. A best route's score is no"
                " policy's average, so report the two kinds apart."
            )
        return _report_searches(folders, out, **options)
    comparison = compare(*folders, out=out, **options)
    heading = "At" if comparison.metric.name == SCORE else f"{comparison.metric.label}, at"
    print(f"{heading} {comparison.frames:,} frames, with 95% intervals:\n")
    # Between the points of a grid they would bury the rest, and improvement.csv has them all.
    pairs = comparison.improvement
    pairs = (
        pairs[~pairs[["method", "over"]].isin(set(comparison.grid["setting"])).any(axis=1)]
        if len(pairs) > _MOST_PAIRS
        else pairs
    )
    for table in (comparison.summary, comparison.best, comparison.iqm, pairs):
        if len(table):
            print(plain_table(table), end="\n\n")
    if len(comparison.published):
        print(
            "Published, and not run here:",
            plain_table(comparison.published),
            "",
            sep="\n\n",
            end="",
        )
    say(*comparison.notes, f"The report is in {out}")


def _report_searches(folders: list[str], out: str, **options: Any) -> None:
    for name in options.keys() - {"labels", "frames"}:
        raise InputError(f"`{name}` is for training runs, and not searches. Leave it out.")
    comparison = compare_searches(*folders, out=out, **options)
    print(f"At {comparison.frames:,} frames:\n", plain_table(comparison.summary), "", sep="\n")
    say(NO_POLICY, *comparison.notes, f"The report is in {out}")
