"""Figure 3 of Bellemare et al. 2016: the rooms of Montezuma's Revenge that each seed has seen."""

import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter

from pseudocount_jax._common.checks import check_size
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import Results
from pseudocount_jax.folder.reader import SeedResults
from pseudocount_jax.report.style import DPI

GAME = "MontezumaRevenge"
_PYRAMID = (range(3), range(3, 8), range(8, 15), range(15, 24))
# By room, its left and top, where each room is 1 × 1.
ROOM_CORNERS = {
    room: (place - len(rooms) / 2, top)
    for top, rooms in enumerate(_PYRAMID)
    for place, room in enumerate(rooms)
}
_ROOM_ASPECT = 0.8
_SEEDS_SHOWN = 5


def known_world(runs: Mapping[str, Results], *, max_seeds: int = _SEEDS_SHOWN) -> Figure:
    """The pyramid of rooms, drawn from observations that each seed made while it trained.

    Args:
        runs: Montezuma's Revenge runs by label. Each gets a column.
        max_seeds: each run's first so many seeds get a row.
    """
    if not runs or any(results.settings["env"] != GAME for results in runs.values()):
        raise InputError(f"The known world is a map of {GAME}. Give one or more runs of that game.")
    columns = {label: [(seed, run) for seed in run.seeds] for label, run in runs.items()}
    return pyramids(columns, check_size("max_seeds", max_seeds))


def pyramids(
    columns: Mapping[str, Sequence[tuple[int, SeedResults]]], max_seeds: int = _SEEDS_SHOWN
) -> Figure:
    """Each column is a list of seeds, with the runs that hold them."""
    rows = min(max_seeds, max(map(len, columns.values())))
    figure = Figure(figsize=(3.4 * len(columns), 1.55 * rows), dpi=2 * DPI, layout="constrained")
    grid = figure.add_gridspec(rows, len(columns))
    for column, (label, seeds) in enumerate(columns.items()):
        for row, (seed, results) in enumerate(seeds[:rows]):
            axis, pictures = figure.add_subplot(grid[row, column]), results.room_pictures(seed)
            _draw_pyramid(axis, pictures)
            rooms = f"{len(pictures)} room{'s' * (len(pictures) != 1)}"
            frames = EngFormatter(sep="")(
                float(f"{results.frames_reached()[seed - results.seeds[0]]:.3g}")
            )
            title = textwrap.fill(f"{label}, seed {seed}: {rooms} by {frames} frames", 52)
            axis.set_title(title, parse_math=False, fontsize=8)
    return figure


def _draw_pyramid(axis: Axes, pictures: Mapping) -> None:
    for room, (left, top) in ROOM_CORNERS.items():
        if room in pictures:
            extent = (left, left + 1, top + 1, top)
            axis.imshow(pictures[room], cmap="gray", vmin=0, vmax=200, extent=extent)
        axis.add_patch(
            Rectangle((left, top), 1, 1, fill=room not in pictures, fc="0.9", ec="white")
        )
    frame_pyramid(axis)


def frame_pyramid(axis: Axes) -> None:
    half_width = len(_PYRAMID[-1]) / 2
    axis.set(xlim=(-half_width, half_width), ylim=(len(_PYRAMID), 0), aspect=_ROOM_ASPECT)
    axis.set_axis_off()
