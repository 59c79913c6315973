"""Chances of being best a second, by our integrals and by Monte Carlo; and a long log's rows.

Monte Carlo's standard error is √(p(1 − p)/draws), so its rate at our accuracy is worked out from
its rate at a million draws.
"""

import argparse
import tempfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.benchmarks.timing import Workload, save_rates, seconds_per_item
from experiments.campaign import size

DRAWS, ERROR = 10**6, 1e-4


def posteriors(arms: int) -> tuple[np.ndarray, np.ndarray]:
    successes = np.linspace(100, 110, arms).round()
    return 1 + successes, 1001 - successes


def by_integrals(arms: int, tests: int) -> Workload:
    def both(alpha: jax.Array, beta: jax.Array) -> tuple:
        functions = pc.potential.bernoulli_probability_best, pc.potential.bernoulli_expected_loss
        return tuple(function(alpha, beta) for function in functions)

    run, batch = (
        jax.jit(jax.vmap(both)),
        jax.device_put(np.stack([posteriors(arms)] * tests, axis=1)),
    )
    alpha, beta = batch
    return lambda: sum(len(jax.block_until_ready(run(alpha, beta))[0]) for _ in range(50))


def by_monte_carlo(arms: int) -> Workload:
    """With NumPy's generator, which draws Betas faster than JAX's does on the CPU."""
    generator, (alpha, beta) = np.random.default_rng(0), posteriors(arms)
    exact = np.asarray(pc.potential.bernoulli_probability_best(alpha, beta))

    def run() -> float:
        draws = generator.beta(alpha, beta, (DRAWS, arms))
        chances = np.bincount(draws.argmax(axis=1), minlength=arms) / DRAWS
        np.testing.assert_allclose(chances, exact, atol=5 * 0.5 / DRAWS**0.5)
        return DRAWS / ((exact * (1 - exact)).max() / ERROR**2)

    return run


def reading(path: Path, rows: int, rewards: np.ndarray) -> Workload:
    arms = np.random.default_rng(0).choice(["control", "new page"], rows)
    pd.DataFrame({"arm": arms, "reward": rewards}).to_csv(path, index_label="visitor")
    return lambda: pc.report.decide(path).arms.trials.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=size, default=10**7)
    parser.add_argument("--out", type=Path, default=Path("figures/decision_speed.csv"))
    options = parser.parse_args()
    workloads, generator = {}, np.random.default_rng(1)
    for arms in (2, 10):
        workloads[f"{arms} arms, integrals"] = by_integrals(arms, 1)
        workloads[f"{arms} arms, integrals, 100 vmapped"] = by_integrals(arms, 100)
        workloads[f"{arms} arms, Monte Carlo"] = by_monte_carlo(arms)
    with tempfile.TemporaryDirectory() as folder:
        for name, rewards in (
            ("true or false", generator.random(options.rows) < 0.1),
            ("amounts", generator.exponential(30, options.rows).round(2)),
        ):
            workloads[f"rows of {name}"] = reading(Path(folder) / name, options.rows, rewards)
        print(save_rates(seconds_per_item(workloads, options.rounds), options.out).to_string())


if __name__ == "__main__":
    main()
