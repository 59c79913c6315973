"""A search of Montezuma's Revenge and then a policy from its best route, within one budget.

The policy is scored afterwards, from the true start and with sticky actions.
"""

import functools
from pathlib import Path

import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import grow_table, options_from, parser_for, size

GAME = "MontezumaRevenge"
# Five minutes of play, since a policy that is stuck would else use up half an hour.
_MOST_STEPS = 4500


def scored(
    out: Path, seed: int, searching: int, training: int, episodes: int, **settings: float
) -> pd.DataFrame:
    out /= str(seed)
    found = pc.runs.search(
        out=out / "search", env=GAME, first_seed=seed, frames=searching, **settings
    )
    trained = pc.runs.train(
        out=out / "policy",
        from_route=found.folder,
        first_seed=seed,
        frames=training,
        max_episode_steps=_MOST_STEPS,
    )
    scores = pc.runs.evaluate(pc.runs.load_seed(trained.folder), episodes=episodes).scores
    to_go = trained.metrics["route_to_go"]
    return pd.DataFrame(
        {
            "route_score": found.best_scores(),
            "first_to_go": to_go[0],
            "last_to_go": to_go[-1],
            "policy_mean": scores.mean(),
            "policy_error": pd.Series(scores).sem(),
            "policy_best": scores.max(),
        }
    ).round()


def main() -> None:
    parser = parser_for("from_route", __doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(100, 103))
    parser.add_argument("--searching", type=size, default="1M", help="frames")
    parser.add_argument("--training", type=size, default="9M", help="frames")
    parser.add_argument("--past-death", type=float, default=0.0, help="the search's setting")
    parser.add_argument("--episodes", type=size, default=32, help="that score the policy")
    options = options_from(parser)
    path = options.out / "from_route.csv"
    for seed in options.seeds:
        labels = {"seed": seed, "searching": options.searching, "training": options.training}
        own = {"past_death": options.past_death}
        out = options.out / f"past-death-{options.past_death:g}"
        run = functools.partial(scored, out, **labels, episodes=options.episodes, **own)
        grow_table(path, labels | own, run)
    print(pd.read_csv(path).to_string(index=False))


if __name__ == "__main__":
    main()
