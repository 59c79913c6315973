"""PPO with self-imitation and a bonus head on a sparse Atari game, with CTS and without."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

import pseudocount_jax as pc
from experiments.campaign import finished_sweep, parser_for, size, sweep_options
from pseudocount_jax.envs.games import find_game
from pseudocount_jax.report.known_world import GAME, pyramids
from pseudocount_jax.report.style import COLOURS, count_along_x, legend_beside, panels

AGENT = "PPO with self-imitation and a bonus head"  # the `quick` preset on Atari
LABELS = {"cts": "CTS bonus", "none": "No bonus"}
POINTS = 40


def tabulate(game: str, runs: dict[str, list[pc.runs.Results]], frames: int) -> pd.DataFrame:
    points = np.linspace(0, frames, POINTS + 1, dtype=int)[1:]
    return pd.concat(
        pd.DataFrame(
            {"game": game, "bonus": bonus, "seed": seed, "frame": points}
            | {"rooms": rooms, "score": scores}
        )
        for bonus, jobs in runs.items()
        for job in jobs
        for seed, rooms, scores in zip(
            job.seeds, job.rooms_at(points), job.scores_at(points), strict=True
        )
    )


def draw(table: pd.DataFrame) -> Figure:
    titles = {"rooms": "Rooms seen", "score": "Score, mean of the last 100 episodes"}
    figure, axes = panels(list(titles.values()), width=4.6, height=3.2)
    for axis, column in zip(axes, titles, strict=True):
        for colour, (bonus, rows) in zip(COLOURS, table.groupby("bonus"), strict=False):
            seeds = rows.pivot(index="frame", columns="seed", values=column)
            axis.plot(seeds, color=colour, linewidth=0.8, alpha=0.5)
            axis.plot(seeds.median(axis=1), color=colour, linewidth=2.5, label=LABELS[bonus])
        count_along_x(axis, "Frames")
    axes[0].set_ylim(bottom=0)
    axes[0].yaxis.set_major_locator(MaxNLocator(integer=True))
    legend_beside(figure, axes[0])
    seeds = table["seed"].nunique()
    drawn = f"{seeds} seeds and their median" if seeds > 1 else "one seed"
    figure.suptitle(f"{AGENT}, on {table['game'].iloc[0]}: {drawn}")
    return figure


def main() -> None:
    parser = parser_for("sparse_games", __doc__)
    parser.add_argument("--game", default=GAME, help="one whose rooms are known")
    parser.add_argument("--bonuses", nargs="+", choices=LABELS, default=list(LABELS))
    parser.add_argument("--frames", type=size, default="2M", help="of each seed; more extends them")
    parser.add_argument("--seeds", type=size, default=5, help="counted from 200")
    parser.add_argument("--redraw", type=Path, metavar="CSV", help="draw this, and train nothing")
    options, launch = sweep_options(parser)
    if options.redraw:
        draw(pd.read_csv(options.redraw)).savefig(options.out / f"{options.redraw.stem}.png")
        return

    game = find_game(options.game)
    sweep = finished_sweep(
        options.out,
        games=[game],
        methods={bonus: {"bonus": bonus} for bonus in options.bonuses},
        **{"frames": options.frames, "seeds": options.seeds, "first_seed": 200},
        **{"seeds_per_job": 1} | launch,
    )
    runs = {bonus: sweep[game, bonus] for bonus in options.bonuses}
    table, name = tabulate(game, runs, options.frames), f"{game}-{options.frames / 1e6:g}M"
    table.to_csv(options.out / f"{name}.csv", index=False, float_format="%.5g")
    draw(table).savefig(options.out / f"{name}.png")
    if game == GAME:
        columns = {
            LABELS[bonus]: [(seed, job) for job in jobs for seed in job.seeds]
            for bonus, jobs in runs.items()
        }
        figure = pyramids(columns)
        figure.suptitle(AGENT)
        figure.savefig(options.out / f"{name}-known-world.png")
    print(table[table["frame"] == options.frames].to_string(index=False))


if __name__ == "__main__":
    main()
