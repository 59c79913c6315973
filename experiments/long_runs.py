"""Figures 2 and 3 of Bellemare et al., at sizes that two cores can afford.

Stop it at any moment, and the same command goes on. It ends by writing its figure, the tables
behind that, and the best seed's network as `montezuma.npz`.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import pseudocount_jax as pc
from experiments.campaign import finished_sweep, parser_for, size, sweep_options
from experiments.long_run_figures import figure_2, figure_3
from experiments.long_run_tables import SEED, SHIPPED, Tables, merged, shipped, tabulate
from pseudocount_jax.folder.reader import find_runs
from pseudocount_jax.report.known_world import GAME
from pseudocount_jax.report.reference import PPO_EPISODE_STEPS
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


def best_seed(runs: Iterable[pc.runs.Results]) -> tuple[Path, int] | None:
    """The folder and seed of our best method's highest final score."""
    finals = [
        (score, run.folder, int(seed))
        for run in runs
        if (run.settings["env"], run.settings["label"]) == (GAME, BEST)
        for seed, score in zip(run.seeds, run.final_scores(), strict=True)
        if np.isfinite(score)
    ]
    return max(finals)[1:] if finals else None


def draw(tables: Tables, figure: int, path: Path) -> None:
    curves, rooms = (table[table["game"].isin(GAMES[figure])] for table in tables)
    if curves.empty:
        sys.exit(f"No run of Figure {figure} has a score yet. Run it for more frames.")
    print(curves.groupby(SEED).last().to_string())
    if figure == 2:
        drawn = figure_2(curves, GAMES[2], list(METHODS))
    else:
        drawn = figure_3(curves, rooms, list(METHODS))
    drawn.savefig(path)


def main() -> None:
    parser = parser_for("long_runs", __doc__)
    parser.add_argument("--figure", type=int, choices=SIZES, default=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, help="only these")
    parser.add_argument("--frames", type=size, default="50M", help="stop each seed by then")
    parser.add_argument("--draw-only", action="store_true", help="draw what has run so far")
    parser.add_argument("--ours", action="store_true", help="run nothing, and draw our own runs")
    parser.add_argument("--ship", action="store_true", help="add these runs to our own tables")
    options, launch = sweep_options(parser)
    if options.ours:
        draw(shipped(), options.figure, options.out / f"our_figure_{options.figure}.png")
        return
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
    runs = [pc.runs.load(folder) for folder in find_runs(options.out)]
    tables = tabulate(runs)
    tables.save(options.out / path.name for path in SHIPPED)
    draw(tables, options.figure, options.out / f"figure_{options.figure}.png")
    if options.ship:
        merged(shipped(), tables).save(SHIPPED)
    if options.figure == 3 and (best := best_seed(runs)):
        save_network(options.out / NETWORK.name, pc.runs.load_seed(*best))


if __name__ == "__main__":
    main()
