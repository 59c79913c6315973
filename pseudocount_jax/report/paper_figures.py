"""A report's figures, at the size at which a paper prints them. Use them under STYLE."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from pseudocount_jax.report import statistics
from pseudocount_jax.report.published import captions
from pseudocount_jax.report.style import COLOURS, count_along_x
from pseudocount_jax.report.trials import ByGame, Trials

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
_PUBLISHED_MARKS = "Ds^vP*"

# By label, how its line is drawn.
Looks = dict[str, dict[str, Any]]


def look_of(labels: Sequence[str], label: str) -> dict[str, Any]:
    index = labels.index(label)
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def _across(panels: int) -> int:
    return min(math.ceil(math.sqrt(panels)), _MOST_ACROSS) if panels > 5 else panels


def panels_by_game(
    games: Sequence[str], looks: Looks, along: str, up: str
) -> tuple[Figure, dict[str, Axes]]:
    across = _across(len(games))
    down = math.ceil(len(games) / across)
    width = _COLUMN if across == 1 else _PAGE
    panel_height = min(2.0, 0.95 * width / across) if down < 4 else 0.82
    figure = _with_legend(looks, width, down * panel_height + 0.2)
    panels = {game: figure.add_subplot(down, across, at) for at, game in enumerate(games, 1)}
    for game, axis in panels.items():
        # Placed by hand, as matplotlib takes seconds to place sixty.
        axis.set_title(game, y=1, pad=4, fontsize=8 if across < 5 else 7)
        if down > 1:
            axis.yaxis.set_label_coords(0, 0.5)
        axis.yaxis.set_major_locator(MaxNLocator(3 if down > 3 else 5, steps=[1, 2, 5, 10]))
    for axis in figure.axes[-across:]:
        axis.set_xlabel(along)
    (figure.supylabel if down > 1 else figure.axes[0].set_ylabel)(up)
    return figure, panels


def curves_by_game(
    by_game: ByGame,
    labels: Sequence[str],
    measure: Callable[[Trials, np.ndarray], np.ndarray],
    name: str,
    published: pd.DataFrame | None = None,
) -> Figure:
    """The mean over seeds with its interval, as far as all of a method's seeds have come."""
    looks = {label: look_of(labels, label) for row in by_game.values() for label in row}
    marks = [] if published is None else _published_marks(published, by_game, looks)
    figure, panels = panels_by_game(list(by_game), looks, "Frames", name)
    for game, axis in panels.items():
        for label, trials in by_game[game].items():
            frames = np.linspace(0, trials.reached.min(), _POINTS + 1)
            _band(axis, frames, statistics.mean(measure(trials, frames), 2000), looks[label])
        for mark in (mark for mark in marks if mark.game == game):
            if mark.frames is None:
                axis.axhline(mark.score, **looks[mark.label], markevery=[1], clip_on=False)
            else:
                axis.plot(mark.frames, mark.score, **looks[mark.label])
        count_along_x(axis, axis.get_xlabel())
        if _across(len(panels)) > 3:
            axis.xaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 2.5, 5, 10]))
        if np.abs(axis.get_ylim()).max() >= 10_000:
            axis.yaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


class _Mark(NamedTuple):
    game: str
    label: str
    frames: list[int] | None  # None for a level line
    score: Any


def _published_marks(published: pd.DataFrame, by_game: ByGame, looks: Looks) -> list[_Mark]:
    """Points where they fall among our frames, and else a level line. It adds to `looks`."""
    marks = []
    for (game, *_), own in published.groupby(["game", "method", "source"], sort=False):
        own = own.sort_values("frames", na_position="last")
        is_within = own["frames"].le(max(t.reached.min() for t in by_game[game].values()))
        if len(within := own[is_within.fillna(False)]):
            (label,) = captions(within[:1].assign(frames=None))
            marks.append(_Mark(game, label, within["frames"].tolist(), within["score"].tolist()))
        if len(last := own[~is_within.fillna(False)][-1:]):
            (label,) = captions(last)
            marks.append(_Mark(game, label, None, last["score"].item()))
    labels = list(dict.fromkeys(mark.label for mark in marks))
    drawn = _highest(marks)
    for index, label in enumerate(filter(drawn.__contains__, labels)):
        marker = _PUBLISHED_MARKS[index]
        looks[label] = {"color": "0.35", "linewidth": 0.6, "linestyle": ":", "marker": marker}
        looks[label] |= {"markersize": 4, "markerfacecolor": "white", "markeredgewidth": 0.7}
    if left_out := len(labels) - len(drawn):
        looks[f"{left_out} lower published ones are in the tables"] = {"linestyle": "none"}
    return [mark for mark in marks if mark.label in drawn]


def _highest(marks: Sequence[_Mark]) -> set[str]:
    """The labels that rank highest within their games. More would bury the figure."""
    table = pd.DataFrame([(m.game, m.label, np.max(m.score)) for m in marks], columns=[0, 1, 2])
    ranks = table.groupby(0)[2].rank(ascending=False).groupby(table[1], sort=False).mean()
    return set(ranks.sort_values(kind="stable").index[: len(_PUBLISHED_MARKS)])


def iqm_figure(curves: pd.DataFrame, labels: Sequence[str], of: str = "normalised score") -> Figure:
    figure = _with_legend(
        {label: look_of(labels, label) for label in curves["method"]}, _COLUMN, 2.2
    )
    axis = figure.add_subplot()
    for label, own in curves.groupby("method", sort=False):
        estimate = statistics.Interval(own["iqm"], own["low"], own["high"])
        look = look_of(labels, label) | {"marker": "o", "markersize": 3, "markevery": [-1]}
        _band(axis, own["frame"], estimate, look)
    games = curves["games"].iloc[0]
    axis.set(title=f"{games} game{'s' * int(games > 1)}", ylabel=f"IQM of {of}")
    count_along_x(axis, "Frames")
    return figure


def improvement_figure(table: pd.DataFrame) -> Figure:
    """Each pair once, with the likelier winner first."""
    likelier = table.sort_values("probability", ascending=False, kind="stable")
    table = likelier[~likelier[["method", "over"]].apply(frozenset, axis=1).duplicated()]
    names = [
        "\n".join([*textwrap.wrap(row.method, 26), *textwrap.wrap(f"{word} {row.over}", 26)])
        for row in table.itertuples()
        for word in ["tied with" if row.probability == 0.5 else "over"]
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


def _band(axis: Axes, frames: Any, estimate: statistics.Interval, look: dict[str, Any]) -> None:
    axis.fill_between(frames, estimate.low, estimate.high, color=look["color"], alpha=0.2, lw=0)
    axis.plot(frames, estimate.value, **look)


def _with_legend(looks: Looks, width: float, height: float) -> Figure:
    """An empty figure, with room beneath for its legend."""
    texts = [textwrap.fill(label, int((width - 0.6) / _CHARACTER)) for label in looks]
    entry = 0.6 + _CHARACTER * max(len(line) for text in texts for line in text.splitlines())
    across = max(1, min(len(looks), int(width / entry)))
    lines = math.ceil(sum(text.count("\n") + 1 for text in texts) / across)
    figure = Figure(figsize=(width, height + 0.1 + _LINE * lines), layout="constrained")
    handles = [Line2D([], [], **look) for look in looks.values()]
    # Some releases of matplotlib drop an entry that starts with an underscore.
    legend = figure.legend(
        handles, ["-"] * len(texts), loc="outside lower center", ncols=across, frameon=False
    )
    for entry_text, text in zip(legend.get_texts(), texts, strict=True):
        entry_text.set_text(text)
    return figure
