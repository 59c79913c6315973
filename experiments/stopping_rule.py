"""How the rule "stop once the least expected loss is below a tolerance" does, in simulated tests.

Each test has two arms, tried equally often. It is looked at from 20 trials an arm on, and again
whenever they have grown by 5%. A test that has not stopped by the last look stops there.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import options_from, parser_for, size
from experiments.tabular import seed_keys

LOOKS = np.unique(np.ceil(20 * 1.05 ** np.arange(222)))  # to a million trials an arm
TOLERANCES = 1e-3, 1e-4


def least_loss(alpha: jax.Array, beta: jax.Array) -> jax.Array:
    return pc.potential.bernoulli_expected_loss(alpha, beta).min()


class Scenario(NamedTuple):
    truth: tuple[float, float]  # the Beta distribution from which the true rates are drawn
    prior: tuple[float, float]
    measure: Callable[[jax.Array, jax.Array], jax.Array] = least_loss


NEAR_10_PERCENT, NEAR_1_PERCENT = (100, 900), (25, 2475)
SCENARIOS = {
    "right prior": Scenario(NEAR_10_PERCENT, NEAR_10_PERCENT),
    "flat prior": Scenario(NEAR_10_PERCENT, (1, 1)),
    "prior at 30%": Scenario(NEAR_10_PERCENT, (300, 700)),
    "prior 100 times too sure": Scenario(NEAR_10_PERCENT, (10_000, 90_000)),
    "flat prior, rates near 1%": Scenario(NEAR_1_PERCENT, (1, 1)),
    "flat prior, by the potential": Scenario(NEAR_10_PERCENT, (1, 1), pc.potential.bernoulli),
}


def looks_at_one_test(scenario: Scenario, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """At each look: the rule's measure, and the rate that choosing the leader would really lose."""
    rates_key, trials_key = jax.random.split(key)
    rates = jax.random.beta(rates_key, *scenario.truth, (2,))
    new_trials = np.diff(LOOKS, prepend=0)[:, None]
    successes = jax.random.binomial(trials_key, new_trials, rates[None]).cumsum(axis=0)
    alpha, beta = scenario.prior[0] + successes, scenario.prior[1] + LOOKS[:, None] - successes
    return jax.vmap(scenario.measure)(alpha, beta), rates.max() - rates[alpha.argmax(axis=1)]


def outcomes(scenario: Scenario, keys: jax.Array) -> pd.DataFrame:
    measures, losses = jax.device_get(
        jax.lax.map(lambda key: looks_at_one_test(scenario, key), keys, batch_size=4)
    )
    rows = []
    for tolerance in TOLERANCES:
        is_below = measures < tolerance
        stops = np.where(is_below.any(axis=1), is_below.argmax(axis=1), len(LOOKS) - 1)
        lost = pd.Series(losses[np.arange(len(keys)), stops])
        rows.append(
            {
                "tolerance": tolerance,
                "wrong_arm": (lost > 0).mean(),
                "mean_loss": lost.mean(),
                "its_standard_error": lost.sem(),
                "mean_stated": measures[np.arange(len(keys)), stops].mean(),
                "median_trials": np.median(LOOKS[stops]),
                "trials_of_9_in_10": np.quantile(LOOKS[stops], 0.9),
                "never_stopped": 1 - is_below.any(axis=1).mean(),
            }
        )
    return pd.DataFrame(rows)


def main() -> None:
    parser = parser_for("stopping_rule", __doc__)
    parser.add_argument("--tests", type=size, default=4000)
    options = options_from(parser)
    keys = seed_keys(range(options.tests))
    table = pd.concat({name: outcomes(each, keys) for name, each in SCENARIOS.items()}).droplevel(1)
    table.to_csv(options.out / "stopping_rule.csv", index_label="scenario", float_format="%.4g")
    print(table.to_string())


if __name__ == "__main__":
    main()
