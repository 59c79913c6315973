"""Measures what Leike 2016 claims of bandits. `pseudocount bandits` draws the figures."""

import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import options_from, parser_for, size
from experiments.tabular import seed_keys
from pseudocount_jax.bandits.simulation import Simulator
from pseudocount_jax.runs.bandit.config import configure_bandits

STEPS = 10_000
STRETCHES = [(2, 20), (20, 80), (80, 700), (700, STEPS), (3000, STEPS)]
RECORDS = np.unique(np.r_[np.geomspace(1, STEPS, 41).round(), np.ravel(STRETCHES)]).astype(int)
Finding = tuple[str, str, float]


def run_seeds(parts: Simulator, keys: jax.Array, steps: int = STEPS) -> tuple:
    run = functools.partial(
        pc.bandits.simulate,
        parts.arms,
        parts.policy,
        prior=parts.prior,
        at=RECORDS[steps >= RECORDS],
    )
    return jax.device_get(jax.jit(jax.vmap(lambda key: run(key, steps)))(keys))


def figures(keys: jax.Array) -> Iterator[Finding]:
    """Figures 1 and 2, and Proposition 6."""
    simulators = configure_bandits().simulators()
    simulators["ocucb, variance 1/4"] = configure_bandits(ocucb_variance=0.25).simulators()["ocucb"]
    potentials = pd.DataFrame(index=RECORDS)
    for name, parts in simulators.items():
        record = run_seeds(parts, keys)[1]
        potentials[name] = curve = pd.Series(record.potential.mean(axis=0), RECORDS)
        yield "regret", name, record.regret[:, -1].mean()
        yield "regret, standard error", name, pd.Series(record.regret[:, -1]).sem()
        regret = pd.Series(record.regret.mean(axis=0), RECORDS)
        for step in (700, 3000):
            yield f"regret, step {step}", name, regret[step]
        yield "potential", name, curve[STEPS]
        yield "potential, standard error", name, pd.Series(record.potential[:, -1]).sem()
        for start, stop in STRETCHES:
            slope = np.log(curve[stop] / curve[start]) / np.log(stop / start)
            yield f"slope, steps {start}-{stop}", name, slope
    for name, share in potentials.idxmin(axis=1).value_counts(normalize=True).items():
        yield "share of records with the lowest potential", name, share
    yield "largest ratio to the lowest", "minep", (potentials.minep / potentials.min(axis=1)).max()


def value_convergence(keys: jax.Array) -> Iterator[Finding]:
    """Equation 1: the estimate of the arm in use converges, and the others' need not."""
    for name, parts in configure_bandits(algorithms=["thompson", "optimal"]).simulators().items():
        for steps in (100, STEPS):
            tallies = run_seeds(parts, keys, steps)[0]
            alpha, beta = jax.vmap(parts.prior.posterior)(tallies)
            errors = np.abs(alpha / (alpha + beta) - parts.arms.means[None])
            in_use = jax.vmap(parts.policy.select)(tallies, keys)
            yield (
                f"error of the next arm, step {steps}",
                name,
                errors[range(len(keys)), in_use].mean(),
            )
            yield f"largest error of any arm, step {steps}", name, errors.max(axis=1).mean()


def explore_then_exploit(keys: jax.Array) -> Iterator[Finding]:
    """Section 3.2: MinEP until the potential is below a threshold, and greedy from then on."""
    explorer = configure_bandits().simulators()["minep"]
    prior = explorer.prior

    def greedy_arm(tally, key):
        alpha, beta = prior.posterior(tally)
        return pc.bandits.optimal(alpha / (alpha + beta)).select(tally, key)

    exploiter = Simulator(explorer.arms, explorer.policy._replace(select=greedy_arm), prior)

    @jax.jit
    @functools.partial(jax.vmap, in_axes=(0, None))
    def run(key, threshold):
        switch, state = jax.lax.while_loop(
            lambda now: (now[0] < STEPS) & (prior.potential(now[1].tally) > threshold),
            lambda now: (now[0] + 1, explorer.step(*now)),
            (jnp.int32(0), explorer.start(key)),
        )
        state = jax.lax.fori_loop(switch, STEPS, exploiter.step, state)
        return switch, greedy_arm(state.tally, key) == 0, exploiter.measure(STEPS, state).regret

    for threshold in (1.0, 0.1, 0.05, 0.02):
        names = "steps spent exploring", "share of seeds that end on the best arm", "regret"
        for measure, values in zip(names, run(keys, threshold), strict=True):
            yield measure, f"greedy once potential < {threshold}", float(values.mean())


def bad_arm(keys: jax.Array) -> Iterator[Finding]:
    """Section 1: three Gaussian arms, of which the third is plainly bad."""
    config = configure_bandits(
        arms=[0.6, 0.5, -1], rewards="gaussian", algorithms=["minep", "information_gain"]
    )
    for name, parts in config.simulators().items():
        pulls = pd.Series(run_seeds(parts, keys)[1].pulls[..., 2].mean(axis=0), RECORDS)
        for step in (100, 1000, STEPS):
            yield f"pulls of the bad Gaussian arm, step {step}", name, pulls[step]


def main() -> None:
    parser = parser_for("bandit_claims", __doc__)
    parser.add_argument("--seeds", type=size, default=100, help="of each algorithm")
    options = options_from(parser)
    keys, rows = seed_keys(range(options.seeds)), []
    for claim in (figures, value_convergence, explore_then_exploit, bad_arm):
        for measure, algorithm, value in claim(keys):
            print(f"{algorithm}: {measure}: {value:.4g}", flush=True)
            rows.append({"algorithm": algorithm, "measure": measure, "value": float(value)})
    pd.DataFrame(rows).to_csv(options.out / "bandit_claims.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
