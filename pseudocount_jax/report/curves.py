"""A run's own figure: score, rooms and bonus over frames, a line for each seed."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pseudocount_jax.folder.reader import RECENT_EPISODES, Results
from pseudocount_jax.report.style import COLOURS, count_along_x, legend_beside, panels


def curves_figure(results: Results) -> Figure:
    episodes, metrics = pd.DataFrame(results.episodes), pd.DataFrame(results.metrics)
    titles = {
        "return": f"Score, mean of the last {RECENT_EPISODES} episodes",
        **({"rooms": "Rooms seen"} if "rooms" in metrics else {}),
        "bonus": "Bonus per step",
    }
    figure, row = panels(list(titles.values()))
    axes = dict(zip(titles, row, strict=True))

    def style(seed: int) -> dict:
        return {"color": COLOURS[(seed - results.seeds[0]) % len(COLOURS)], "alpha": 0.8}

    for seed, rows in episodes.groupby("seed"):
        score = rows["return"].rolling(RECENT_EPISODES, min_periods=1).mean()
        axes["return"].plot(rows["frame"], score, **style(seed))
    for seed, rows in metrics.groupby("seed"):
        label = f"seed {seed}" + ", failed" * (seed in results.failures)
        axes["bonus"].plot(rows["frame"], rows["bonus"], label=label, **style(seed))
        for axis in row if seed in results.failures else []:
            axis.axvline(rows["frame"].max(), linestyle=":", **style(seed))
        if "rooms" in axes:
            axes["rooms"].step(rows["frame"], rows["rooms"], where="post", **style(seed))

    for axis in row:
        axis.set_xlim(right=axes["bonus"].get_xlim()[1])
        count_along_x(axis, "Frames")
    if "rooms" in axes:
        axes["rooms"].set_ylim(bottom=0)
        axes["rooms"].yaxis.set_major_locator(MaxNLocator(integer=True))
    if (metrics["bonus"] > 0).any():
        axes["bonus"].set_yscale("log")
    if 0 < metrics["seed"].nunique() <= len(COLOURS):
        legend_beside(figure, axes["bonus"])
    title = "{env}: {agent} ({preset}), bonus {bonus}".format(**results.settings)
    if results.failures:
        title += f". Failed seeds: {len(results.failures)}, at the dotted lines"
    figure.suptitle(title, parse_math=False)
    return figure
