"""Sums a log up, by arm and over time. DuckDB does so on disk where memory is short."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from pseudocount_jax.errors import InputError
from pseudocount_jax.potential.curves import RECORDS_PER_DECADE
from pseudocount_jax.report.decisions.columns import find_columns
from pseudocount_jax.report.decisions.reading import Reading, reading_of
from pseudocount_jax.report.decisions.rows import PERHAPS_A_SUM, make_rows
from pseudocount_jax.report.decisions.settings import DecisionSettings
from pseudocount_jax.report.decisions.stopping import Totals
from pseudocount_jax.report.decisions.units import make_units
from pseudocount_jax.user_tables.reader import UserTable, opened


@dataclasses.dataclass(frozen=True)
class Log:
    reading: str  # what a row and the reward were taken to be
    arms: list[str]
    first_rows: list[int]  # of each arm
    history: list[Totals]  # at log-spaced times, if their order is known, and at the last
    not_binary: str | None  # what shows that some reward is neither 0 nor 1
    # Where users have several rows, each arm's mean by each other way of joining those.
    other_means: dict[str, np.ndarray]
    notes: list[str]


def read_log(path: Path, settings: DecisionSettings) -> Log:
    if not path.is_file():
        raise InputError(f"{path} is no file. Give the log's CSV file.")

    def is_header(names: list[str]) -> bool:
        try:
            return bool(find_columns(names, settings.columns))
        except ValueError:
            return False

    try:
        with opened(path, is_header) as table:
            return _summed(table, reading_of(table, settings), settings)
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {str(error).strip()}.") from None


def _summed(table: UserTable, reading: Reading, settings: DecisionSettings) -> Log:
    arms, notes = make_rows(table, reading, settings)
    units = make_units(table, reading, settings, len(arms))
    history = _history(table, len(arms), units.order)
    first_rows = table.query("SELECT min(row) AS row FROM rows GROUP BY arm ORDER BY arm").row
    if reading.is_totals and not settings.arms and len(arms) > 2:
        _check_no_sum(arms, history[-1])
    return Log(
        reading=units.reading,
        arms=arms,
        first_rows=first_rows.tolist(),
        history=history,
        not_binary=_not_binary(table, reading, units.joins_users),
        other_means=units.other_means,
        notes=notes + units.notes,
    )


def _history(table: UserTable, num_arms: int, order: str | None) -> list[Totals]:
    """Units of one time stay together, so their order in the file does not matter."""
    place = f"count(*) OVER (ORDER BY {order})" if order else "1"
    stretches = table.query(
        f"""
        SELECT ceil({RECORDS_PER_DECADE} * log10(place - 0.5)) AS stretch, arm,
            sum(trials) AS trials, sum(rewards) AS rewards,
            sum(squares + trials * gap ** 2) - sum(trials * gap) ** 2 / greatest(sum(trials), 1)
                AS squares,
            min(mean) FILTER (trials > 0) AS least, max(mean) FILTER (trials > 0) AS most,
            sum(trials) FILTER (rewards <> 0) AS nonzero
        FROM (
            SELECT *, rewards / greatest(trials, 1) AS mean, mean - typical AS gap, {place} AS place
            FROM units
            JOIN (SELECT arm, max(rewards / greatest(trials, 1)) AS typical FROM units GROUP BY arm)
            USING (arm)
        )
        GROUP BY ALL ORDER BY stretch, arm
        """
    )
    history, so_far = [], Totals.empty(num_arms)
    for _, own in stretches.groupby("stretch"):
        own = own.set_index("arm").reindex(range(num_arms)).astype(float)
        own = own.fillna({"least": np.inf, "most": -np.inf}).fillna(0)
        history.append(so_far := so_far.plus(Totals(*own[list(Totals._fields)].to_numpy().T)))
    return history


def _check_no_sum(arms: list[str], totals: Totals) -> None:
    for arm, name in enumerate(arms):
        own = np.array([totals.trials[arm], totals.rewards[arm]])
        rest = np.array([totals.trials.sum(), totals.rewards.sum()]) - own
        slack = 0.1 if re.fullmatch(PERHAPS_A_SUM, name, re.I) else 0
        if own[0] and (abs(own - rest) <= slack * abs(own)).all():
            raise ValueError(
                f"{name!r} could be the sum of the other rows. Name the arms to compare in `arms`"
            )


def _not_binary(table: UserTable, reading: Reading, joins_users: bool) -> str | None:
    if "mean" in reading.columns:
        return "The log has means and deviations"
    others = table.query(
        "SELECT row, rewards / trials AS reward FROM units WHERE trials > 0 AND squares = 0"
        " AND rewards NOT IN (0, trials) ORDER BY row LIMIT 1"
    )
    who = "The user of row" if joins_users else "Row"
    return next(
        (f"{who} {row} has a reward of {value:g}" for row, value in others.itertuples(False)), None
    )
