"""MinEP decisions a second: against the definition by SciPy, and as a run and its arms grow."""

import argparse
import functools
from pathlib import Path

import jax
import numpy as np
from scipy import integrate, special

import pseudocount_jax as pc
from experiments.benchmarks.timing import Workload, save_rates, seconds_per_item

ALPHA, BETA = np.array([61.0, 26, 9, 9]), np.array([41.0, 26, 13, 13])


def density(x: float, a: float, b: float) -> float:
    """Through scipy.special, as scipy.stats spends most of its time checking arguments."""
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


def by_definition() -> Workload:
    """Algorithm 1 as written: the potential after each reward of each arm."""

    def potential(a: np.ndarray, b: np.ndarray) -> float:
        def term(x: float, arm: int) -> float:
            others = np.prod([special.betainc(a[j], b[j], x) for j in range(len(a)) if j != arm])
            return density(x, a[arm], b[arm]) * others * abs(x - means[arm])

        means = a / (a + b)
        return sum(integrate.quad(term, 0, 1, (arm,), points=[m])[0] for arm, m in enumerate(means))

    ours = pc.potential.bernoulli(ALPHA, BETA) + pc.potential.bernoulli_lookahead(ALPHA, BETA)

    def decide() -> int:
        after = [
            chance * potential(ALPHA + pulled, BETA)
            + (1 - chance) * potential(ALPHA, BETA + pulled)
            for pulled, chance in zip(np.eye(len(ALPHA)), ALPHA / (ALPHA + BETA), strict=True)
        ]
        np.testing.assert_allclose(ours, after, rtol=1e-5)
        return 1

    return decide


def simulation(arms: int, steps: int, seeds: int) -> Workload:
    """Whole steps of MinEP: the decision, the pull and the update."""
    prior, bandit = (
        pc.bandits.beta_prior(arms),
        pc.bandits.bernoulli_arms(np.linspace(0.6, 0.4, arms)),
    )
    simulate = functools.partial(pc.bandits.simulate, bandit, pc.bandits.minep(prior), prior=prior)
    run = jax.jit(jax.vmap(lambda key: simulate(key, steps, at=[steps])))
    keys = jax.random.split(jax.random.key(0), seeds)

    def workload() -> int:
        jax.block_until_ready(run(keys))
        return steps * seeds

    return workload


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("figures/minep_speed.csv"))
    options = parser.parse_args()
    workloads = {"quad with scipy.special": by_definition()}
    for arms, steps, seeds in [
        (4, 100, 100),
        (4, 1000, 100),
        (4, 100, 1000),
        (2, 100, 100),
        (10, 200, 8),
        (100, 50, 8),
        (1000, 20, 2),
    ]:
        workloads[f"{arms} arms, {steps} steps, {seeds} seeds"] = simulation(arms, steps, seeds)
    print(save_rates(seconds_per_item(workloads, options.rounds), options.out).to_string())


if __name__ == "__main__":
    main()
