"""Figures 1 and 2 of Leike 2016, and how well the best arm is named, from their tables."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pseudocount_jax.report.style import COLOURS, count_along_x, legend_beside, panels

# In the order of their colours.
LABELS = {
    "minep": "MinEP",
    "thompson": "Thompson sampling",
    "ucb1": "UCB1",
    "ocucb": "OCUCB",
    "epsilon_greedy": "ε-greedy",
    "round_robin": "Round robin",
    "optimal": "Optimal arm",
    "information_gain": "Information gain",
    "top_two_thompson": "Top-two Thompson",
    "successive_halving": "Successive halving",
}
# Their regret is linear by design, and would flatten the other curves.
_PURE_EXPLORERS = ("round_robin", "information_gain", "top_two_thompson", "successive_halving")


def potential_figure(table: pd.DataFrame) -> Figure:
    figure, (axis,) = panels(
        ["Exploration potential: mean and one deviation"], width=7.5, height=4.5
    )
    _draw(axis, table, "potential")
    steps = np.array([1, table.step.max()])
    reference = table.potential_mean.max() * steps**-0.5
    axis.plot(steps, reference, "--", color="0.3", linewidth=1, label="$t^{-1/2}$")
    axis.set(xscale="log", yscale="log", xlabel="Steps", ylabel="Exploration potential")
    axis.set_ylim(bottom=0.7 * min(table.potential_mean.min(), reference[-1]))
    legend_beside(figure, axis)
    return figure


def regret_figure(table: pd.DataFrame) -> Figure:
    figure, (axis,) = panels(["Regret: mean and one deviation"], width=7.5, height=4.5)
    _draw(axis, table, "regret")
    highest = table.regret_mean[~table.algorithm.isin(_PURE_EXPLORERS)].max()
    axis.set(ylabel="Pseudo-regret", ylim=(0, 1.3 * highest if highest > 0 else None))
    count_along_x(axis, "Steps")
    legend_beside(figure, axis)
    return figure


def best_arm_figure(table: pd.DataFrame) -> Figure:
    figure, axes = panels(
        ["Mean simple regret", "Share of seeds that name the best arm"], width=5, height=4
    )
    for axis, measure in zip(axes, ("simple_regret", "names_best"), strict=True):
        _draw(axis, table, measure, band=False)
        axis.set(xscale="log", xlabel="Steps", ylim=(0, None))
    legend_beside(figure, axes[0])
    return figure


def _draw(axis: Axes, table: pd.DataFrame, measure: str, *, band: bool = True) -> None:
    order = list(dict.fromkeys([*LABELS, *table.algorithm]))
    for name, rows in table.groupby("algorithm", sort=False):
        lap, at = divmod(order.index(name), len(COLOURS))
        colour = COLOURS[at]
        mean, spread = rows[f"{measure}_mean"], rows[f"{measure}_std"]
        # Information gain pulls as round robin does, and a solid line would hide it.
        dashes = ":" if name == "information_gain" else ("-", "--", "-.")[lap % 3]
        axis.plot(
            rows.step,
            mean,
            dashes,
            color=colour,
            label=_label(name),
        )
        if band:
            axis.fill_between(
                rows.step, mean - spread, mean + spread, color=colour, alpha=0.13, lw=0
            )


def _label(name: str) -> str:
    """A factory's name loses its start where it is long. A legend leaves out one that starts _."""
    own = name.removeprefix("__main__:").lstrip("_")
    return LABELS.get(name, own if len(own) <= 30 else f"…{own[-29:]}")
