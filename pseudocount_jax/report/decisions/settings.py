"""The settings of `pc.report.decide`."""

import dataclasses
from typing import Annotated, Any

from pseudocount_jax._common.readers import (
    Positive,
    Text,
    choice,
    line_of_text,
    number_pair,
    refusal,
)
from pseudocount_jax._common.settings import Settings
from pseudocount_jax.errors import InputError

# By what a column holds, the names that it usually has.
USUAL_NAMES = {
    "arm": "arm, variant, variation, group, treatment, bucket",
    "reward": "reward, converted, conversion, success, outcome, clicked, revenue",
    "count": "count, frequency, freq, weight",
    "trials": "trials, pulls, visitors, visits, users, sessions, impressions, n",
    "successes": "successes, conversions, clicks, wins",
    "failures": "failures",
    "rate": "rate, conversion rate, ctr, cvr",
    "mean": "mean, average",
    "std": "std, sd, stdev, stddev",
    "user": "user id, user, visitor id, customer id",
    "time": "date, day, week, timestamp",
}
PER_USER = "mean", "sum", "max"


def _names(name: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, str) or len(value) < 2:
        raise refusal(name, "a list of two or more", value)
    return tuple(line_of_text(name, each) for each in value)


def _mark(name: str, value: Any) -> str:
    if value not in (".", ","):
        raise refusal(name, "'.' or ','", value)
    return value


@dataclasses.dataclass(frozen=True, kw_only=True)
class DecisionSettings(Settings):
    """How a log is read, and when its test may stop.

    Attributes:
        tolerance: the loss that does not matter, in a reward's unit (0.001 of a rate, or a tenth of
            a rate below 1%; for other rewards, 1/300 of their deviation).
        lower_is_better: the reward is a cost, such as a time or an error.
        model: bernoulli or gaussian (bernoulli if every reward is 0 or 1).
        prior: the alpha and beta of a Beta prior that you trust, to stop by the expected loss under
            it.
        arms: the arms to compare (all).
        add_rows: an arm's rows of totals count separate trials.
        running_totals: each of them includes the earlier ones.
        one_trial_a_row: each row is one trial, whatever else it holds.
        per_user: a user's reward is the mean, sum or max of their rows (mean for 0 and 1, and else
            sum).
        empty_is_zero: an empty reward or number of successes is 0.
        decimal_mark: . or , where the log does not show it.
        arm_column: the column of the arms' names.
        reward_column: the column of each trial's reward.
        count_column: the column of how many trials had that reward.
        trials_column: the column of the trials in a row of totals.
        successes_column: the column of their successes.
        failures_column: the column of their failures.
        rate_column: the column of their rate of success.
        mean_column: the column of their mean reward.
        std_column: the column of one reward's standard deviation.
        user_column: the column of who had the trial.
        time_column: the column of when it was.
    """

    tolerance: Positive | None = None
    lower_is_better: bool = False
    model: Annotated[str, choice(["bernoulli", "gaussian"])] | None = None
    prior: Annotated[tuple[float, ...], number_pair] | None = None
    arms: Annotated[tuple[str, ...], _names] | None = None
    add_rows: bool = False
    running_totals: bool = False
    one_trial_a_row: bool = False
    per_user: Annotated[str, choice(PER_USER)] | None = None
    empty_is_zero: bool = False
    decimal_mark: Annotated[str, _mark] | None = None
    arm_column: Text | None = None
    reward_column: Text | None = None
    count_column: Text | None = None
    trials_column: Text | None = None
    successes_column: Text | None = None
    failures_column: Text | None = None
    rate_column: Text | None = None
    mean_column: Text | None = None
    std_column: Text | None = None
    user_column: Text | None = None
    time_column: Text | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior and not all(0 < weight < 1e15 for weight in self.prior):
            raise InputError(
                f"Both numbers of `prior` must be above 0, and finite, not {self.prior}."
            )
        if self.add_rows and self.running_totals:
            raise InputError("`add_rows` and `running_totals` contradict each other. Keep one.")

    @property
    def columns(self) -> dict[str, str]:
        """The names that were given, by what they hold."""
        return {role: name for role in USUAL_NAMES if (name := getattr(self, f"{role}_column"))}
