"""A decision's posteriors, and how it came about. Use them under STYLE."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from pseudocount_jax.report.decisions.decision import Decision
from pseudocount_jax.report.style import COLOURS, panels

_TAIL = 1e-3


def posteriors_figure(decision: Decision, means: Any) -> Figure:
    """Each bell has the same height, so that a wide one shows beside a narrow one."""
    figure, (axis,) = panels(["What each arm's mean may be"], width=6, height=3)
    points = np.linspace(means.ppf(_TAIL), means.isf(_TAIL), 300)
    heights = means.pdf(points)
    for at, colour in _drawn(decision).items():
        bell = heights[:, at] / heights[:, at].max()
        axis.plot(points[:, at], bell, color=colour)
        axis.fill_between(points[:, at], bell, color=colour, alpha=0.15, lw=0)
    kind = "Rate of success" if decision.model == "bernoulli" else "Mean reward"
    axis.set(xlabel=kind, ylabel="Posterior density, over its peak", ylim=(0, 1.05))
    _add_legend(figure, decision)
    return figure


def over_time_figure(decision: Decision) -> Figure:
    titles = "Chance of being best", "Risk of stopping", "Exploration potential"
    figure, (chance, loss, potential) = panels(titles, width=3, height=2.8)
    for at, colour in _drawn(decision).items():
        own = decision.over_time[decision.over_time.arm == decision.arms.arm[at]]
        chance.plot(own.trials, own.probability_best, color=colour)
    risks = own.risk.where(np.isfinite(own.risk))
    loss.plot(own.trials, risks, color="0.2")
    loss.sharex(chance)
    potential.plot(own.trials, own.potential, color="0.2")
    chance.set_ylim(-0.02, 1.02)
    loss.axhline(decision.tolerance, color="0.3", linestyle="--", linewidth=0.8)
    loss.annotate(
        "tolerance", (0.02, decision.tolerance), xycoords=("axes fraction", "data"), va="bottom"
    )
    shown = np.array([decision.tolerance, *risks.dropna()])
    lowest = max(shown.min(), decision.tolerance / 100)
    loss.set(yscale="log", ylim=(lowest / 3, 3 * shown.max()))
    potential.set_yscale("log")
    for axis in (chance, loss, potential):
        axis.set(xscale="log", xlabel="Trials of all arms")
        _label_plainly(axis.xaxis, EngFormatter(sep=""))
    for axis in (loss, potential):
        _label_plainly(axis.yaxis, "{x:g}")
    _add_legend(figure, decision)
    return figure


def _label_plainly(axis: Axis, labels: Any) -> None:
    """A logarithmic axis would write its labels as mathematics, which STYLE turns off."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
    axis.set_major_formatter(labels)
    axis.set_minor_locator(NullLocator())


def _drawn(decision: Decision) -> dict[int, str]:
    """The arms that are likeliest to be best, in the log's order, with a colour each."""
    likeliest = decision.arms.probability_best.nlargest(len(COLOURS)).index
    return dict(zip(sorted(likeliest), COLOURS, strict=False))


def _add_legend(figure: Figure, decision: Decision) -> None:
    names = decision.arms.arm[list(_drawn(decision))]
    is_all = len(names) == len(decision.arms)
    legend = figure.legend(
        figure.axes[0].lines,
        ["arm"] * len(names),  # matplotlib would leave out a name that starts with _
        loc="outside right center",
        frameon=False,
        title=None if is_all else f"{len(names)} of {len(decision.arms):,} arms",
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(textwrap.fill(name, 24, max_lines=2, placeholder="…"))
