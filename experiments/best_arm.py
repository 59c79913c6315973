"""How well MinEP and its peers name the best Bernoulli arm, after a fixed number of pulls.

All name the arm of the greatest posterior mean under a flat prior. Nothing is tuned.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import grow_table, options_from, parser_for, size
from experiments.tabular import seed_keys
from pseudocount_jax.runs.bandit.config import POLICIES, configure_bandits


class Problem(NamedTuple):
    means: Callable[[jax.Array], jax.Array]
    steps: int


PROBLEMS = {
    "the paper's 4 arms": Problem(lambda _: jnp.array([0.6, 0.5, 0.4, 0.4]), 300),
    "0.5 against seven of 0.4": Problem(lambda _: jnp.full(8, 0.4).at[0].set(0.5), 800),
    "16 arms from the prior": Problem(lambda key: jax.random.uniform(key, (16,)), 200),
}
ALGORITHMS = [name for name in POLICIES if name != "optimal"]


def outcome(problem: Problem, algorithm: str, keys: jax.Array) -> pd.DataFrame:
    config = configure_bandits(
        arms=[0.5] * len(problem.means(keys[0])), steps=problem.steps, algorithms=algorithm
    )
    parts = config.simulators()[algorithm]

    def run(key: jax.Array) -> pc.bandits.Record:
        means_key, key = jax.random.split(key)
        arms = pc.bandits.bernoulli_arms(problem.means(means_key))
        return pc.bandits.simulate(
            arms, parts.policy, key, problem.steps, prior=parts.prior, at=[problem.steps]
        )[1]

    record = jax.lax.map(run, keys, batch_size=20)
    seeds = pd.DataFrame(
        {name: getattr(record, name)[:, 0] for name in ("simple_regret", "names_best", "regret")}
    )
    summary = pd.concat([seeds.mean(), seeds.sem().add_suffix("_standard_error")])
    return summary.astype(float).round(5).to_frame().T


def main() -> None:
    parser = parser_for("best_arm", __doc__)
    parser.add_argument("--seeds", type=size, default=1000)
    options = options_from(parser)
    path, keys = options.out / "best_arm.csv", seed_keys(range(options.seeds))
    for name, problem in PROBLEMS.items():
        for algorithm in ALGORITHMS:
            labels = {"problem": name, "algorithm": algorithm, "seeds": options.seeds}
            grow_table(path, labels, outcome, problem, algorithm, keys)
    print(pd.read_csv(path).to_string())


if __name__ == "__main__":
    main()
