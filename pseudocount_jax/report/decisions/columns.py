"""Which of a log's columns holds what, by their names. A ValueError names what decides."""

import re
from collections.abc import Callable, Mapping, Sequence

from pseudocount_jax._common.messages import shortened
from pseudocount_jax.report.decisions.settings import USUAL_NAMES
from pseudocount_jax.user_tables.reader import key_of

Columns = dict[str, int]  # by what they hold

# What a log must have beside its arms. The first has a row for each trial, and the others totals.
_FORMS = [
    ("reward",),
    ("trials", "successes"),
    ("successes", "failures"),
    ("trials", "mean", "std"),
    ("trials", "rate"),
]
_OUTCOMES = {"reward", "successes", "rate", "mean"}
_OF_ANY_FORM = {"arm", "user", "time"}
_AN_OUTCOME = re.compile(
    r"\b(conver(t|ted|sions?)|click(s|ed)?|purchas\w+|order(s|ed)?|revenue|sales|sign(ed)? ?ups?"
    r"|subscri\w+|bought|ret(ention|ained)|bounce[sd]?|churn(ed)?|spen[dt]|amount|profit|rewards?"
    r"|success(es)?|outcome|wins|installs?|leads|transactions?)\b"
)
_NO_OUTCOME = re.compile(r"\b(rate|per|id|date|time|at|type|name)\b|%")
_A_USER = re.compile(
    r"(user|visitor|customer|person|player|cookie|participant)( pseudo)? ?(id|key|uuid|name)?"
    r"|(client|account|member|subject|device|anonymous|distinct) ?id|uid"
)
A_TIME = re.compile(r".*\b(date|day|week|month|period|step|timestamp|datetime|ts|at|datum|data)")


def find_columns(names: Sequence[str], given: Mapping[str, str]) -> Columns:
    keys, listed = list(map(key_of, names)), shortened(list(filter(None, names)))
    for role, name in given.items():
        if key_of(name) not in keys:
            raise ValueError(
                f"it has no column {name!r}, which {argument(role)} names, among {listed}"
            )

    def found(role: str) -> list[int]:
        return named_as(role, names, given)

    if not found("arm"):
        raise ValueError(f"none of {listed} is known to hold the arms. Give {argument('arm')}")
    of_form = given.keys() - _OF_ANY_FORM
    forms = [
        form
        for form in _FORMS
        if all(map(found, form)) and of_form <= {*form, *["count"] * ("reward" in form)}
    ]
    if not forms:
        raise ValueError(
            f"{listed} are not known as a log's columns. For a row a trial, give"
            f" {argument('reward')}. For totals, give {argument('trials')}, and"
            f" {argument('successes')}, {argument('rate')}, or {argument('mean')} with"
            f" {argument('std')}"
        )
    if not given.keys() & _OUTCOMES:
        _check_one_outcome(names, found, forms)
    roles = ["arm", *forms[0], *given.keys() & {"count", "time"}, *["user"] * bool(found("user"))]
    for role in roles:
        if len(several := [names[at] for at in found(role)]) > 1:
            raise ValueError(f"any of {several} could hold the {role}. Give {argument(role)}")
    columns = {role: found(role)[0] for role in roles}
    if len(set(columns.values())) < len(columns):
        raise ValueError("two flags name one column. Give each its own")
    return columns


def named_as(role: str, names: Sequence[str], given: Mapping[str, str]) -> list[int]:
    keys = [re.sub(r" ?\(?%\)?$", "", key_of(name)) for name in names]
    if role in given:
        return [at for at, name in enumerate(names) if key_of(name) == key_of(given[role])]
    taken = set(map(key_of, given.values()))
    free = set(USUAL_NAMES[role].split(", ")) - taken
    if role == "user":
        free = set(filter(_A_USER.fullmatch, keys)) - taken
    wanted = {role} & free & set(keys) or free
    return [at for at, key in enumerate(keys) if key in wanted]


def argument(role: str) -> str:
    return f"`{role}_column`"


def _check_one_outcome(names: Sequence[str], found: Callable, forms: Sequence[tuple]) -> None:
    places = {at for form in forms for role in {*form} & _OUTCOMES - {"rate"} for at in found(role)}
    for at, key in enumerate(map(key_of, names)):
        if _AN_OUTCOME.search(key) and not _NO_OUTCOME.search(key) and at not in found("std"):
            places.add(at)
    if len(places) > 1:
        raise ValueError(
            f"any of {[names[at] for at in sorted(places)]} could be the outcome that decides. Give"
            f" {argument('reward')} for one trial's, or {argument('successes')} for a row's total"
        )
