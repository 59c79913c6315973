"""Trains one plain PPO with every bonus, and none, on six tasks, and draws the result.

Each bonus gets the same βs, and the best on some seeds is reported on others. Whatever is not
trained here is drawn from the results that come with the code. The same command resumes.
"""

import functools
import itertools
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import options_from, parser_for, save_table
from experiments.comparison import protocol
from experiments.comparison.figure import draw
from experiments.comparison.summary import as_markdown, overlaid, summarise
from experiments.comparison.tasks import TASKS
from pseudocount_jax._common.cores import CORES, usable_cores
from pseudocount_jax.runs.training.config import configure

STORED = Path(__file__).parents[1] / "results" / "comparison.csv"


def train(out: Path, tasks: list[str], bonuses: list[str]) -> None:
    """Each core takes one bonus on one task at a time. Its rows then go into out/comparison.csv."""
    pieces, path = list(itertools.product(tasks, bonuses)), out / STORED.name
    for task, bonus in pieces:  # so that a fault shows before anything is trained
        configure(**protocol.settings_of(task, bonus), beta=protocol.BETAS[0])
    processes = min(usable_cores(), len(pieces))
    os.environ[CORES] = str(usable_cores() // processes)
    measure = functools.partial(protocol.tuned_and_measured, out)
    # A process that went on would keep every program that it had compiled.
    with ProcessPoolExecutor(processes, max_tasks_per_child=1) as pool:
        for done, rows in enumerate(pool.map(measure, *zip(*pieces, strict=True)), 1):
            save_table(overlaid([*_read(path), rows]), path)
            print(f"{done} of {len(pieces)} are done.", flush=True)


def _read(*paths: Path) -> list[pd.DataFrame]:
    return [pd.read_csv(path) for path in paths if path.exists()]


def main() -> None:
    parser = parser_for("comparison", __doc__)
    parser.add_argument(
        "--bonus",
        nargs="*",
        default=protocol.BONUSES,
        help="those to train, as `pseudocount train` takes them, such as mylab:mine",
    )
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    options = options_from(parser)
    try:
        if options.bonus:
            train(options.out, *(list(dict.fromkeys(o)) for o in (options.tasks, options.bonus)))
    except pc.errors.InputError as error:
        parser.error(str(error))
    summary = summarise(overlaid(_read(STORED, options.out / STORED.name)))
    draw(summary).savefig(options.out / "bonuses.png")
    print(as_markdown(summary))


if __name__ == "__main__":
    main()
