"""What --bonus takes: a name, a user's factory, `episodic(…)`, `normalised(…)`, or a sum."""

import dataclasses
import re
from typing import Any, NamedTuple

from pseudocount_jax import bonus
from pseudocount_jax._checks import unknown_name
from pseudocount_jax._settings import choice
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.parts.bonuses import BETA, BONUSES
from pseudocount_jax.runs.parts.factories import (
    FactoryName,
    factory_named,
    names_factory,
    not_a_factory,
)
from pseudocount_jax.runs.parts.part import Part, own_part

_EXAMPLE = "such as 'episodic(simhash)+normalised(mylab:factory)'"


class Term(NamedTuple):
    wrappers: tuple[str, ...]  # outermost first
    name: str

    def __str__(self) -> str:
        return "(".join((*self.wrappers, self.name)) + ")" * len(self.wrappers)

    @property
    def beta_name(self) -> str:
        """In a sum, where each term has a β of its own."""
        return "_".join((*self.wrappers, re.split("[:.]", self.name)[-1], "beta"))


def read_bonus(name: str, value: Any) -> str:
    """The one spelling under which runs store it."""
    if isinstance(value, Bonus):
        raise not_a_factory(name, value)
    terms = _terms(value)
    is_bare = len(terms) == 1 and not terms[0].wrappers
    return terms[0].name if is_bare else "+".join(map(str, terms))


def bonus_part(name: str) -> Part:
    terms = _terms(name)
    return _wrapped(terms[0]) if len(terms) == 1 else _sum(name, terms)


def _terms(value: Any) -> list[Term]:
    if callable(value) or isinstance(value, FactoryName):
        return [Term((), factory_named("bonus", value))]
    return [_term(text.strip()) for text in str(value).split("+")]


def _term(text: str) -> Term:
    if call := re.fullmatch(r"(\w+)\s*\((.+)\)", text):
        wrapper = call[1].lower().replace("ized", "ised")
        if wrapper not in _WRAPPERS:
            raise unknown_name("combinator", call[1], _WRAPPERS)
        inner = _term(call[2].strip())
        return Term((wrapper, *inner.wrappers), inner.name)
    if names_factory(text):
        return Term((), factory_named("bonus", text))
    if not text or text.lower() in _WRAPPERS or re.search(r"[()]", text):
        raise InputError(
            f"--bonus cannot read {text!r}. Give a name, or a sum of terms {_EXAMPLE}."
        )
    if "." in text:
        raise InputError(f"Unknown bonus {text!r}. Name your own as module:factory, with a colon.")
    return Term((), choice(BONUSES)("bonus", text))


def _wrapped(term: Term) -> Part:
    part = _own(term.name) if isinstance(term.name, FactoryName) else BONUSES[term.name]
    for wrapper in reversed(term.wrappers):
        part = _WRAPPERS[wrapper](part)
    return part


def _own(name: FactoryName) -> Part:
    part = own_part(name, "env")

    def make(env: Environment, /, **settings: Any) -> Bonus:
        if not isinstance(made := part.make(env, **settings), Bonus):
            raise InputError(
                f"{name} must return a pc.bonus.Bonus or TransitionBonus, not"
                f" {type(made).__name__}. pc.bonus.from_step makes one."
            )
        return made

    return dataclasses.replace(part, make=make)


def _episodic(part: Part) -> Part:
    return dataclasses.replace(
        part, make=lambda env, /, **settings: bonus.episodic(part.make(env, **settings))
    )


def _normalised(part: Part) -> Part:
    """An inner β would cancel, so β goes outside."""

    def make(env: Environment, /, *, beta: float, **settings: Any) -> Bonus:
        return bonus.normalised(part.made(env, settings=settings | {"beta": 1.0}), beta)

    options = {"beta": BETA._replace(default=1.0), **part.options}
    return dataclasses.replace(part, make=make, options=options)


def _sum(text: str, terms: list[Term]) -> Part:
    """`beta` scales the whole. Terms that wrap one bonus share its other settings."""
    if len({term.beta_name for term in terms}) < len(terms):
        raise InputError(f"--bonus {text} has two terms of one name. Drop or rename one.")
    parts = {term: _wrapped(term) for term in terms}
    options = {"beta": BETA._replace(default=1.0)}
    owners: dict[str, Term] = {}
    for term, part in parts.items():
        for name, option in _with_beta_renamed(term, part.options).items():
            if (owner := owners.setdefault(name, term)).name != term.name and options[
                name
            ] != option:
                raise InputError(f"{owner} and {term} both have a setting {name}. Rename one.")
            options[name] = option

    def make(env: Environment, /, **settings: Any) -> Bonus:
        bonuses = [
            part.made(env, settings=settings | {"beta": settings.get(term.beta_name)})
            for term, part in parts.items()
        ]
        return bonus.weighted_sum(bonuses, [settings["beta"]] * len(bonuses))

    presets = tuple(
        {condition: _with_beta_renamed(term, values) for condition, values in each.items()}
        for term, part in parts.items()
        for each in part.presets
    )
    factories = tuple(name for part in parts.values() for name in part.factories)
    return Part(title=text, make=make, options=options, presets=presets, factories=factories)


def _with_beta_renamed(term: Term, by_name: Any) -> dict[str, Any]:
    return {term.beta_name if name == "beta" else name: each for name, each in by_name.items()}


_WRAPPERS = {"episodic": _episodic, "normalised": _normalised}
