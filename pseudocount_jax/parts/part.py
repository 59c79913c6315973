"""A part of a job: a function that makes it, with its settings and their presets."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pseudocount_jax._common.legacy import LEGACY, is_legacy, legacy_parts
from pseudocount_jax._common.settings import Setting, Settings, settings_of, settings_of_class
from pseudocount_jax.errors import InputError
from pseudocount_jax.parts.factories import FactoryName, users_code
from pseudocount_jax.parts.presets import Sourced


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    title: str  # by which help and messages know it
    make: Callable[..., Any]  # takes each of `settings` by keyword
    settings: Mapping[str, Setting]
    # From the words that describe a run.
    presets: Callable[[Sequence[str]], dict[str, Sourced]] = lambda words: {}
    factories: tuple[FactoryName, ...] = ()  # the user's, of which it is made
    # Of an environment: whether it is bound to its seeds, and has state outside JAX.
    has_emulators: bool = False
    # Of an agent: the word by which presets know it, if it is one of ours or a copy of one.
    word: str = ""

    def build(self, *arguments: Any, values: Mapping[str, Any]) -> Any:
        # config.json has lists, which flax and jit could not hash.
        own = {n: tuple(v) if type(v := values[n]) is list else v for n in self.settings}
        with legacy_parts(values.get(LEGACY, is_legacy())):
            return self.make(*arguments, **own)


NO_PART = Part(title="nothing", make=lambda *arguments: None, settings={})


def part_of_config(
    title: str, config: type[Settings], make: Callable[..., Any], **about: Any
) -> Part:
    """One whose settings are a config's fields. `make` takes that config last."""
    return Part(
        title=title,
        make=lambda *arguments, **values: make(*arguments, config(**values)),
        settings=settings_of_class(config),
        **about,
    )


def own_part(name: FactoryName, *arguments: str) -> Part:
    """A user's factory, which takes `arguments` and then its settings."""
    name.check_takes(*arguments)
    settings = {n: s._replace(is_traced=None) for n, s in settings_of(name.factory).items()}
    if odd := [setting for setting in settings if setting != setting.strip("_")]:
        raise InputError(f"The setting {odd[0]} of {name} has no flag. Drop its outer '_'.")

    def make(*given: Any, **values: Any) -> Any:
        with users_code(name):
            return name.factory(*given, **values)

    return Part(title=name, make=make, settings=settings, factories=(name,))
