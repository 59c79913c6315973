"""Finds a log's header, and which of its columns holds what."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pseudocount_jax._settings import flag_of, shortened
from pseudocount_jax.folder.tables import separator_of

# By what a column holds, the names that it usually has.
USUAL_NAMES = {
    "arm": "arm variant variation group treatment bucket",
    "reward": "reward converted conversion success outcome clicked revenue",
    "trials": "trials pulls visitors users sessions impressions n",
    "successes": "successes conversions clicks wins",
    "failures": "failures",
    "mean": "mean average",
    "std": "std sd stdev stddev",
}
# What a log must have beside its arms. The first has a row for each trial, and the others totals.
_FORMS = [
    ("reward",),
    ("trials", "successes"),
    ("successes", "failures"),
    ("trials", "mean", "std"),
]
_LONGEST_TITLE = 100  # lines


class Header(NamedTuple):
    row: int  # from 1, as a spreadsheet counts
    separator: str
    names: list[str]
    columns: dict[str, int]  # by what they hold


def find_header(text: str, given: Mapping[str, str]) -> Header:
    """The first row with the columns of a log. It raises ValueError, as the widest row fails."""
    failures = []
    for row, line in enumerate(re.split(r"\r\n?|\n", text)[:_LONGEST_TITLE], 1):
        separator = separator_of(line.encode()).decode()
        names = next(
            csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
        )
        try:
            return Header(row, separator, names, _columns(names, given))
        except ValueError as error:
            failures.append((sum(bool(re.search(r"[^\W\d]", name)) for name in names), error))
    words, worst = max(failures, key=lambda failure: failure[0])
    raise worst if words else ValueError("it has no header, such as arm,reward")


def _key(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def _columns(names: Sequence[str], given: Mapping[str, str]) -> dict[str, int]:
    keys, listed = list(map(_key, names)), shortened(list(filter(None, names)))
    for role, name in given.items():
        if _key(name) not in keys:
            raise ValueError(
                f"it has no column {name!r}, which {_flag(role)} names, among {listed}"
            )

    def found(role: str) -> list[int]:
        free = set(USUAL_NAMES[role].split()) - set(map(_key, given.values()))
        wanted = {_key(given[role])} if role in given else {role} & free & set(keys) or free
        return [at for at, key in enumerate(keys) if key in wanted]

    if not found("arm"):
        raise ValueError(f"none of {listed} is known to hold the arms. Give {_flag('arm')}")
    forms = [form for form in _FORMS if given.keys() <= {"arm", *form} and all(map(found, form))]
    if not forms:
        raise ValueError(
            f"{listed} are not known as a log's columns. For a row a trial, give {_flag('reward')}."
            f" For totals, give {_flag('trials')}, and either {_flag('successes')} or"
            f" {_flag('mean')} with {_flag('std')}"
        )
    if forms[0] == ("reward",) and "reward" not in given and found("trials"):
        forms = forms[1:]
        if not forms:
            name = names[found("reward")[0]]
            raise ValueError(
                f"{name!r} could hold one trial's reward, or the total of"
                f" {names[found('trials')[0]]!r}."
                f" Name it in {_flag('reward')} or {_flag('successes')}"
            )
    for role in ("arm", *forms[0]):
        if len(several := [names[at] for at in found(role)]) > 1:
            raise ValueError(f"any of {several} could hold the {role}. Give {_flag(role)}")
    columns = {role: found(role)[0] for role in ("arm", *forms[0])}
    if len(set(columns.values())) < len(columns):
        raise ValueError("two flags name one column. Give each its own")
    return columns


def _flag(role: str) -> str:
    return flag_of(f"{role}_column")
