"""Makes the table `rows` of a log's numbers, in DuckDB. A ValueError names the row at fault."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pseudocount_jax._common.messages import shortened
from pseudocount_jax.report.decisions.reading import WORDS, Reading
from pseudocount_jax.report.decisions.settings import DecisionSettings
from pseudocount_jax.user_tables.numbers import decimal_mark_of, is_blank, number_of, unit_of
from pseudocount_jax.user_tables.reader import UserTable, key_of, tidied

MOST_ARMS = 10_000
_LARGEST = 1e15
_NO_MARK = " "  # so that either marks thousands
_COUNTS = ("trials", "successes", "failures", "count")
_NUMBERS = (*_COUNTS, "reward", "rate", "mean", "std")
_A_SUM = (
    r"((grand|sub) ?)?totals?|.* total|sum|summe|gesamt(ergebnis)?|totale|totaal|suma|razem|ogółem"
    r"|итого|всего|合計|合计"
)
# These may be an arm's own name.
PERHAPS_A_SUM = r"all( .*)?|overall|combined|both|average"


class ArmNames(NamedTuple):
    names: list[str]
    notes: list[str]


def make_rows(table: UserTable, reading: Reading, settings: DecisionSettings) -> ArmNames:
    """`rows` has `row, arm, trials, rewards, squares, who, segment`, and `time0` and so on."""
    columns = reading.columns
    roles = [role for role in columns if role in _NUMBERS]
    arms = _make_arms(table, reading, settings, roles)
    numbers = {role: _number(table, reading, settings, role) for role in roles}
    selected = [
        "row, arm",
        *(f"{sql} AS {role}" for role, (sql, _) in numbers.items()),
        *(f"{sql} AS time{index}" for index, sql in enumerate(reading.times)),
        *[f"nullif(trim(c{columns.get('user')}), '') AS who"] * ("user" in columns),
        f"hash(0{''.join(f', c{at}' for at in reading.segments * reading.is_totals)}) AS segment",
    ]
    joins = " ".join(join for _, join in numbers.values())
    table.query(f"CREATE TABLE numbers AS SELECT {', '.join(selected)} FROM kept {joins}")
    _check_numbers(table, roles)
    trials, rewards, squares = _totals(reading)
    table.query(
        f"CREATE VIEW rows AS SELECT * EXCLUDE ({', '.join(roles)}), {trials} AS trials,"
        f" {rewards} AS rewards, {squares} AS squares FROM numbers"
    )
    return arms


def refuse(table: UserTable, source: str, condition: str, fault: str) -> None:
    for row in table.query(f"SELECT min(row) AS row FROM {source} WHERE {condition}").row.dropna():
        raise ValueError(f"row {row} {fault}")


def _make_arms(
    table: UserTable, reading: Reading, settings: DecisionSettings, roles: list[str]
) -> ArmNames:
    """Makes the view `kept`, of the cells with their arm's number, less the rows of sums."""
    at = reading.columns["arm"]
    labels = [reading.columns.get("time"), *reading.segments] if reading.is_totals else []
    varied = (each for each in labels if each is not None and reading.head[each].nunique() > 1)
    sums = [f"trim(c{each}) ~ '(?i){_A_SUM}|all( .*)?|overall'" for each in varied]
    is_sum = f"coalesce({' OR '.join(sums or ['false'])}, false)"
    filled = ", ".join(f"c{reading.columns[role]}" for role in roles)
    is_unnamed = f"coalesce(trim(c{at}), '') = '' AND trim(concat({filled})) <> '' AND NOT {is_sum}"
    refuse(table, "cells", is_unnamed, "names no arm. Fill it in, or remove the row")
    found = table.query(
        f"SELECT c{at} AS cell, min(row) AS row FROM cells WHERE trim(c{at}) <> '' AND NOT {is_sum}"
        f" GROUP BY ALL ORDER BY row LIMIT {MOST_ARMS + 1}"
    )
    if len(found) > MOST_ARMS:
        raise ValueError(f"{table.names[at]!r} names over {MOST_ARMS:,} arms. Give `arm_column`")
    names, notes = pd.Series(list(map(tidied, found.cell)), dtype=object), []
    if missing := [name for name in settings.arms or () if name not in names.to_numpy()]:
        raise ValueError(
            f"it has no arm {missing[0]!r}, among {shortened(names.unique().tolist())}"
        )
    if settings.arms:
        is_kept = names.isin(settings.arms)
    else:
        is_kept = ~names.str.fullmatch(f"(?i)({_A_SUM}):?").astype(bool)
        notes += [
            f"Row {row}, {name!r}, is a sum of others, and was left out."
            for row, name in zip(found.row[~is_kept], names[~is_kept], strict=True)
        ]
        is_kept &= names != table.names[at]  # the header again, where files were joined
    if sums and table.query(f"FROM cells WHERE {is_sum} LIMIT 1").size:
        notes.append("The rows that sum up others, such as 'Total', were left out.")
    numbers, arms = pd.factorize(names[is_kept])
    if len(arms) < 2:
        raise ValueError(f"a decision needs two arms or more, and it has {list(arms) or 'no rows'}")
    table.database.register("arms", pd.DataFrame({"cell": found.cell[is_kept], "arm": numbers}))
    table.query(f"CREATE VIEW kept AS FROM cells JOIN arms ON c{at} = arms.cell WHERE NOT {is_sum}")
    return ArmNames(list(arms), notes)


def _number(
    table: UserTable, reading: Reading, settings: DecisionSettings, role: str
) -> tuple[str, str]:
    """Its SQL, and the join that it needs. DuckDB reads the plain cells, and Python the others."""
    at, mark = reading.columns[role], settings.decimal_mark or _decimal_mark(table, reading, role)
    cell = f"coalesce(c{at}, '')"
    plain = {".": cell, ",": f"replace(replace({cell}, '.', '?'), ',', '.')"}.get(
        mark or "", f"replace({cell}, '.', '?')"
    )
    plain = f"try_cast(replace({plain}, '_', '?') AS DOUBLE)"
    odd = table.query(
        f"SELECT {cell} AS cell, min(row) AS row FROM kept"
        f" WHERE NOT coalesce(isfinite({plain}), false) GROUP BY ALL ORDER BY row"
    )
    values = []
    for text, row in zip(odd.cell, odd.row, strict=True):
        try:
            values.append(_value_of(text.strip(), role, mark, settings))
        except ValueError as error:
            raise ValueError(
                f"row {row} has no number under {table.names[at]!r}: {error}"
            ) from None
    units = set(map(unit_of, odd.cell)) - {""}
    if len(units) > 1:
        raise ValueError(f"{table.names[at]!r} mixes {' and '.join(sorted(units))}. Use one unit")
    if "%" in units:
        if role in _COUNTS:
            raise ValueError(f"{table.names[at]!r} holds percentages. Name it in `rate_column`")
        refuse(table, "kept", f"{plain} <> 0", "lacks the % that other rows have. Add it")
    elif role == "rate":
        plain = f"{plain} / {_rates_unit(table, reading, plain)}"
    table.database.register(
        f"odd_{role}", odd.assign(value=np.array(values, float))[["cell", "value"]]
    )
    join = f"LEFT JOIN odd_{role} ON {cell} = odd_{role}.cell"
    return (f"coalesce(odd_{role}.value, {plain})", join) if values else (plain, "")


def _value_of(text: str, role: str, mark: str | None, settings: DecisionSettings) -> float:
    may_be_empty = role in ("reward", "successes")
    if role == "reward" and text.lower() in WORDS:
        return WORDS[text.lower()]
    if not is_blank(text):
        try:
            return number_of(text, mark)
        except ValueError as error:
            fix = (
                "Give `decimal_mark`"
                if "thousands" in str(error)
                else "Correct it, or remove the row"
            )
            raise ValueError(f"{shortened(error)}. {fix}") from None
    if may_be_empty and settings.empty_is_zero:
        return 0
    fix = "If that means 0, give `empty_is_zero=True`. If not, fill" if may_be_empty else "Fill"
    raise ValueError(f"it is empty. {fix} it in, or remove the row")


def _decimal_mark(table: UserTable, reading: Reading, role: str) -> str | None:
    """Counts have no decimals, so their 12.000 is 12 only if the table writes all of them so."""
    roles = [each for each in reading.columns if each in _NUMBERS]
    shown = reading.head[[reading.columns[each] for each in roles]].to_numpy().ravel()
    if role not in _COUNTS:
        amounts = reading.head[[reading.columns[each] for each in roles if each not in _COUNTS]]
        return decimal_mark_of(shown, False) or decimal_mark_of(
            amounts.to_numpy().ravel(), table.has_commas
        )
    counts = reading.head[[reading.columns[each] for each in roles if each in _COUNTS]].stack()
    if counts.str.fullmatch(r"\d{1,3}[.,]000").all():
        return decimal_mark_of(shown, False)
    return decimal_mark_of(counts, False) or _NO_MARK


def _rates_unit(table: UserTable, reading: Reading, plain: str) -> int:
    name = table.names[reading.columns["rate"]]
    rates = table.query(f"SELECT {plain} AS rate FROM kept").rate
    if re.search("%|percent", key_of(name)) or (rates > 1).any():
        return 100
    raise ValueError(f"{name!r} could hold fractions or percentages. Write them with %, as in 5.2%")


def _check_numbers(table: UserTable, roles: list[str]) -> None:
    for role in roles:
        fault = f"has a number beyond {_LARGEST:g}. Correct it, or change the unit"
        refuse(table, "numbers", f"abs({role}) > {_LARGEST}", fault)
        if role in _COUNTS:
            fault = (
                f"has {role} that are not a whole number of at least 0. Give counts, and not rates"
            )
            refuse(table, "numbers", f"{role} < 0 OR {role} <> round({role})", fault)
    for needed, condition, fault in (
        ({"std"}, "std < 0", "has a negative standard deviation. Correct it"),
        ({"rate"}, "rate NOT BETWEEN 0 AND 1", "has a rate that is not from 0 to 100%. Correct it"),
        (
            {"trials", "successes"},
            "successes > trials",
            "has more successes than trials. Correct it, or check which column is which",
        ),
    ):
        if needed <= set(roles):
            refuse(table, "numbers", condition, fault)


def _totals(reading: Reading) -> tuple[Any, ...]:
    """A row's trials, the sum of their rewards, and Σ (reward − mean)²."""
    has = reading.columns.__contains__
    if has("reward"):
        return ("count", "count * reward", 0) if has("count") else (1, "reward", 0)
    if has("mean"):
        return "trials", "trials * mean", "greatest(trials - 1, 0) * std ** 2"
    trials = "trials" if has("trials") else "(successes + failures)"
    successes = "round(trials * rate)" if has("rate") else "successes"
    return trials, successes, f"{successes} * (1 - {successes} / greatest({trials}, 1))"
