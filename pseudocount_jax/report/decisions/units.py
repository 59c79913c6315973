"""Makes the view `units` from a log's `rows`: pieces of evidence that can be added up."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pseudocount_jax.report.decisions.reading import Reading
from pseudocount_jax.report.decisions.settings import PER_USER, DecisionSettings
from pseudocount_jax.user_tables.reader import UserTable

_TOTALS = ["trials", "rewards"]
_MOSTLY = 0.8  # running totals may have a correction or two
_PER_USER = {
    "mean": "sum(rewards) / greatest(sum(trials), 1)",
    "sum": "sum(rewards)",
    "max": "max(rewards)",
}


class Units(NamedTuple):
    reading: str
    order: str | None  # the column that is the order of time, if any is
    notes: list[str]
    joins_users: bool = False
    other_means: dict[str, np.ndarray] = {}  # noqa: RUF012


def make_units(table: UserTable, reading: Reading, settings: DecisionSettings, arms: int) -> Units:
    named = {role: repr(table.names[at]) for role, at in reading.columns.items()}
    order, notes = _order(table, reading)
    reward = named.get("reward") or named.get("mean") or named.get("rate")
    if "successes" in named:
        reward = f"{named['successes']} {'out of' if 'trials' in named else 'against'}"
        reward += f" {named.get('trials') or named['failures']}"
    better = "lower" if settings.lower_is_better else "higher"
    said = f"; the reward is {reward}, and {better} is better."
    if "user" in named:
        units = _by_user(table, settings, named["user"], len(reading.times))
        return units._replace(reading=units.reading + said, order=order, notes=notes + units.notes)
    if not reading.is_totals:
        table.query("CREATE VIEW units AS FROM rows")
        each = f"stands for {named['count']} trials" if "count" in named else "is one trial"
        return Units(f"Each row {each}{said}", order, notes)
    rows = table.query("FROM rows ORDER BY row")
    if settings.running_totals:
        table.database.register("units", _increments(rows, reading))
        return Units(f"Each row holds an arm's running totals{said}", order, notes)
    if not settings.add_rows:
        _check_separate(rows, reading)
    table.query("CREATE VIEW units AS FROM rows")
    notes += ["Each arm's rows were added up."] * (len(rows) > arms)
    notes += ["Successes were worked out from rates, which may be rounded."] * ("rate" in named)
    return Units(f"Each row holds totals of separate trials{said}", order, notes)


def _order(table: UserTable, reading: Reading) -> tuple[str | None, list[str]]:
    if len(reading.times) > 1:
        return None, [
            "Its dates may have the day or the month first, so nothing is drawn over time."
        ]
    if reading.times:
        return "time0", []
    spans = table.query(
        "SELECT min(row) AS low, max(row) AS high FROM rows GROUP BY arm ORDER BY low"
    )
    if (spans.low.to_numpy()[1:] < spans.high.to_numpy()[:-1]).any():
        return "row", []
    is_long = (spans.low < spans.high).any()
    return None, ["The rows are sorted by arm, so nothing is drawn over time."] * int(is_long)


def _by_user(table: UserTable, settings: DecisionSettings, column: str, times: int) -> Units:
    """A row that names nobody is a user of its own."""
    (is_binary,) = table.query("SELECT bool_and(rewards IN (0, 1) OR trials > 1) AS b FROM rows").b
    how = settings.per_user or ("mean" if is_binary else "sum")
    table.query(
        "CREATE TABLE users AS SELECT arm, who, min(row) AS row, count(*) AS size,"
        + "".join(f" min(time{index}) AS time{index}," for index in range(times))
        + ", ".join(f" {_PER_USER[name]} AS by_{name}" for name in PER_USER)
        + " FROM rows GROUP BY arm, who, if(who IS NULL, row, 0)"
    )
    table.query(f"CREATE VIEW units AS FROM users SELECT *, 1 trials, by_{how} rewards, 0 squares")
    counting = "SELECT sum(size), count(*), count(who) - count(DISTINCT who) FROM users"
    rows, users, shared = table.query(counting).astype(int).iloc[0]
    notes = [f"{shared:,} users are in more than one arm, and count in each."] * bool(shared)
    if rows == users:
        return Units("Each row is one user", None, notes)
    others = [name for name in PER_USER if name != how and not settings.per_user]
    means = table.query("SELECT avg(COLUMNS('by_.*')) FROM users GROUP BY arm ORDER BY arm")
    means = means.set_axis(PER_USER, axis=1)
    reading = f"Each {column} is one user, and one trial, with the {how} of their rows"
    return Units(reading, None, notes, True, {name: means[name].to_numpy() for name in others})


def _orders(reading: Reading) -> list[list[str]]:
    """With no dates, running totals would be in the order of their size."""
    return [[f"time{index}", "row"] for index in range(len(reading.times))] or [_TOTALS]


def _steps(rows: pd.DataFrame, order: list[str], within: list[str]) -> pd.DataFrame:
    return rows.sort_values(order, kind="stable").groupby(within)[_TOTALS].diff().dropna()


def _check_separate(rows: pd.DataFrame, reading: Reading) -> None:
    grown = _TOTALS[: 1 if "mean" in reading.columns else 2]
    suspects = [rows.row[rows.drop(columns="row").duplicated()]]
    for order in _orders(reading):
        for within in (["arm"], ["arm", "segment"]):
            steps = _steps(rows, order, within)
            if (steps[grown] >= 0).all(axis=1).mean() >= _MOSTLY and (steps.trials > 0).any():
                suspects.append(rows.row[rows.duplicated(within)])
    for row in pd.concat(suspects).sort_values()[:1]:
        raise ValueError(
            f"row {row} repeats an arm, and the rows could be running totals or copies. If each"
            " includes the earlier ones, give `running_totals=True`. If they count separate trials,"
            " give `add_rows=True`"
        )


def _increments(rows: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """What each row adds to the one before. These sum to the latest, and so do their squares."""
    order = max(_orders(reading), key=lambda order: (_steps(rows, order, ["arm"]) >= 0).sum().sum())
    has_segments = reading.times and rows.duplicated(["arm", order[0]]).any()
    by_series = rows.sort_values(order, kind="stable").groupby(
        ["arm", *["segment"] * bool(has_segments)]
    )
    latest = by_series.tail(1)
    steps = by_series[_TOTALS].diff().fillna(rows[_TOTALS])
    is_sound = (steps.trials >= steps.rewards) & (steps.rewards >= 0)
    if "mean" in reading.columns or not is_sound.all():  # so only the end can be told
        return latest
    squares = steps.rewards * (1 - steps.rewards / steps.trials.clip(lower=1))
    return rows.assign(trials=steps.trials, rewards=steps.rewards, squares=squares)
