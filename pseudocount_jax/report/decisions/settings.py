"""The settings of `pc.report.decide`."""

import dataclasses
from typing import Any

from pseudocount_jax._settings import (
    Settings,
    choice,
    line_of_text,
    number,
    number_pair,
    optional,
    refusal,
    setting,
    switch,
)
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


def _column(role: str, holds: str) -> Any:
    return setting(None, optional(line_of_text), f"the column of {holds} ({USUAL_NAMES[role]})")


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
    tolerance: float | None = setting(
        None,
        optional(number(above=True)),
        "the loss that does not matter, in a reward's unit (0.001 of a rate, or a tenth of a rate"
        " below 1%%; for other rewards, 1/300 of their deviation)",
    )
    lower_is_better: bool = setting(
        False, switch, "the reward is a cost, such as a time or an error"
    )
    model: str | None = setting(
        None,
        optional(choice(["bernoulli", "gaussian"])),
        "bernoulli or gaussian (bernoulli if every reward is 0 or 1)",
    )
    prior: tuple[float, ...] | None = setting(
        None,
        optional(number_pair),
        "the alpha and beta of a Beta prior that you trust, to stop by the expected loss under it",
    )
    arms: tuple[str, ...] | None = setting(None, optional(_names), "the arms to compare (all)")
    add_rows: bool = setting(False, switch, "an arm's rows of totals count separate trials")
    running_totals: bool = setting(False, switch, "each of them includes the earlier ones")
    one_trial_a_row: bool = setting(False, switch, "each row is one trial, whatever else it holds")
    per_user: str | None = setting(
        None,
        optional(choice(PER_USER)),
        "a user's reward is the mean, sum or max of their rows (mean for 0 and 1, and else sum)",
    )
    empty_is_zero: bool = setting(False, switch, "an empty reward or number of successes is 0")
    decimal_mark: str | None = setting(
        None, optional(_mark), ". or , where the log does not show it"
    )
    arm_column: str | None = _column("arm", "the arms' names")
    reward_column: str | None = _column("reward", "each trial's reward")
    count_column: str | None = _column("count", "how many trials had that reward")
    trials_column: str | None = _column("trials", "the trials in a row of totals")
    successes_column: str | None = _column("successes", "their successes")
    failures_column: str | None = _column("failures", "their failures")
    rate_column: str | None = _column("rate", "their rate of success")
    mean_column: str | None = _column("mean", "their mean reward")
    std_column: str | None = _column("std", "one reward's standard deviation")
    user_column: str | None = _column("user", "who had the trial")
    time_column: str | None = _column("time", "when it was")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior and not all(0 < weight < 1e15 for weight in self.prior):
            raise InputError(
                f"Both numbers of --prior must be above 0, and finite, not {self.prior}."
            )
        if self.add_rows and self.running_totals:
            raise InputError("--add-rows and --running-totals contradict each other. Keep one.")

    @property
    def columns(self) -> dict[str, str]:
        """The names that were given, by what they hold."""
        return {role: name for role in USUAL_NAMES if (name := getattr(self, f"{role}_column"))}
