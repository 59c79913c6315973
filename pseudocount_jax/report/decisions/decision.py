"""Whether a test may stop, and on which arm."""

import dataclasses

import numpy as np
import pandas as pd

from pseudocount_jax._settings import shortened
from pseudocount_jax.errors import InputError
from pseudocount_jax.report.decisions import posteriors
from pseudocount_jax.report.decisions.log import Log
from pseudocount_jax.report.decisions.posteriors import Posterior

_FEW_TRIALS = 30
_EXACT_COUNT = 2**24  # in float32


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decision:
    """What a log says. Losses and the potential are in the unit of one trial's reward.

    Attributes:
        arms: `arm, trials, estimate, low, high, probability_best, expected_loss`. The estimate is
            the posterior's mean, and `low` and `high` hold its middle 95%.
        over_time: `trials, arm, probability_best, expected_loss, potential`, as the rows came.
            It is empty where their order cannot be that of time.
        model: "bernoulli" or "gaussian".
        choice: the arm of the least expected loss.
        loss: that loss.
        tolerance: the loss that was taken not to matter.
        may_stop: whether the loss is below it.
        potential: the exploration potential.
        next_arm: the arm that MinEP would try next.
        notes: what was assumed or left out, in sentences.
    """

    arms: pd.DataFrame
    over_time: pd.DataFrame
    model: str
    choice: str
    loss: float
    tolerance: float
    may_stop: bool
    potential: float
    next_arm: str
    notes: list[str]

    @property
    def verdict(self) -> str:
        """Whether the test may stop, in a sentence."""
        loss = loss_text(self.loss, self.potential)
        if self.may_stop:
            return (
                f"You may stop, and choose {self.choice!r}: its expected loss, {loss}, is below the"
                f" tolerance of {self.tolerance:g}."
            )
        return (
            f"Keep testing: {self.choice!r} leads, but its expected loss, {loss}, is not below the"
            f" tolerance of {self.tolerance:g}."
        )


def loss_text(loss: float, potential: float) -> str:
    """Far below the potential, the integrals tell only that a loss is tiny."""
    least = 1e-7 * potential
    return f"{loss:.3g}" if loss > least else f"under {10 ** np.ceil(np.log10(least)):.0e}"


def posteriors_of(log: Log, model: str, prior: tuple[float, ...]) -> dict[int, Posterior]:
    """By the trials so far. A Gaussian one needs a trial of every arm, and some arm to vary."""
    if model == "bernoulli":
        return {int(then.trials.sum()): posteriors.bernoulli(then, prior) for then in log.history}
    last = log.history[-1]
    if not last.trials.all():
        at = int(last.trials.argmin())
        raise InputError(
            f"The arm {log.arms[at]!r}, in row {log.first_rows[at]}, has no trials, so a Gaussian"
            " model can say nothing of it. Remove the row."
        )
    if not posteriors.varies(last).any():
        raise InputError(
            "No arm has two different rewards, so their noise is unknown. Give a row for each"
            " trial. If the rows are totals, give --trials-column and --successes-column."
        )
    return {
        int(then.trials.sum()): posteriors.gaussian(then)
        for then in log.history
        if then.trials.all() and posteriors.varies(then).any()
    }


def decision_of(
    log: Log, model: str, by_trials: dict[int, Posterior], tolerance: float
) -> Decision:
    last = by_trials[max(by_trials)]

    def table(posterior: Posterior, **columns: object) -> pd.DataFrame:
        chances = {"probability_best": posterior.probability_best}
        return pd.DataFrame(columns | chances | {"expected_loss": posterior.expected_loss})

    low, high = last.means.interval(0.95)
    trials = log.history[-1].trials.astype(np.int64)
    over_time = pd.concat(
        [
            table(then, trials=n, arm=log.arms).assign(potential=then.potential)
            for n, then in by_trials.items()
        ],
        ignore_index=True,
    )
    loss = float(last.expected_loss.min())
    return Decision(
        arms=table(
            last, arm=log.arms, trials=trials, estimate=last.means.mean(), low=low, high=high
        ),
        over_time=over_time if len(by_trials) > 1 else over_time[:0],
        model=model,
        choice=log.arms[last.expected_loss.argmin()],
        loss=loss,
        tolerance=tolerance,
        may_stop=loss < tolerance,
        potential=last.potential,
        next_arm=log.arms[int(last.lookahead().argmin())],
        notes=[*log.notes, *_cautions(log, model, tolerance)],
    )


def _cautions(log: Log, model: str, tolerance: float) -> list[str]:
    totals, arms, notes = log.history[-1], np.array(log.arms, object), []

    def about(chosen: np.ndarray, sentence: str) -> None:
        if chosen.any():
            notes.append(sentence.format(shortened(", ".join(map(repr, arms[chosen])))))

    twins = pd.Series(log.arms).str.casefold().duplicated(keep=False).to_numpy()
    about(twins, "These differ only in case, and were taken as different arms: {}.")
    if model == "gaussian":
        if log.not_binary:
            notes.append(f"{log.not_binary}, so the model is Gaussian, with each arm's own noise.")
        about(
            ~posteriors.varies(totals),
            "All rewards of {} are equal, so the others' noise stands in.",
        )
        about(
            totals.trials < _FEW_TRIALS,
            f"With under {_FEW_TRIALS} trials, {{}} may be less certain than shown.",
        )
        return notes
    about(totals.trials == 0, "There are no trials of {}, so the prior alone speaks for it.")
    rarer = np.minimum(totals.rewards, totals.trials - totals.rewards)
    about(
        rarer > 10 * _EXACT_COUNT,
        "Counts of {} were rounded to 7 digits, which can move a chance by 0.001.",
    )
    if 0 < (rate := totals.means.max()) < 10 * tolerance:
        notes.append(
            f"The tolerance is {tolerance / rate:.0%} of the highest rate. Can you afford that?"
        )
    return notes
