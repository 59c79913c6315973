"""Draws what `long_runs` found."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from pseudocount_jax.report.known_world import ROOM_CORNERS, frame_pyramid
from pseudocount_jax.report.style import COLOURS, DPI, count_along_x, legend_beside, panels

SCORE = "Score, mean of the last 100 episodes"
# The frames and the value of the paper's DQN with CTS on Montezuma's Revenge.
PAPER = {"rooms": (5 * 10**7, 15), "score": (5 * 10**7, 2461)}


def figure_2(table: pd.DataFrame, games: Sequence[str], methods: Sequence[str]) -> Figure:
    games = [game for game in games if (table["game"] == game).any()]
    figure, axes = panels(games, width=3.4, height=2.8)
    for axis, game in zip(axes, games, strict=True):
        draw_seeds(axis, table[table["game"] == game], "score", methods)
        count_along_x(axis, "Frames")
    axes[0].set_ylabel(SCORE, fontsize=8)
    legend_beside(figure, axes[0])
    return figure


def figure_3(table: pd.DataFrame, rooms: pd.DataFrame, methods: Sequence[str]) -> Figure:
    """Each method's rooms on a plan of the first level, and a curve for each seed beneath."""
    figure = Figure(figsize=(9.6, 5.2), dpi=DPI, layout="constrained")
    figure.suptitle("Montezuma's Revenge: the rooms that each method saw")
    above, below = figure.subfigures(2, height_ratios=(2, 4.2))
    drawn = [method for method in methods if (rooms["method"] == method).any()]
    for axis, method in zip(above.subplots(1, len(drawn), squeeze=False)[0], drawn, strict=True):
        own = rooms[rooms["method"] == method]
        draw_rooms(axis, own, COLOURS[methods.index(method)])
        *most, last = own.groupby("seed").size().astype(str)
        counts = f"{', '.join(most)} and {last}" if most else last
        axis.set_title(f"{method}\n{counts} room{'s' * (counts != '1')}", fontsize=10)
    titles = {"rooms": "Rooms seen", "score": SCORE}
    for axis, column in zip(axes := below.subplots(1, 2), titles, strict=True):
        draw_seeds(axis, table, column, methods)
        axis.plot(*PAPER[column], "D", color="0.35", label="DQN with CTS, as published")
        axis.set_title(titles[column], fontsize=10)
        axis.spines[["top", "right"]].set_visible(False)
        count_along_x(axis, "Frames")
    axes[0].set_ylim(bottom=0)
    axes[0].yaxis.set_major_locator(MaxNLocator(6, integer=True))
    entries = axes[0].get_legend_handles_labels()
    below.legend(*entries, loc="outside lower center", ncols=len(entries[0]), frameon=False)
    return figure


def draw_seeds(axis: Axes, rows: pd.DataFrame, column: str, methods: Sequence[str]) -> None:
    for colour, method in zip(COLOURS, methods, strict=False):
        for index, (_, own) in enumerate(rows[rows["method"] == method].groupby("seed")):
            label = None if index else method
            axis.plot(own["frame"], own[column].astype(float), color=colour, label=label, lw=1.2)


def draw_rooms(axis: Axes, rooms: pd.DataFrame, colour: str) -> None:
    """Of several seeds, a room has the number that saw it, and is darker for more."""
    visitors, seeds = rooms["room"].value_counts(), rooms["seed"].nunique()
    for room, (left, top) in ROOM_CORNERS.items():
        share = visitors.get(room, 0) / seeds
        shade = (colour, 0.25 + 0.75 * share) if share else "0.9"
        axis.add_patch(Rectangle((left, top), 1, 1, fc=shade, ec="white"))
        if share and seeds > 1:
            middle = left + 0.5, top + 0.5
            axis.text(*middle, str(visitors[room]), ha="center", va="center", c="white", size=8)
    frame_pyramid(axis)
