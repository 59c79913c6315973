"""A report's figures, at the size at which a paper prints them. Use them under STYLE."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from pseudocount_jax.report import statistics
from pseudocount_jax.report.style import COLOURS, count_along_x
from pseudocount_jax.report.trials import Grid, Trials

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # many venues refuse Type 3 fonts
    "text.parse_math": False,
    "text.usetex": False,
}
_COLUMN, _PAGE = 3.3, 6.9  # inches
_CHARACTER, _LINE = 0.068, 0.16  # inches, at that font size
_MOST_ACROSS = 6
_POINTS = 100
# Five against eight colours, so that forty methods all differ, and neighbours do in grey too.
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (3, 1, 1, 1, 1, 1)))


def _look(labels: Sequence[str], label: str) -> dict[str, Any]:
    index = labels.index(label)
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def curves_by_game(
    grid: Grid,
    labels: Sequence[str],
    measure: Callable[[Trials, np.ndarray], np.ndarray],
    name: str,
) -> Figure:
    """The mean over seeds with its interval, as far as all of a method's seeds have come."""
    across = min(math.ceil(math.sqrt(len(grid))), _MOST_ACROSS) if len(grid) > 5 else len(grid)
    down = math.ceil(len(grid) / across)
    width = _COLUMN if across == 1 else _PAGE
    panel_height = min(2.0, 0.95 * width / across) if down < 4 else 0.82
    figure = _with_legend(labels, width, down * panel_height + 0.2)
    for place, (game, row) in enumerate(grid.items(), 1):
        axis = figure.add_subplot(down, across, place)
        for label, trials in row.items():
            frames = np.linspace(0, trials.reached.min(), _POINTS + 1)
            _band(
                axis, frames, statistics.mean(measure(trials, frames), 2000), _look(labels, label)
            )
        # Placed by hand, as matplotlib takes seconds to place sixty.
        axis.set_title(game, y=1, pad=4, fontsize=8 if across < 5 else 7)
        axis.yaxis.set_label_coords(0, 0.5)
        count_along_x(axis, "")
        if across > 3:
            axis.xaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 2.5, 5, 10]))
        axis.yaxis.set_major_locator(MaxNLocator(3 if down > 3 else 5, steps=[1, 2, 5, 10]))
        if np.abs(axis.get_ylim()).max() >= 10_000:
            axis.yaxis.set_major_formatter(EngFormatter(sep=""))
    for axis in figure.axes[-across:]:
        axis.set_xlabel("Frames")
    figure.supylabel(name)
    return figure


def iqm_figure(curves: pd.DataFrame, labels: Sequence[str]) -> Figure:
    figure = _with_legend(labels, _COLUMN, 2.2)
    axis = figure.add_subplot()
    for label, own in curves.groupby("method", sort=False):
        estimate = statistics.Estimate(own["iqm"], own["low"], own["high"])
        look = _look(labels, label) | {"marker": "o", "markersize": 3, "markevery": [-1]}
        _band(axis, own["frame"], estimate, look)
    games = curves["games"].iloc[0]
    axis.set(title=f"{games} game{'s' * int(games > 1)}", ylabel="IQM of normalised score")
    count_along_x(axis, "Frames")
    return figure


def improvement_figure(table: pd.DataFrame) -> Figure:
    """Each pair once, with the likelier winner first."""
    likelier = table.sort_values("probability", ascending=False, kind="stable")
    table = likelier[~likelier[["method", "over"]].apply(frozenset, axis=1).duplicated()]
    names = [
        "\n".join([*textwrap.wrap(row.method, 26), *textwrap.wrap(f"over {row.over}", 26)])
        for row in table.itertuples()
    ]
    lines = max(name.count("\n") for name in names) + 1.5
    figure = Figure(figsize=(_COLUMN, 0.55 + 0.13 * lines * len(names)), layout="constrained")
    axis, places = figure.add_subplot(), np.arange(len(names))
    axis.axvline(0.5, color="0.6", linewidth=0.8, linestyle=":")
    axis.hlines(places, table["low"], table["high"], COLOURS[0], linewidth=6, alpha=0.35)
    axis.plot(table["probability"], places, "o", color=COLOURS[0], markersize=4, clip_on=False)
    axis.set_yticks(places, names)
    axis.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="Probability of improvement")
    return figure


def _band(axis: Axes, frames: Any, estimate: statistics.Estimate, look: dict[str, Any]) -> None:
    axis.fill_between(frames, estimate.low, estimate.high, color=look["color"], alpha=0.2, lw=0)
    axis.plot(frames, estimate.value, **look)


def _with_legend(labels: Sequence[str], width: float, height: float) -> Figure:
    """An empty figure, with room beneath for its legend."""
    texts = [textwrap.fill(label, int((width - 0.6) / _CHARACTER)) for label in labels]
    entry = 0.6 + _CHARACTER * max(len(line) for text in texts for line in text.splitlines())
    across = max(1, min(len(labels), int(width / entry)))
    lines = math.ceil(sum(text.count("\n") + 1 for text in texts) / across)
    figure = Figure(figsize=(width, height + 0.1 + _LINE * lines), layout="constrained")
    handles = [Line2D([], [], **_look(labels, label)) for label in labels]
    # Some releases of matplotlib drop an entry that starts with an underscore.
    legend = figure.legend(
        handles, ["-"] * len(texts), loc="outside lower center", ncols=across, frameon=False
    )
    for entry_text, text in zip(legend.get_texts(), texts, strict=True):
        entry_text.set_text(text)
    return figure
