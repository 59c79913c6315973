"""The comparison's reported seeds, as a table and a figure."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from experiments.comparison import suite
from pseudocount_jax.report import statistics
from pseudocount_jax.report.style import COLOURS, panels

ALL = "All tasks"


def summarise(tables: Path) -> pd.DataFrame:
    """Mean scores as a share of a solved task's, with 95% bootstrap intervals over seeds.

    A score is `legacy` if any run behind it was.
    """
    paths = {task: tables / f"{task}.csv" for task in suite.TASKS}
    found = {task: pd.read_csv(path) for task, path in paths.items() if path.exists()}
    rows = []
    for bonus in suite.BONUSES:
        by_task, legacy = {}, {}
        for task, table in found.items():
            reported = table[(table.bonus == bonus) & (table.seed >= suite.FIRST_REPORTED_SEED)]
            if len(reported):
                by_task[task] = reported.score.to_numpy() / suite.TASKS[task].solved
                legacy[task] = reported.legacy.any()
        intervals = {task: statistics.mean(scores) for task, scores in by_task.items()}
        if len(by_task) == len(suite.TASKS):  # a seed's mean over tasks, as all share their seeds
            intervals[ALL] = statistics.mean(sum(by_task.values()) / len(by_task))
            legacy[ALL] = any(legacy.values())
        rows += [(bonus, task, legacy[task], *map(float, each)) for task, each in intervals.items()]
    return pd.DataFrame(rows, columns=["bonus", "task", "legacy", "score", "low", "high"])


def draw(summary: pd.DataFrame) -> Figure:
    tasks = [task for task in (ALL, *suite.TASKS) if task in set(summary.task)]
    by_task = summary[summary.task != ALL]
    order = by_task.groupby("bonus").score.mean().sort_values().index
    titles = [task.replace("Continuous", "\ncontinuous") for task in tasks]
    figure, axes = panels(titles, width=1.5 + 1 / len(tasks), height=4.2)
    for axis, task in zip(axes, tasks, strict=True):
        own = summary[summary.task == task].set_index("bonus").reindex(order)
        colours = [COLOURS[1] if bonus == "none" else COLOURS[0] for bonus in order]
        axis.hlines(range(len(order)), own.low, own.high, colours)
        faces = ["white" if old else c for old, c in zip(own.legacy, colours, strict=True)]
        axis.scatter(own.score, range(len(order)), 16, faces, edgecolors=colours, zorder=3)
        axis.set_yticks(range(len(order)), order if axis is axes[0] else [])
        axis.set(xlim=(min(0, own.low.min()) - 0.06, 1.06), ylim=(-0.6, len(order) - 0.4))
        axis.title.set_fontsize(10)
        axis.grid(axis="y", color="0.92")
        axis.set_axisbelow(True)
    label = "Mean final score, as a share of the most, with its 95% interval"
    hollow = ". A hollow point holds legacy runs, from before inputs were standardised"
    figure.supxlabel(label + hollow * bool(summary.legacy.any()), fontsize=10)
    return figure
