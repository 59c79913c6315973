"""What `bonus` takes: a name, a user's factory, such as `episodic(…)`, a product, or a sum."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from pseudocount_jax import bonus
from pseudocount_jax._common.checks import unknown_name
from pseudocount_jax._common.readers import choice, number, or_none
from pseudocount_jax._common.settings import Setting
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError
from pseudocount_jax.parts.bonuses import BONUSES
from pseudocount_jax.parts.factories import (
    FactoryName,
    factory_named,
    names_factory,
    not_a_factory,
)
from pseudocount_jax.parts.implied import whole_episode
from pseudocount_jax.parts.part import Part, own_part
from pseudocount_jax.parts.presets import Sourced, presets_of

_BETA = Setting(number(), 1.0, "the scale β of the whole", float, is_traced=True)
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
    products = _products(value)
    if (term := _only_term(products)) and not term.wrappers:
        return term.name
    return "+".join("*".join(map(str, terms)) for terms in products)


def bonus_part(name: str) -> Part:
    products = _products(name)
    return _wrapped(term) if (term := _only_term(products)) else _sum(name, products)


def our_bonuses_in(name: str) -> list[str]:
    """It imports nothing, so it can read what a folder names."""
    return list(filter(BONUSES.__contains__, re.findall(r"(?<![:.\w])\w+(?![:.\w(])", name)))


def _products(value: Any) -> list[list[Term]]:
    if callable(value) or isinstance(value, FactoryName):
        return [[Term((), factory_named("bonus", value))]]
    return [[_term(text.strip()) for text in each.split("*")] for each in str(value).split("+")]


def _only_term(products: list[list[Term]]) -> Term | None:
    term, *others = itertools.chain(*products)
    return None if others else term


def _term(text: str) -> Term:
    if call := re.fullmatch(r"([\w-]+)\s*\((.+)\)", text):
        wrapper = call[1].lower().replace("ized", "ised").replace("-", "_")
        if wrapper not in _WRAPPERS:
            raise unknown_name("combinator", call[1], _WRAPPERS)
        inner = _term(call[2].strip())
        return Term((wrapper, *inner.wrappers), inner.name)
    if names_factory(text):
        return Term((), factory_named("bonus", text))
    if not text or text.lower() in _WRAPPERS.keys() - BONUSES or re.search(r"[()]", text):
        raise InputError(
            f"`bonus` cannot read {text!r}. Give a name, or a sum or product of terms {_EXAMPLE}."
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
    def presets(words: Sequence[str]) -> dict[str, Sourced]:
        small = presets_of("episodic", words)
        return part.presets(words) | {name: small[name] for name in small.keys() & part.settings}

    return dataclasses.replace(
        part,
        make=lambda env, /, **values: bonus.episodic(part.make(env, **values)),
        presets=presets,
    )


def _normalised(part: Part) -> Part:
    """An inner β would cancel, so β goes outside."""

    def make(env: Environment, /, *, beta: float, **values: Any) -> Bonus:
        return bonus.normalised(part.build(env, values=values | {"beta": 1.0}), beta)

    return dataclasses.replace(part, make=make, settings={"beta": _BETA, **part.settings})


def _first_visit(part: Part) -> Part:
    def make(env: Environment, /, **values: Any) -> Bonus:
        size = whole_episode(env) if values["bonus_memory"] is None else values["bonus_memory"]
        inner = part.build(env, values=values)
        return bonus.first_visit(inner, memory_size=size, count_by=values["count_by"])

    own = {name: BONUSES["first_visit"].settings[name] for name in ("bonus_memory", "count_by")}
    return dataclasses.replace(part, make=make, settings=own | dict(part.settings))


def _without_beta(part: Part) -> Part:
    """A product needs one β, which is its first factor's."""
    if "beta" not in part.settings:
        return part
    return dataclasses.replace(
        part,
        make=functools.partial(part.make, beta=1.0),
        settings={name: setting for name, setting in part.settings.items() if name != "beta"},
    )


def _sum(text: str, products: list[list[Term]]) -> Part:
    """`beta` scales the whole. Terms that wrap one bonus share its other settings."""
    terms = list(itertools.chain(*products))
    if len({term.beta_name for term in terms}) < len(terms):
        raise InputError(f"`bonus` {text} has two terms of one name. Drop or rename one.")
    parts = {
        term: _without_beta(_wrapped(term)) if place else _wrapped(term)
        for factors in products
        for place, term in enumerate(factors)
    }
    settings, owners = {"beta": _BETA}, dict[str, Term]()
    for term, part in parts.items():
        for name, setting in _with_beta_renamed(term, part.settings).items():
            owner = owners.setdefault(name, term)
            if owner.name != term.name and parts[owner].factories + part.factories:
                raise InputError(f"{owner} and {term} both have a setting {name}. Rename one.")
            if settings.setdefault(name, setting).default != setting.default:
                settings[name] = setting._replace(default=None, read=or_none(setting.read))

    def given_to(term: Term, values: dict[str, Any]) -> dict[str, Any]:
        """Where the terms' defaults differ, None leaves each its own."""
        own = parts[term].settings
        unset = {n: own[n].default for n in own if n in settings and settings[n].default is None}
        unset = {name: default for name, default in unset.items() if values[name] is None}
        return values | unset | {"beta": values.get(term.beta_name)}

    def make(env: Environment, /, **values: Any) -> Bonus:
        made = {
            term: part.build(env, values=given_to(term, values)) for term, part in parts.items()
        }
        bonuses = [
            bonus.product([made[term] for term in factors]) if factors[1:] else made[factors[0]]
            for factors in products
        ]
        return bonus.weighted_sum(bonuses, [values["beta"]] * len(bonuses))

    def presets(words: Sequence[str]) -> dict[str, Sourced]:
        each = (_with_beta_renamed(term, part.presets(words)) for term, part in parts.items())
        return {name: value for own in each for name, value in own.items()}

    factories = tuple(name for part in parts.values() for name in part.factories)
    return Part(title=text, make=make, settings=settings, presets=presets, factories=factories)


def _with_beta_renamed(term: Term, by_name: Any) -> dict[str, Any]:
    return {term.beta_name if name == "beta" else name: each for name, each in by_name.items()}


_WRAPPERS = {"episodic": _episodic, "normalised": _normalised, "first_visit": _first_visit}
