"""What one row of a log is. Where that is in doubt, a ValueError names what decides."""

import dataclasses
import re

import pandas as pd

from pseudocount_jax.report.decisions.columns import (
    A_TIME,
    Columns,
    argument,
    find_columns,
    named_as,
)
from pseudocount_jax.report.decisions.settings import DecisionSettings
from pseudocount_jax.user_tables.reader import UserTable, key_of
from pseudocount_jax.user_tables.times import readings_as_time

# With the words that spreadsheets write for them in German, French and Spanish.
WORDS = dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai", "verdadero"], 1.0)
WORDS |= dict.fromkeys(["false", "f", "no", "n", "falsch", "faux", "falso"], 0.0)
_ROWS_THAT_SHOW, _FEW_ROWS, _FEW_USERS = 20_000, 200, 10
_ONE_TRIAL = "If each row is one trial, give `one_trial_a_row=True`"


@dataclasses.dataclass(frozen=True)
class Reading:
    columns: Columns
    times: list[str]  # from `readings_as_time`
    segments: list[int]  # the other columns that hold text, such as a device
    head: pd.DataFrame  # the first rows' cells

    @property
    def is_totals(self) -> bool:
        return "reward" not in self.columns and "user" not in self.columns


def reading_of(table: UserTable, settings: DecisionSettings) -> Reading:
    columns, head = find_columns(table.names, settings.columns), table.head(_ROWS_THAT_SHOW)
    if settings.one_trial_a_row:
        columns.pop("user", None)
    others = [at for at in head if at not in columns.values() and (head[at] != "").any()]
    times = _find_times(table, columns, head, others)
    others = [at for at in others if at != columns.get("time")]
    segments = [at for at in others if head[at].str.contains(r"[^\W\d]").mean() > 0.5]
    reading = Reading(columns, times, segments, head)
    if "reward" in columns and not settings.one_trial_a_row and len(head):
        _check_for_users(table, reading, others)
        if not columns.keys() & {"user", "count"}:
            _check_for_counts(table.names, reading, others, settings)
    return reading


def _find_times(
    table: UserTable, columns: Columns, head: pd.DataFrame, others: list[int]
) -> list[str]:
    """It adds to `columns`. Only a column with the name of a time may hold mere numbers."""
    if "time" in columns:
        if not (times := readings_as_time(table, columns["time"], may_be_numbers=True)):
            raise ValueError(
                f"{argument('time')} names a column that holds no dates. Write 2026-03-01"
            )
        return times
    named = [at for at in others if A_TIME.fullmatch(key_of(table.names[at]))]
    like_dates = [at for at in others if head[at][:50].str.contains(r"\d[-/. ]\w+[-/., ]+\d").any()]
    for at in dict.fromkeys([*like_dates, *named]):
        if times := readings_as_time(table, at, may_be_numbers=at in named):
            columns["time"] = at
            return times
    return []


def _check_for_users(table: UserTable, reading: Reading, others: list[int]) -> None:
    """A user's rows are not independent. Users are many, come again, and keep to one arm."""
    for at in others if "user" not in reading.columns else ():
        again = table.query(
            f"SELECT count(DISTINCT c{reading.columns['arm']}) AS arms FROM cells"
            f" WHERE hash(c{at}) % (1 + (SELECT max(row) FROM cells) // {_ROWS_THAT_SHOW}) = 0"
            f" GROUP BY c{at} HAVING count(*) > 1"
        ).arms
        if len(again) >= _FEW_USERS and (again == 1).mean() > 0.9:
            raise ValueError(
                f"{table.names[at]!r} seems to name users who have several rows. If so, give"
                f" {argument('user')}. {_ONE_TRIAL}"
            )


def _check_for_counts(
    names: list[str], reading: Reading, others: list[int], settings: DecisionSettings
) -> None:
    """Whether a row may stand for many trials. A column that surely counts them is added."""
    head, columns = reading.head, reading.columns
    reward, rewards = names[columns["reward"]], head[columns["reward"]].str.lower()
    kinds = [columns["arm"], *reading.segments, *[columns.get("time")] * ("time" in columns)]
    is_binary = (rewards.isin(WORDS) | rewards.str.fullmatch(r"[01]([.,]0+)?")).all()
    once_a_kind = not head.duplicated(kinds).any()
    once_a_reward = not head.duplicated([*kinds, columns["reward"]]).any()
    counts, trials = (named_as(role, names, settings.columns) for role in ("count", "trials"))
    sizes = counts + trials
    if len(sizes) == 1 and is_binary and once_a_reward and not once_a_kind:
        columns["count"] = sizes[0]
        return
    has_ids = any(head[at].nunique() > _FEW_ROWS for at in reading.segments)
    is_grouped = once_a_reward and not has_ids and (is_binary or len(head) <= _FEW_ROWS)
    if counts or (trials and (is_grouped or not settings.reward_column)):
        size = names[sizes[0]]
        raise ValueError(
            f"{reward!r} could hold one trial's reward, or the total of {size!r}. For a total of"
            f" successes, give {argument('successes')}. If {size!r} counts the trials that had that"
            f" reward, give {argument('count')}. {_ONE_TRIAL}. A total of amounts does not show how"
            " one trial's varies, so it needs a mean and a standard deviation"
        )
    for at in others if is_grouped else ():
        is_index = re.search(r"^$|\b(id|index|unnamed)\b", key_of(names[at])) or _counts_up(
            head[at]
        )
        if not is_index and head[at].str.fullmatch(r"\d+([., ]\d{3})*").all():
            raise ValueError(
                f"{names[at]!r} could count the trials of each row. If so, give"
                f" {argument('count')}, or for totals {argument('trials')} and"
                f" {argument('successes')}. {_ONE_TRIAL}"
            )
    is_by_time = "time" in columns and head[columns["time"]].duplicated(keep=False).mean() > 0.8
    if is_by_time and once_a_kind and not (is_binary or has_ids):
        raise ValueError(
            f"each arm has one row for each {names[columns['time']]!r}, so {reward!r} could be the"
            f" total of many trials. Give a row for each trial. {_ONE_TRIAL}"
        )


def _counts_up(cells: pd.Series) -> bool:
    return bool((pd.to_numeric(cells, errors="coerce").diff()[1:] == 1).all())
