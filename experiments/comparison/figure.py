"""The comparison's summary, as a figure."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.comparison.summary import ALL
from experiments.comparison.tasks import TASKS
from pseudocount_jax.report.style import COLOURS, panels


def draw(summary: pd.DataFrame) -> Figure:
    tasks, bonuses = [ALL, *TASKS], summary.bonus.unique()
    titles = [task.replace("-", " ").capitalize() for task in tasks]
    figure, axes = panels(titles, width=1.65, height=1.1 + 0.27 * len(bonuses))
    rows = np.arange(len(bonuses))
    for axis, task in zip(axes, tasks, strict=True):
        for measure, colour, marker, shift in (
            ("score", COLOURS[0], "o", -0.16),
            ("coverage", COLOURS[4], "D", 0.16),
        ):
            own = summary[(summary.task == task) & (summary.measure == measure)]
            own = own.set_index("bonus").reindex(bonuses)
            axis.hlines(rows + shift, own.low, own.high, colour, linewidth=1)
            axis.scatter(own["mean"], rows + shift, 12, colour, marker, label=measure, zorder=3)
        for row in rows[::2]:
            axis.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
        axis.set(xlim=(-0.06, 1.06), ylim=(len(bonuses) - 0.5, -0.5), xticks=[0, 0.5, 1], yticks=[])
        axis.title.set_fontsize(10)
    axes[0].set_yticks(rows, bonuses, parse_math=False)
    figure.legend(
        axes[0].get_legend_handles_labels()[0],
        ["Final score", "Share of the cells entered"],
        loc="outside lower center",
        ncols=2,
        frameon=False,
        title="Means over the seeds, with 95% intervals",
    )
    return figure
