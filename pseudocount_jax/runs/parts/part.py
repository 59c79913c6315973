"""A part of a run: a function that makes it, with its settings and their presets."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from pseudocount_jax._legacy import LEGACY, is_legacy, legacy_parts
from pseudocount_jax.runs.parts.factories import FactoryName, users_code
from pseudocount_jax.runs.parts.options import Option, options_of_factory


class ByLength(NamedTuple):
    """In a preset, a value that follows from the run's own frames and steps."""

    of: Callable[[int, int], Any]


WHOLE_RUN = ByLength(lambda frames, steps: frames)

# Values by condition, of which later ones win. A condition holds if each of its words is one of
# the run's tags: its preset, its agent, and its environment's. `a|b` is either.
Presets = Mapping[str, Mapping[str, Any]]


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    title: str  # by which help and messages know it
    make: Callable[..., Any]  # takes each of `options` by keyword
    options: Mapping[str, Option]
    presets: tuple[Presets, ...] = ()  # several, for a sum
    factories: tuple[FactoryName, ...] = ()  # the user's, of which it is made
    # Of an environment: whether it is bound to its seeds, and has state outside JAX.
    has_emulators: bool = False

    def preset_values(self, tags: Collection[str]) -> dict[str, Any]:
        return {
            name: value
            for presets in self.presets
            for condition, values in presets.items()
            if all(any(tag in tags for tag in word.split("|")) for word in condition.split())
            for name, value in values.items()
        }

    def made(self, *arguments: Any, settings: Mapping[str, Any]) -> Any:
        with legacy_parts(settings.get(LEGACY, is_legacy())):
            return self.make(*arguments, **{name: settings[name] for name in self.options})


def part_of(title: str, factory: Callable[..., Any], presets: Presets | None = None) -> Part:
    """The keyword-only arguments of `factory` are its settings."""
    options = options_of_factory(title, factory)
    return Part(title=title, make=factory, options=options, presets=(presets or {},))


def own_part(name: FactoryName, argument: str) -> Part:
    """A user's factory, which takes `argument` and then its settings."""
    name.check_takes(argument)

    def make(given: Any, /, **settings: Any) -> Any:
        # config.json has lists, which flax and jit could not hash.
        settings = {n: tuple(v) if isinstance(v, list) else v for n, v in settings.items()}
        with users_code(name):
            return name.factory(given, **settings)

    return dataclasses.replace(part_of(name, name.factory), make=make, factories=(name,))
