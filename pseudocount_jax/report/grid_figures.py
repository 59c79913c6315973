"""The score against one axis of a grid. Use it under `paper_figures.STYLE`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pseudocount_jax.report.metrics import OF_SCORE, Metric
from pseudocount_jax.report.paper_figures import Looks, look_of, panels_by_game

# Values that span this ratio go on a logarithmic scale.
_WIDE = 8


def grid_figure(
    name: str,
    table: pd.DataFrame,
    untuned: pd.DataFrame,
    labels: Sequence[str],
    metric: Metric = OF_SCORE,
) -> Figure:
    """`table` has the rows of `tuning.grid_table` for the axis `name`.

    A line joins the best score at each value, and dots show the other axes' other values. The
    `untuned` rows of the summary are level lines.
    """
    untuned = untuned[untuned["game"].isin(table["game"])]
    looks: Looks = {
        label: look_of(labels, label) for label in (*table["method"], *untuned["method"])
    }
    for label in table["method"].unique():
        looks[label] |= {"marker": "o", "markersize": 3}
    figure, panels = panels_by_game(table["game"].unique(), looks, name, metric.label)
    for game, axis in panels.items():
        rows = table[table["game"] == game]
        places = _lay_out(axis, rows["value"].tolist())
        for label, own in rows.assign(place=places).groupby("method", sort=False):
            best = own.loc[(metric.sign * own["score"]).groupby(own["place"]).idxmax()]
            others, colour = own.drop(best.index), looks[label]["color"]
            axis.vlines(best["place"], best["low"], best["high"], colour, linewidth=3, alpha=0.3)
            axis.plot(best["place"], best["score"], **looks[label])
            axis.plot(others["place"], others["score"], ".", color=colour, markersize=3, alpha=0.5)
        for row in untuned[untuned["game"] == game].itertuples():
            axis.axhline(row.score, **looks[row.method])
            if not np.isnan(row.low):
                axis.axhspan(row.low, row.high, color=looks[row.method]["color"], alpha=0.12, lw=0)
    return figure


def _lay_out(axis: Axes, values: Sequence[Any]) -> list[float]:
    """Marks each value along x, and returns its place."""
    if all(type(value) in (int, float) and np.isfinite(value) for value in values):
        places, texts = list(map(float, values)), [f"{value:g}" for value in values]
        if positive := [place for place in places if place > 0]:
            if min(places) > 0 and max(places) >= _WIDE * min(places):
                axis.set_xscale("log")
            elif min(places) == 0 and max(places) >= _WIDE * min(positive):
                axis.set_xscale("symlog", linthresh=min(positive), linscale=0.5)
    else:
        texts = list(map(str, values))
        places = [float(list(dict.fromkeys(texts)).index(text)) for text in texts]
    ticks = dict(sorted(zip(places, texts, strict=True)))
    axis.set_xticks(list(ticks), list(ticks.values()), rotation=45 if len(ticks) > 7 else 0)
    axis.minorticks_off()
    axis.margins(x=0.1)
    return places
