"""How much `pseudocount potential`'s rule really loses, at each true gap, in simulated tests.

One arm is better than all the others by the gap. A test is looked at after each trial of its
largest arm up to 100, and then whenever the trials have grown by 1%. The arms' sizes keep a fixed
ratio, and the better arm takes each size in turn.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments.campaign import options_from, parser_for, size
from pseudocount_jax.report.decisions import stopping
from pseudocount_jax.report.decisions.stopping import Totals

GROWTH = 0.01
GAPS = 0.5, 1, 2, 3, 4, 6, 10, 30  # in tolerances
SHARES = {
    "2 equal": (1, 1),
    "1 to 10": (1, 0.1),
    "1 to 100": (1, 0.01),
    "5 equal": (1,) * 5,
    "5 unequal": (1, 0.3, 0.1, 0.03, 0.01),
}
RATES = 0.001, 0.01, 0.1, 0.5
# An order's amount is log-normal, with a mean of 1.
ORDER_SPREAD = 1.0

Draw = Callable[[np.random.Generator, np.ndarray, np.ndarray], Totals]


class Outcome(NamedTuple):
    loss: np.ndarray
    trials: np.ndarray  # of the largest arm


def conversions(random: np.random.Generator, trials: np.ndarray, rates: np.ndarray) -> Totals:
    won = random.binomial(trials, rates).astype(float)
    return Totals(1.0 * trials, won, won * (1 - won / np.maximum(trials, 1)), 0 * won, 0 * won, won)


def orders(random: np.random.Generator, trials: np.ndarray, rates: np.ndarray) -> Totals:
    won = random.binomial(trials, rates)
    amounts = random.lognormal(-(ORDER_SPREAD**2) / 2, ORDER_SPREAD, won.sum())
    owner, most = np.repeat(np.arange(won.size), won.ravel()), np.zeros(won.size)
    np.maximum.at(most, owner, amounts)
    total, squares = (np.bincount(owner, amounts**n, won.size).reshape(won.shape) for n in (1, 2))
    squares = squares - total**2 / np.maximum(trials, 1)
    return Totals(1.0 * trials, total, squares, 0.0 * won, most.reshape(won.shape), 1.0 * won)


def looks() -> Iterator[int]:
    trials = 1
    while True:
        yield trials
        trials += max(1, int(GROWTH * trials))


def tested(
    draw: Draw, rates: np.ndarray, shares: tuple, tolerance: float | None, seed: int
) -> Outcome:
    """`rates` is [tests, arms]. With no tolerance, each look takes the command's default."""
    random, is_binary = np.random.default_rng(seed), draw is conversions
    totals = Totals(*(np.tile(field, (len(rates), 1)) for field in Totals.empty(len(shares))))
    going, loss, sizes = np.arange(len(rates)), *np.zeros((2, len(rates)))
    for size_now in looks():
        new = np.floor(size_now * np.array(shares)) - totals.trials
        totals = totals.plus(draw(random, new.astype(np.int64), rates[going]))
        best, risks = stopping.risks(totals, is_binary)
        stops = risks.sum(axis=1) < (tolerance or stopping.default_tolerance(totals, is_binary))
        ended = going[stops]
        loss[ended], sizes[ended] = (
            rates[ended].max(axis=1) - rates[ended, best[stops, 0]],
            size_now,
        )
        going, totals = going[~stops], Totals(*(field[~stops] for field in totals))
        if not len(going):
            break
    return Outcome(loss, sizes)


def usual_tolerance(draw: Draw, rate: float) -> float:
    """What the default comes to at this true rate."""
    if draw is conversions:
        return min(0.001, rate / 10)
    return np.sqrt(rate * np.exp(ORDER_SPREAD**2) - rate**2) / 300


def by_gap(
    draw: Draw, rate: float, shares: tuple, tolerance: float | None, tests: int, seed: int
) -> pd.DataFrame:
    rows, unit = [], tolerance or usual_tolerance(draw, rate)
    for better in sorted({shares.index(min(shares)), 0}):
        for gap in GAPS:
            rates = np.tile(rate + gap * unit * (np.arange(len(shares)) == better), (tests, 1))
            loss, trials = tested(draw, rates, shares, tolerance, seed)
            rows.append(
                (gap, loss.mean() / unit, loss.std() / unit / tests**0.5, np.median(trials))
            )
    return pd.DataFrame(rows, columns=["gap", "mean_loss", "its_standard_error", "median_trials"])


def main() -> None:
    parser = parser_for("stopping_rule", __doc__)
    parser.add_argument("--tests", type=size, default=2000)
    parser.add_argument("--seed", type=int, default=100, help="the rule was tuned on seed 0")
    options = options_from(parser)
    cases = [
        *itertools.product([conversions], RATES, SHARES, [None]),
        *itertools.product([conversions], [0.001], SHARES, [0.001]),
        *itertools.product([conversions], [0.1], SHARES, [0.01]),
        *itertools.product([orders], [0.001, 0.02], SHARES, [None]),
    ]
    worst = []
    for draw, rate, arms, tolerance in cases:
        table = by_gap(draw, rate, SHARES[arms], tolerance, options.tests, options.seed)
        about = {"reward": draw.__name__, "rate": rate, "arms": arms, "tolerance": tolerance}
        worst.append(about | table.loc[table.mean_loss.idxmax()].to_dict())
    rates = np.random.default_rng(options.seed).beta(100, 900, (options.tests, 2))
    loss, trials = tested(conversions, rates, (1, 1), 0.001, options.seed)
    about = {
        "reward": "conversions",
        "rate": "Beta(100, 900)",
        "arms": "2 equal",
        "tolerance": 0.001,
    }
    worst.append(about | {"mean_loss": loss.mean() / 0.001, "median_trials": np.median(trials)})
    table = pd.DataFrame(worst)
    table.to_csv(options.out / "stopping_rule.csv", index=False, float_format="%.4g")
    print(table.to_string())


if __name__ == "__main__":
    main()
