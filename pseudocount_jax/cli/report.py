"""`pseudocount report`."""

import argparse
from typing import Any

from pseudocount_jax._settings import flag_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.reader import find_runs
from pseudocount_jax.folder.settings import is_search
from pseudocount_jax.report import compare, compare_searches
from pseudocount_jax.report.searches import NO_POLICY
from pseudocount_jax.report.text import plain_table

_MOST_PAIRS = 20


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "report",
        help="compare runs, in tables and figures for a paper",
        description="Compares the runs in run or sweep folders, finished or not: curves, rooms and"
        " scores by game, and across games the interquartile mean and probability of improvement."
        " Searches are compared apart, by their best routes and rooms.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.set_defaults(_run=_run)
    parser.add_argument("folders", nargs="+", metavar="FOLDER", help="of a run, or holding runs")
    parser.add_argument("--out", default="figures", help="where the report goes (figures)")
    parser.add_argument("--labels", nargs="+", metavar="LABEL", help="a name for each FOLDER")
    parser.add_argument(
        "--frames", help="compare here, without the seeds that are behind (the most that all have)"
    )
    parser.add_argument(
        "--baselines", metavar="CSV", help="your table of game,random,human (Atari-57's)"
    )
    parser.add_argument(
        "--published",
        metavar="CSV",
        help="scores to draw beside ours: game,method,score, and optionally frames,seed,source",
    )
    parser.add_argument(
        "--tuning-seeds",
        metavar="N",
        help="pick each method's best setting on its first N seeds, and score it on the rest",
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
    print(f"At {comparison.frames:,} frames, with 95% intervals:\n")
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
    print(*comparison.notes, f"The report is in {out}", sep="\n")


def _report_searches(folders: list[str], out: str, **options: Any) -> None:
    for name in options.keys() - {"labels", "frames"}:
        raise InputError(f"{flag_of(name)} is for training runs, and not searches. Leave it out.")
    comparison = compare_searches(*folders, out=out, **options)
    print(f"At {comparison.frames:,} frames:\n", plain_table(comparison.summary), "", sep="\n")
    print(NO_POLICY, *comparison.notes, f"The report is in {out}", sep="\n")
