"""Figures 2 and 3 of Bellemare et al., at sizes that two cores can afford.

Stop it at any moment, and the same command goes on. It ends by writing `reference.csv`, which is
the table that ships as `pseudocount_jax/report/reference.csv`, and its figure.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

import pseudocount_jax as pc
from experiments.campaign import finished_sweep, parser_for, save_table, size, sweep_options
from pseudocount_jax.folder.reader import find_runs
from pseudocount_jax.report.known_world import GAME
from pseudocount_jax.report.reference import EVERY, PPO_EPISODE_STEPS
from pseudocount_jax.report.style import COLOURS, count_along_x, legend_beside, panels

FIRST_SEED = 300
# An agent that cannot die or get out of a room would else spend 27,000 steps there.
PPO = {"agent": "ppo", "max_episode_steps": PPO_EPISODE_STEPS}
# The paper's rule, with smaller frames, a smaller network and a quarter of its updates.
DQN: dict[str, Any] = {"agent": "dqn", "preset": "paper", "network": "medium", "frame_size": 42}
DQN |= {"num_envs": 8, "rollout_steps": 16, "update_every": 16}
METHODS: dict[str, dict[str, Any]] = {
    "PPO with CTS": PPO | {"bonus": "cts"},
    "PPO": PPO | {"bonus": "none"},
    "DQN with CTS": DQN | {"bonus": "cts"},
    "DQN": DQN | {"bonus": "none"},
}
GAMES = {2: ["Freeway", "Venture", "Hero", "PrivateEye"], 3: [GAME]}
# By figure and method, the seeds and the frames of each.
SIZES = {
    2: {"PPO with CTS": (1, 10**7), "PPO": (1, 10**7)},
    3: {
        "PPO with CTS": (3, 5 * 10**7),
        "PPO": (1, 2 * 10**7),
        "DQN with CTS": (1, 5 * 10**7),
        "DQN": (1, 5 * 10**7),
    },
}
# By frames, the paper's DQN with CTS on Montezuma's Revenge.
PAPER = {"rooms": {5 * 10**7: 15}, "score": {5 * 10**7: 2461}}


def tabulate(runs: Iterable[pc.runs.Results]) -> pd.DataFrame:
    """Each seed's curves, as far as it has come."""
    tables = []
    for run in runs:
        frames = np.arange(EVERY, run.frames + 1, EVERY)
        curves = run.seeds, run.frames_reached(), run.scores_at(frames), run.rooms_at(frames)
        for seed, reached, scores, rooms in zip(*curves, strict=True):
            names = {"game": run.settings["env"], "method": run.settings["label"], "seed": seed}
            table = pd.DataFrame(names | {"frame": frames, "score": scores, "rooms": rooms})
            tables.append(table[frames <= reached].dropna(subset="score"))
    return pd.concat(tables).round({"score": 2}).astype({"rooms": "Int64"})


def draw_seeds(axis: Axes, rows: pd.DataFrame, column: str) -> None:
    for colour, method in zip(COLOURS, METHODS, strict=False):
        for index, (_, own) in enumerate(rows[rows["method"] == method].groupby("seed")):
            label = None if index else method
            axis.plot(own["frame"], own[column].astype(float), color=colour, label=label)


def figure_2(table: pd.DataFrame) -> Figure:
    figure, axes = panels(GAMES[2], width=2.8, height=2.8)
    for axis, game in zip(axes, GAMES[2], strict=True):
        draw_seeds(axis, table[table["game"] == game], "score")
        count_along_x(axis, "Frames")
    axes[0].set_ylabel("Score, mean of the last 100 episodes")
    legend_beside(figure, axes[0])
    return figure


def figure_3(table: pd.DataFrame) -> Figure:
    titles = {"rooms": "Rooms seen", "score": "Score, mean of the last 100 episodes"}
    figure, axes = panels(list(titles.values()), width=4.6, height=3.2)
    for axis, column in zip(axes, titles, strict=True):
        draw_seeds(axis, table[table["game"] == GAME], column)
        points = zip(*PAPER[column].items(), strict=True)
        axis.plot(*points, "D", color="0.35", label="DQN with CTS,\nas published")
        count_along_x(axis, "Frames")
    axes[0].set_ylim(bottom=0)
    axes[0].yaxis.set_major_locator(MaxNLocator(integer=True))
    legend_beside(figure, axes[0])
    figure.suptitle("Montezuma's Revenge, with a line for each seed")
    return figure


def write_results(out: Path, figure: int) -> None:
    table = tabulate(map(pc.runs.load, find_runs(out)))
    save_table(table, out / "reference.csv")
    {2: figure_2, 3: figure_3}[figure](table).savefig(out / f"figure_{figure}.png")
    print(table.groupby(["game", "method", "seed"]).last().to_string())


def main() -> None:
    parser = parser_for("long_runs", __doc__)
    parser.add_argument("--figure", type=int, choices=SIZES, default=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, help="only these")
    parser.add_argument("--frames", type=size, default="50M", help="stop each seed by then")
    parser.add_argument("--draw-only", action="store_true", help="draw what has run so far")
    options, launch = sweep_options(parser)
    methods = {
        name: METHODS[name] | {"seeds": seeds, "frames": min(frames, options.frames)}
        for name, (seeds, frames) in SIZES[options.figure].items()
        if name in (options.methods or METHODS)
    }
    if not methods:
        parser.error(f"Figure {options.figure} has only {list(SIZES[options.figure])}.")
    if not options.draw_only:
        finished_sweep(
            options.out / f"figure_{options.figure}",
            games=GAMES[options.figure],
            methods=methods,
            **{"first_seed": FIRST_SEED, "log_every": 20_000, "seeds_per_job": 1} | launch,
        )
    write_results(options.out, options.figure)


if __name__ == "__main__":
    main()
