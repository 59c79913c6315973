"""How many seeds of each agent learn the maze, with and without the bonus."""

import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import parser_for

METHODS = {
    f"{agent}-{bonus}": {"agent": agent, "bonus": bonus}
    for agent in ("ppo", "a2c", "dqn")
    for bonus in ("cts", "none")
} | {
    f"dqn-{bonus}-no-monte-carlo": {"agent": "dqn", "bonus": bonus, "monte_carlo": 0}
    for bonus in ("cts", "none")
}
# A seed has learnt the maze if it reaches the goal in this share of its last 100 episodes.
LEARNT = 0.5


def main() -> None:
    parser = parser_for("maze", __doc__)
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--seeds", default=8, help="seeds of each method")
    parser.add_argument("--first-seed", default=100, help="the presets were tuned on 0 to 11")
    parser.add_argument("--frames", default="400k", help="frames of each seed")
    options = parser.parse_args()
    sizes = {name: getattr(options, name) for name in ("seeds", "first_seed", "frames")}

    tables = []
    for method in options.methods:
        results = pc.runs.train(out=options.out / method, **METHODS[method], **sizes)
        episodes = pd.DataFrame(results.episodes)
        first_goal = episodes[episodes["return"] > 0].groupby("seed")["frame"].first()
        table = pd.DataFrame({"method": method, "seed": results.seeds})
        table["score"] = results.final_scores()
        table["first_goal_frame"] = table["seed"].map(first_goal).astype("Int64")
        tables.append(table)
    table = pd.concat(tables)
    table.to_csv(options.out / "maze.csv", index=False)
    for method, scores in table.groupby("method", sort=False)["score"]:
        print(f"{method}: {(scores >= LEARNT).sum()} of {len(scores)} seeds learnt the maze")


if __name__ == "__main__":
    main()
