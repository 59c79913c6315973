"""Whether a test may stop, and on which arm."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from pseudocount_jax._common.messages import shortened
from pseudocount_jax.errors import InputError
from pseudocount_jax.report.decisions import posteriors, stopping
from pseudocount_jax.report.decisions.log import Log
from pseudocount_jax.report.decisions.posteriors import Posterior
from pseudocount_jax.report.decisions.settings import DecisionSettings
from pseudocount_jax.report.decisions.stopping import Totals

_EXACT_COUNT = 2**24  # in float32
_BEYOND_CHANCE = 0.001


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decision:
    """What a log says. Losses and the potential are in the unit of one trial's reward.

    Attributes:
        arms: `arm, trials, estimate, low, high, probability_best, expected_loss`. The estimate is
            the posterior's mean, and `low` and `high` hold its middle 95%.
        over_time: `trials, arm, probability_best, expected_loss, potential, risk`, in the order of
            time. It is empty where that order is not known.
        model: "bernoulli" or "gaussian".
        choice: the leading arm, among those that have been tried enough.
        loss: the risk of stopping on it. With a `prior`, that is its expected loss. It is infinite
            while an arm has next to no trials.
        tolerance: the loss that was taken not to matter.
        may_stop: whether the risk is below it.
        potential: the exploration potential.
        next_arm: the arm that MinEP would try next.
        notes: what was assumed or left out, in sentences.
        reading: what a row and the reward were taken to be, in a sentence.
        waits_for: what alone may keep the test from stopping, in a sentence, or "".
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
    reading: str = ""
    waits_for: str = ""

    @property
    def verdict(self) -> str:
        """Whether the test may stop, in a sentence or two."""
        risk = f"the risk of stopping, {loss_text(self.loss, self.potential)}, is"
        tolerance = f"below the tolerance of {self.tolerance:.3g}"
        if self.may_stop:
            return f"You may stop, and choose {self.choice!r}: {risk} {tolerance}."
        why = f"{risk} not {tolerance}" if np.isfinite(self.loss) else "too little is known yet"
        return f"Keep testing: {self.choice!r} leads, but {why}. {self.waits_for}".strip()


def loss_text(loss: float, potential: float) -> str:
    """Far below the potential, the integrals tell only that a loss is tiny."""
    least = 1e-7 * potential
    return f"{loss:.3g}" if loss > least else f"under {10 ** np.ceil(np.log10(least)):.0e}"


class Look(NamedTuple):
    posterior: Posterior
    leader: int
    risks: np.ndarray  # each arm's part


def look_at(totals: Totals, is_binary: bool, settings: DecisionSettings) -> Look:
    prior = settings.prior or (1, 1)
    if settings.lower_is_better:
        totals, prior = totals.mirrored(int(is_binary)), prior[::-1]
    posterior = posteriors.bernoulli(totals, prior) if is_binary else posteriors.gaussian(totals)
    (leader,), risks = stopping.risks(totals, is_binary)
    if settings.prior:
        (leader,) = stopping.leader(-posterior.expected_loss, totals.trials)
        risks = posterior.expected_loss * (np.arange(len(risks)) == leader)
        risks[leader] += np.inf if stopping.is_barely_tried(totals.trials)[leader] else 0
    return Look(posterior, int(leader), risks)


def decision_of(log: Log, is_binary: bool, settings: DecisionSettings) -> Decision:
    totals = log.history[-1]
    if not is_binary:
        _check_noise_is_known(log)
    looks = {
        int(then.trials.sum()): look_at(then, is_binary, settings)
        for then in log.history
        if is_binary or (then.trials.all() and posteriors.varies(then).any())
    }
    last = looks[int(totals.trials.sum())]
    tolerance = settings.tolerance or float(stopping.default_tolerance(totals, is_binary))
    if may_stop := bool(last.risks.sum() < tolerance):
        _check_any_way_of_joining_agrees(log, last.leader, settings)

    def table(posterior: Posterior, **columns: object) -> pd.DataFrame:
        chances = {"probability_best": posterior.probability_best}
        return pd.DataFrame(columns | chances | {"expected_loss": posterior.expected_loss})

    means = means_of(log, is_binary, settings)
    low, high = means.interval(0.95)
    over_time = pd.concat(
        [
            table(look.posterior, trials=trials, arm=log.arms).assign(
                potential=look.posterior.potential, risk=look.risks.sum()
            )
            for trials, look in looks.items()
        ],
        ignore_index=True,
    )
    about = {"trials": totals.trials.astype(np.int64), "estimate": means.mean()}
    return Decision(
        arms=table(last.posterior, arm=log.arms, **about, low=low, high=high),
        over_time=over_time if len(looks) > 1 else over_time[:0],
        model="bernoulli" if is_binary else "gaussian",
        choice=log.arms[last.leader],
        loss=float(last.risks.sum()),
        tolerance=tolerance,
        may_stop=may_stop,
        potential=last.posterior.potential,
        next_arm=log.arms[int(last.posterior.lookahead().argmin())],
        notes=[*log.notes, *_cautions(log, is_binary)],
        reading=log.reading,
        waits_for="" if may_stop else _waits_for(log, last, tolerance),
    )


def means_of(log: Log, is_binary: bool, settings: DecisionSettings) -> Any:
    return posteriors.means_of(log.history[-1], (settings.prior or (1, 1)) if is_binary else None)


def _check_noise_is_known(log: Log) -> None:
    totals = log.history[-1]
    if not totals.trials.all():
        at = int(totals.trials.argmin())
        raise InputError(
            f"The arm {log.arms[at]!r}, in row {log.first_rows[at]}, has no trials, so a Gaussian"
            " model can say nothing of it. Name the others in `arms`."
        )
    if not posteriors.varies(totals).any():
        raise InputError(
            "No arm has two different rewards, so their noise is unknown. Give a row for each"
            " trial. If the rows are totals, give `trials_column` and `successes_column`."
        )


def _check_any_way_of_joining_agrees(log: Log, leader: int, settings: DecisionSettings) -> None:
    for how, means in log.other_means.items():
        means = -means if settings.lower_is_better else means
        if means.max() > means[leader]:
            raise InputError(
                f"{log.arms[leader]!r} leads, but {log.arms[means.argmax()]!r} does if a user's"
                f" reward is the {how} of their rows. Give `per_user` mean, sum or max."
            )


def _waits_for(log: Log, look: Look, tolerance: float) -> str:
    trials = log.history[-1].trials
    is_stray = stopping.is_barely_tried(trials) | (trials < 0.1 * trials[look.leader])
    if not is_stray.any() or is_stray.all():
        return ""
    names = [f"{log.arms[at]!r} ({trials[at]:,.0f})" for at in np.flatnonzero(is_stray)]
    more = f" and {len(names) - 5:,} more" * (len(names) > 5)
    said = f"There are few trials of {', '.join(names[:5])}{more}."
    if (~is_stray).sum() > 1 and look.risks[~is_stray].sum() < tolerance:
        said += " The others are decided, so if that is a stray, name those in `arms`."
    return said


def _cautions(log: Log, is_binary: bool) -> list[str]:
    totals, arms, notes = log.history[-1], np.array(log.arms, object), []

    def about(chosen: np.ndarray, sentence: str) -> None:
        if chosen.any():
            notes.append(sentence.format(shortened(", ".join(map(repr, arms[chosen])))))

    twins = pd.Series(log.arms).str.casefold().duplicated(keep=False).to_numpy()
    about(twins, "These differ only in case, and were taken as different arms: {}.")
    sizes = totals.trials[~stopping.is_barely_tried(totals.trials)]
    if len(sizes) > 1 and scipy.stats.chisquare(sizes).pvalue < _BEYOND_CHANCE:
        notes.append(
            f"The split of {sizes.max():,.0f} trials against {sizes.min():,.0f} is not even by"
            " chance. Unless you meant it so, check how trials are assigned and logged, as a"
            " fault there biases the result."
        )
    if not is_binary:
        if log.not_binary:
            notes.append(f"{log.not_binary}, so the model is Gaussian, with each arm's own noise.")
        about(
            ~posteriors.varies(totals),
            "All rewards of {} are equal, so the others' noise stands in.",
        )
        return notes
    about(totals.trials == 0, "There are no trials of {}, so the prior alone speaks for it.")
    rarer = np.minimum(totals.rewards, totals.trials - totals.rewards)
    about(
        rarer > 10 * _EXACT_COUNT,
        "Counts of {} were rounded to 7 digits, which can move a chance by 0.001.",
    )
    return notes
