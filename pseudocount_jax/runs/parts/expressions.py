"""What --bonus takes: a name, a user's factory, such as `episodic(…)`, a product, or a sum."""

import dataclasses
import functools
import itertools
import re
from typing import Any, NamedTuple

from pseudocount_jax import bonus
from pseudocount_jax._checks import unknown_name
from pseudocount_jax._settings import choice
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.parts.bonuses import BONUSES, SMALLEST_TABLE
from pseudocount_jax.runs.parts.factories import (
    FactoryName,
    factory_named,
    names_factory,
    not_a_factory,
)
from pseudocount_jax.runs.parts.learned_bonuses import BETA, MEMORY, whole_episode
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
    products = _products(value)
    if (term := _only_term(products)) and not term.wrappers:
        return term.name
    return "+".join("*".join(map(str, terms)) for terms in products)


def bonus_part(name: str) -> Part:
    products = _products(name)
    return _wrapped(term) if (term := _only_term(products)) else _sum(name, products)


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
            f"--bonus cannot read {text!r}. Give a name, or a sum or product of terms {_EXAMPLE}."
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
    small = {"simhash_table_size": SMALLEST_TABLE}
    return dataclasses.replace(
        part,
        make=lambda env, /, **settings: bonus.episodic(part.make(env, **settings)),
        # Each environment has a copy, which need hold only an episode.
        presets=(*part.presets, {"": small} if small.keys() <= part.options.keys() else {}),
    )


def _normalised(part: Part) -> Part:
    """An inner β would cancel, so β goes outside."""

    def make(env: Environment, /, *, beta: float, **settings: Any) -> Bonus:
        return bonus.normalised(part.made(env, settings=settings | {"beta": 1.0}), beta)

    options = {"beta": BETA._replace(default=1.0), **part.options}
    return dataclasses.replace(part, make=make, options=options)


def _first_visit(part: Part) -> Part:
    def make(env: Environment, /, **settings: Any) -> Bonus:
        size = settings["bonus_memory"] or whole_episode(env)
        return bonus.first_visit(part.made(env, settings=settings), memory_size=size)

    return dataclasses.replace(part, make=make, options={"bonus_memory": MEMORY, **part.options})


def _without_beta(part: Part) -> Part:
    """A product needs one β, which is its first factor's."""
    if "beta" not in part.options:
        return part
    return dataclasses.replace(
        part,
        make=functools.partial(part.make, beta=1.0),
        options={name: option for name, option in part.options.items() if name != "beta"},
    )


def _sum(text: str, products: list[list[Term]]) -> Part:
    """`beta` scales the whole. Terms that wrap one bonus share its other settings."""
    terms = list(itertools.chain(*products))
    if len({term.beta_name for term in terms}) < len(terms):
        raise InputError(f"--bonus {text} has two terms of one name. Drop or rename one.")
    parts = {
        term: _without_beta(_wrapped(term)) if place else _wrapped(term)
        for factors in products
        for place, term in enumerate(factors)
    }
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
        made = {
            term: part.made(env, settings=settings | {"beta": settings.get(term.beta_name)})
            for term, part in parts.items()
        }
        bonuses = [
            bonus.product([made[term] for term in factors]) if factors[1:] else made[factors[0]]
            for factors in products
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


_WRAPPERS = {"episodic": _episodic, "normalised": _normalised, "first_visit": _first_visit}
