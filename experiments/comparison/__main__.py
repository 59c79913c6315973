"""Trains PPO with every bonus, and none, on a small suite, and draws the result.

Each bonus gets the same βs. The best on some seeds is reported on others. A task's table grows
as its bonuses finish, and what a table has is not run again. To use two cores, start this twice
with different --tasks.
"""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import grow_table, options_from, parser_for
from experiments.comparison import suite
from experiments.comparison.figure import draw, summarise


def trial(out: Path, task: str, bonus: str, beta: float, seeds: range, frames: int) -> pd.DataFrame:
    results = pc.runs.train(
        out=out / task / f"{bonus}-beta-{beta}-from-seed-{seeds[0]}",
        **suite.settings_of(task, bonus) | {"beta": beta},
        frames=frames,
        first_seed=seeds[0],
        seeds=len(seeds),
        group_size=2,  # so that tuning and reporting share a compiled program
        progress=False,
    )
    curve = results.scores_at(np.linspace(0, frames, 11)[1:])
    scores = {"score": results.final_scores(), "mean_of_curve": np.nanmean(curve, axis=1)}
    labels = {"legacy": False, "frames": frames, "beta": beta, "seed": seeds}
    return pd.DataFrame(labels | scores).round(4)


def piece(out: Path, task: str, bonus: str, size: suite.Size) -> pd.DataFrame:
    """β is chosen by the mean of the learning curve, which tells more than its end."""
    frames, tuning, best = size.frames_factor * suite.TASKS[task].frames, [], 0.0
    if bonus != "none":
        seeds = range(suite.FIRST_TUNING_SEED, suite.FIRST_TUNING_SEED + size.tuning_seeds)
        tuning = [trial(out, task, bonus, beta, seeds, frames) for beta in suite.BETAS]
        best = suite.BETAS[np.argmax([each.mean_of_curve.mean() for each in tuning])]
    seeds = range(suite.FIRST_REPORTED_SEED, suite.FIRST_REPORTED_SEED + size.reported_seeds)
    return pd.concat([*tuning, trial(out, task, bonus, best, seeds, frames)])


def main() -> None:
    parser = parser_for("comparison", __doc__)
    parser.add_argument("--tasks", nargs="+", choices=list(suite.TASKS), default=list(suite.TASKS))
    parser.add_argument(
        "--bonuses", nargs="+", choices=list(suite.BONUSES), default=list(suite.BONUSES)
    )
    parser.add_argument(
        "--full", action="store_true", help="20 times the frames, with 6 + 20 seeds for 2 + 6"
    )
    parser.add_argument("--tables", type=Path, help="a folder of tables to go on from (--out)")
    parser.add_argument("--draw-only", action="store_true", help="train nothing")
    options = options_from(parser)
    name = "full" if options.full else "small"
    tables = (options.tables or options.out) / name

    for task in [] if options.draw_only else options.tasks:
        for bonus in filter(functools.partial(suite.can_run, task), options.bonuses):
            arguments = options.out / name, task, bonus, suite.SIZES[name]
            grow_table(tables / f"{task}.csv", {"bonus": bonus}, piece, *arguments)
    if not any(tables.glob("*.csv")):
        parser.error(f"{tables} has no tables yet. Leave out --draw-only, or give --tables.")
    summary = summarise(tables)
    draw(summary).savefig(options.out / f"bonuses_{name}.png")
    print(summary.pivot_table("score", "bonus", "task", sort=False).round(2).to_string())


if __name__ == "__main__":
    main()
