"""How many seeds learn the maze: of each agent with CTS and without, and of PPO with each bonus."""

from pathlib import Path

import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import options_from, parser_for, size

_OTHER_BONUSES = "simhash first_visit rnd icm disagreement ride noveld e3b ngu re3 coin_flip"
METHODS = {
    f"{agent}-{bonus}": {"agent": agent, "bonus": bonus}
    for agent in ("ppo", "a2c", "dqn")
    for bonus in ("cts", "none")
} | {
    f"dqn-{bonus}-no-monte-carlo": {"agent": "dqn", "bonus": bonus, "monte_carlo": 0}
    for bonus in ("cts", "none")
}
METHODS |= {f"ppo-{bonus}": {"bonus": bonus} for bonus in _OTHER_BONUSES.split()}
# A seed has learnt the maze if it reaches the goal in this share of its last 100 episodes.
LEARNT = 0.5


def trained(out: Path, method: str, sizes: dict[str, int]) -> pd.DataFrame:
    results = pc.runs.train(out=out / method, **METHODS[method], **sizes)
    episodes = pd.DataFrame(results.episodes)
    first_goal = episodes[episodes["return"] > 0].groupby("seed")["frame"].first()
    table = pd.DataFrame({"method": method, "seed": results.seeds, "score": results.final_scores()})
    return table.assign(first_goal_frame=table["seed"].map(first_goal).astype("Int64"))


def main() -> None:
    parser = parser_for("maze", __doc__)
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--seeds", type=size, default=8, help="seeds of each method")
    parser.add_argument("--first-seed", type=int, default=100, help="tuning was on 0 to 11")
    parser.add_argument("--frames", type=size, default="400k", help="frames of each seed")
    options = options_from(parser)
    sizes = {name: getattr(options, name) for name in ("seeds", "first_seed", "frames")}
    table = pd.concat(trained(options.out, method, sizes) for method in options.methods)
    table.to_csv(options.out / "maze.csv", index=False)
    for method, scores in table.groupby("method", sort=False)["score"]:
        print(f"{method}: {(scores >= LEARNT).sum()} of {len(scores)} seeds learnt the maze")


if __name__ == "__main__":
    main()
