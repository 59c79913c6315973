"""Figures 2 and 3 of Bellemare et al., at sizes that two cores can afford.

Stop it at any moment, and the same command goes on. It ends by writing its figure, and the two
files that ship with the package: `reference.csv`, and the best seed's network as `montezuma.npz`.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import finished_sweep, parser_for, save_table, size, sweep_options
from experiments.long_run_figures import figure_2, figure_3
from pseudocount_jax.folder.reader import find_runs
from pseudocount_jax.report.known_world import GAME
from pseudocount_jax.report.reference import EVERY, PPO_EPISODE_STEPS
from pseudocount_jax.runs.evaluation.shipped import NETWORK, save_network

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
BEST = "PPO with CTS"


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


def rooms_seen(runs: Iterable[pc.runs.Results]) -> dict[str, list[set[int]]]:
    """By method, the rooms of each seed."""
    seen: dict[str, list[set[int]]] = {}
    for run in runs:
        own = seen.setdefault(run.settings["label"], [])
        own += [set(run.room_pictures(seed)) for seed in run.seeds]
    return seen


def best_seed(runs: Iterable[pc.runs.Results]) -> tuple[Path, int] | None:
    """The folder and seed of our best method's highest final score."""
    finals = [
        (score, run.folder, int(seed))
        for run in runs
        if run.settings["label"] == BEST
        for seed, score in zip(run.seeds, run.final_scores(), strict=True)
        if np.isfinite(score)
    ]
    return max(finals)[1:] if finals else None


def write_results(out: Path, figure: int) -> None:
    runs = [pc.runs.load(folder) for folder in find_runs(out)]
    table = tabulate(runs)
    save_table(table, out / "reference.csv")
    print(table.groupby(["game", "method", "seed"]).last().to_string())
    if figure == 2:
        figure_2(table, GAMES[2], list(METHODS)).savefig(out / "figure_2.png")
        return
    runs = [run for run in runs if run.settings["env"] == GAME]
    figure_3(table, rooms_seen(runs), list(METHODS)).savefig(out / "figure_3.png")
    if best := best_seed(runs):
        save_network(out / NETWORK.name, pc.runs.load_seed(*best))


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
