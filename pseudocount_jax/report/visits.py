"""A map of where an agent has been in a grid world."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pseudocount_jax.report.style import panels


def visits_figure(visits: np.ndarray, title: str) -> Figure:
    """`visits` [rows, columns] counts steps. A cell that was never entered is white."""
    figure, (axis,) = panels([title], width=4.6, height=4.0)
    image = axis.imshow(np.ma.masked_equal(visits, 0), norm=LogNorm(1, max(visits.max(), 10)))
    figure.colorbar(image, label="Steps spent there")
    axis.set(xlabel="Column", ylabel="Row")
    for side in (axis.xaxis, axis.yaxis):
        side.set_major_locator(MaxNLocator(integer=True))
    return figure
