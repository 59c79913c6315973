"""Figure 4 of Bellemare et al.: A2C on 60 games, with and without the bonus."""

import numpy as np
import pandas as pd

from experiments.campaign import finished_sweep, parser_for, scores_at, size, sweep_options
from experiments.random_play import random_score
from pseudocount_jax.envs.games import find_game
from pseudocount_jax.report.style import COLOURS, count_along_x, legend_beside, panels

# Atari-57, with Carnival, Elevator Action and Pooyan.
GAMES = """
Alien Amidar Assault Asterix Asteroids Atlantis BankHeist BattleZone BeamRider Berzerk Bowling
Boxing Breakout Carnival Centipede ChopperCommand CrazyClimber Defender DemonAttack DoubleDunk
ElevatorAction Enduro FishingDerby Freeway Frostbite Gopher Gravitar Hero IceHockey Jamesbond
Kangaroo Krull KungFuMaster MontezumaRevenge MsPacman NameThisGame Phoenix Pitfall Pong Pooyan
PrivateEye Qbert Riverraid RoadRunner Robotank Seaquest Skiing Solaris SpaceInvaders StarGunner
Surround Tennis TimePilot Tutankham UpNDown Venture VideoPinball WizardOfWor YarsRevenge Zaxxon
""".split()  # noqa: SIM905
METHODS = {"A2C": {"bonus": "none"}, "A2C+": {"bonus": "cts"}}


def normalised(scores: np.ndarray, random: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """[games, times] scores, with the lesser of two [games] baselines at 0 and the greater at 1.

    A game whose baselines are equal has no scale, and is NaN.
    """
    span = np.where(plain == random, np.nan, abs(plain - random))
    return (scores - np.minimum(random, plain)[:, None]) / span[:, None]


def fails_to_learn(scores: np.ndarray, random: np.ndarray) -> np.ndarray:
    """Not 50% better than random, which for a negative score means half way to 0."""
    return ~((scores > random) & (scores >= random + abs(random) / 2))


def main() -> None:
    parser = parser_for("sixty_games", __doc__)
    parser.add_argument("--games", nargs="+", default=GAMES, help="to summarise")
    parser.add_argument("--preset", default="paper", help="of A2C")
    parser.add_argument("--frames", type=size, default="200M", help="of each seed")
    parser.add_argument("--seeds", type=size, default=1, help="averaged within a game")
    parser.add_argument("--max-episode-steps", type=size, default=27_000, help="lower it if small")
    parser.add_argument("--random-episodes", type=size, default=100, help="for the baseline")
    options, launch = sweep_options(parser)
    names = ("preset", "frames", "seeds", "max_episode_steps")
    shared = {"agent": "a2c"} | {name: getattr(options, name) for name in names}
    games = list(dict.fromkeys(map(find_game, options.games)))
    runs = finished_sweep(options.out, games=games, methods=METHODS, **shared, **launch)

    frames = np.linspace(0, options.frames, 101)
    scores = {
        method: [scores_at(runs[game, method], frames).mean(axis=0) for game in games]
        for method in METHODS
    }
    baselines = [
        random_score(options.out / game, game, options.random_episodes, options.max_episode_steps)
        for game in games
    ]
    table = pd.DataFrame({"game": games, "random": baselines})
    table = table.assign(**{method: np.array(rows)[:, -1] for method, rows in scores.items()})
    table.to_csv(options.out / "sixty_games.csv", index=False)
    if unended := table.game[table.isna().any(axis=1)].tolist():
        parser.error(
            f"No episode ended in {unended}. Raise --frames, or lower --max-episode-steps."
        )

    random, plain = table["random"].to_numpy(), table["A2C"].to_numpy()
    scaled = plain != random
    title = f"{scaled.sum()} games ({options.preset} preset): median and quartiles"
    figure, (axis,) = panels([title], width=6)
    for colour, (method, rows) in zip(COLOURS, scores.items(), strict=False):
        curves = pd.DataFrame(normalised(np.array(rows), random, plain)[scaled]).dropna(axis=1)
        lower, median, upper = curves.quantile([0.25, 0.5, 0.75]).to_numpy()
        axis.plot(frames[curves.columns], median, color=colour, label=method)
        axis.fill_between(frames[curves.columns], lower, upper, color=colour, alpha=0.25, lw=0)
        failed = fails_to_learn(table[method].to_numpy(), random).sum()
        print(
            f"{method}: median {median[-1]:.3g}; fails to learn in {failed} of {len(table)} games"
        )
    print(f"Left out of the median, as A2C equals random there: {table.game[~scaled].tolist()}")
    axis.set_ylabel("Normalised score")
    count_along_x(axis, "Frames")
    legend_beside(figure, axis)
    figure.savefig(options.out / "sixty_games.png")


if __name__ == "__main__":
    main()
