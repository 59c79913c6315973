"""The bonuses that a run can name. Each is a constructor of `pc.bonus`, read by its signature."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pseudocount_jax import bonus
from pseudocount_jax._common.readers import or_none
from pseudocount_jax._common.settings import Setting, settings_of
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError
from pseudocount_jax.parts.implied import ALWAYS, UNLESS_GIVEN
from pseudocount_jax.parts.part import Part
from pseudocount_jax.parts.presets import presets_of

# An argument's setting is <bonus>_<argument>, as in e3b_ridge, but for these.
_SETTING_NAMES = {
    "beta": "beta",
    "form": "bonus_form",
    "memory_size": "bonus_memory",
    "count_by": "count_by",
    "learning_rate": "bonus_learning_rate",
    "batch_size": "bonus_batch",
    "normalise": "bonus_normalise",
    "cts.max_nodes": "cts_nodes",
    "pixelcnn.gain_decay": "gain_decay",
    "binned.bins": "bins",
    "rnd.learning_rate": "rnd_learning_rate",
    "rnd.normalise": "rnd_normalise",
    "e3b.normalise": "e3b_normalise",
}


class Declaration:
    """How a run's settings and environment fill in one constructor's arguments."""

    def __init__(self, name: str, constructor: Callable[..., bonus.Bonus]) -> None:
        self._name, self._constructor = name, constructor
        self._parameters = inspect.signature(constructor).parameters
        self.names: dict[str, str] = {}  # of the settings, by argument
        self.settings: dict[str, Setting] = {}
        declared = settings_of(constructor, positional=["beta"])
        for argument in self._parameters:
            if imply := self._entry(ALWAYS, argument):
                self.settings |= settings_of(imply)
            elif setting := declared.get(argument):
                if self._entry(UNLESS_GIVEN, argument):
                    setting = setting._replace(default=None, read=or_none(setting.read))
                self.names[argument] = self._entry(_SETTING_NAMES, argument) or f"{name}_{argument}"
                self.settings[self.names[argument]] = setting

    def _entry(self, table: Mapping[str, Any], argument: str) -> Any:
        return table.get(f"{self._name}.{argument}", table.get(argument))

    def arguments(self, env: Environment, values: Mapping[str, Any]) -> dict[str, Any]:
        arguments = {argument: values[name] for argument, name in self.names.items()}
        for argument, parameter in self._parameters.items():
            so_far = dict.fromkeys(self._parameters) | arguments
            if imply := self._entry(ALWAYS, argument):
                own = {name: values[name] for name in imply.__kwdefaults__ or ()}
                arguments[argument] = imply(env, so_far, **own)
            elif (imply := self._entry(UNLESS_GIVEN, argument)) and so_far[argument] is None:
                arguments[argument] = imply(env, so_far) or parameter.default
        return arguments

    def make(self, env: Environment, /, **values: Any) -> bonus.Bonus:
        try:
            return self._constructor(**self.arguments(env, values))
        except InputError as error:
            argument, _, rest = str(error).partition(" ")
            if argument not in self.names:
                raise
            raise InputError(f"`{self.names[argument]}` {rest}") from None

    def part(self) -> Part:
        presets = functools.partial(presets_of, self._name)
        return Part(
            title=f"the bonus {self._name}", make=self.make, settings=self.settings, presets=presets
        )


def _stands_alone(member: Any) -> bool:
    """A combinator needs another bonus, and `from_density` a model."""
    return inspect.isfunction(member) and all(
        each.default is not each.empty or each.kind is each.KEYWORD_ONLY
        for each in inspect.signature(member).parameters.values()
    )


DECLARATIONS = {
    name: Declaration(name, member) for name, member in inspect.getmembers(bonus, _stands_alone)
}
BONUSES = {name: declaration.part() for name, declaration in DECLARATIONS.items()}
