"""Figure 2 of Bellemare et al.: DQN on five hard games, plain, optimistic, and with the bonus."""

import numpy as np

from experiments.campaign import finished_sweep, parser_for, scores_at, size, sweep_options
from pseudocount_jax.envs.games import find_game
from pseudocount_jax.report.style import COLOURS, count_along_x, legend_beside, panels

GAMES = ("MontezumaRevenge", "Freeway", "Venture", "Hero", "PrivateEye")
METHODS = {
    "none": {"bonus": "none"},
    "optimistic": {"bonus": "none", "optimistic": True},
    "bonus": {"bonus": "cts"},
}


def main() -> None:
    parser = parser_for("hard_games", __doc__)
    parser.add_argument("--games", nargs="+", default=GAMES, help="a panel for each")
    parser.add_argument("--preset", default="paper", help="of DQN")
    parser.add_argument("--frames", type=size, default="100M", help="of each trial")
    parser.add_argument("--seeds", type=size, default=5, help="trials of each method")
    parser.add_argument("--max-episode-steps", type=size, default=27_000, help="lower it if small")
    options, launch = sweep_options(parser)
    names = ("preset", "frames", "seeds", "max_episode_steps")
    shared = {"agent": "dqn"} | {name: getattr(options, name) for name in names}
    games = list(dict.fromkeys(map(find_game, options.games)))
    runs = finished_sweep(options.out, games=games, methods=METHODS, **shared, **launch)

    frames = np.linspace(0, options.frames, 101)
    figure, axes = panels(games, width=3, height=3)
    for axis, game in zip(axes, games, strict=True):
        for colour, method in zip(COLOURS, METHODS, strict=False):
            scores = scores_at(runs[game, method], frames)
            least, lower, upper, most = np.quantile(scores, [0, 0.25, 0.75, 1], axis=0)
            axis.plot(frames, scores.mean(axis=0), color=colour, label=method)
            axis.fill_between(frames, lower, upper, color=colour, alpha=0.25, linewidth=0)
            axis.plot(frames, least, ":", frames, most, ":", color=colour, linewidth=0.8)
            print(f"{game}, {method}: scores {scores[:, -1].round(1).tolist()}")
        count_along_x(axis, "Frames")
    axes[0].set_ylabel("Score")
    legend_beside(figure, axes[0])
    figure.suptitle(f"DQN ({options.preset}), {options.seeds} trials: mean, quartiles and extremes")
    figure.savefig(options.out / "hard_games.png")


if __name__ == "__main__":
    main()
