"""The agents and bonuses that a run can name, each with its settings."""

import dataclasses
from collections.abc import Callable
from typing import Generic, TypeVar

from pseudocount_jax import agents, bonus
from pseudocount_jax._settings import Settings, choice, count, number, setting
from pseudocount_jax.bonus.forms import FORMS
from pseudocount_jax.density import DensityModel, cts

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Entry(Generic[T]):
    config: type[Settings]
    build: Callable[..., T]
    # The model inside a count bonus.
    density: Callable[..., DensityModel] | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class CTSConfig(Settings):
    beta: float = setting(0.05, number(), "β, the scale of the bonus")
    bonus_form: str = setting("inverse_sqrt", choice(FORMS), f"one of {', '.join(FORMS)}")
    cts_size: int = setting(42, count(), "height and width of the frame that CTS models")
    cts_levels: int = setting(8, count(2, 256), "grey levels of the frame that CTS models")


def _cts(config: CTSConfig) -> bonus.Bonus:
    return bonus.cts(
        config.beta,
        shape=(config.cts_size, config.cts_size),
        levels=config.cts_levels,
        layout="stack_last",
        form=config.bonus_form,
    )


def _cts_model(config: CTSConfig) -> DensityModel:
    return cts((config.cts_size, config.cts_size), config.cts_levels)


AGENTS: dict[str, Entry[agents.Agent]] = {
    "ppo": Entry(agents.PPOConfig, agents.ppo),
    "a2c": Entry(agents.A2CConfig, agents.a2c),
    "dqn": Entry(agents.DQNConfig, agents.dqn),
}
BONUSES: dict[str, Entry[bonus.Bonus]] = {
    "cts": Entry(CTSConfig, _cts, _cts_model),
    "none": Entry(Settings, lambda config: bonus.none()),
}
