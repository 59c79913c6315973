"""`pseudocount report`."""

import argparse
from typing import Any

from pseudocount_jax.report import compare
from pseudocount_jax.report.text import plain_table


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "report",
        help="compare runs, in tables and figures for a paper",
        description="Compares the runs in run or sweep folders, finished or not: curves, rooms and"
        " scores by game, and across games the interquartile mean and probability of improvement.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.set_defaults(run=_run)
    parser.add_argument("folders", nargs="+", metavar="FOLDER", help="of a run, or holding runs")
    parser.add_argument("--out", default="figures", help="where the report goes (figures)")
    parser.add_argument("--labels", nargs="+", metavar="LABEL", help="a name for each FOLDER")
    parser.add_argument(
        "--frames", help="compare here, without the seeds that are behind (the most that all have)"
    )
    parser.add_argument(
        "--baselines", metavar="CSV", help="your table of game,random,human (Atari-57's)"
    )


def _run(folders: list[str], out: str, **options: Any) -> None:
    comparison = compare(*folders, out=out, **options)
    print(f"At {comparison.frames:,} frames, with 95% intervals:\n")
    for table in (comparison.summary, comparison.iqm, comparison.improvement):
        if len(table):
            print(plain_table(table), end="\n\n")
    print(*comparison.notes, f"The report is in {out}", sep="\n")
