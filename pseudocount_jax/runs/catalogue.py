"""The agents and bonuses that a run can name, each with its settings."""

import dataclasses
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import jax

from pseudocount_jax import agents, bonus, density
from pseudocount_jax._settings import Settings, choice, count, number, optional, setting, switch
from pseudocount_jax.bonus.forms import FORMS
from pseudocount_jax.bonus.preprocess import coarse_frames
from pseudocount_jax.bonus.rnd_networks import NETWORKS
from pseudocount_jax.density import DensityModel
from pseudocount_jax.density.context_trees.backends import AUTO, CHOICES
from pseudocount_jax.density.context_trees.model import MAX_NODES
from pseudocount_jax.envs import Environment

T = TypeVar("T")

# The papers' frames. A smaller picture is kept as it is.
_SIDE, _NATURE_SIDE, _LEVELS = 42, 84, 8


@dataclasses.dataclass(frozen=True)
class Entry(Generic[T]):
    config: type[Settings]
    build: Callable[..., T]
    # The model inside a count bonus.
    density: Callable[[Any, Environment], DensityModel] | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class BonusConfig(Settings):
    beta: float = setting(0.05, number(), "β, the scale of the bonus (depends on the bonus)")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CTSConfig(BonusConfig):
    """None keeps the size or levels of the environment's own picture."""

    bonus_form: str = setting("inverse_sqrt", choice(FORMS), f"one of {', '.join(FORMS)}")
    cts_size: int | None = setting(
        _SIDE, optional(count()), "height and width of the frame that CTS models"
    )
    cts_levels: int | None = setting(
        _LEVELS, optional(count(2, 256)), "grey levels of the frame that CTS models"
    )
    cts_nodes: int = setting(MAX_NODES, count(0), "the most nodes of a pixel; 0 is the whole tree")
    cts_backend: str = setting(AUTO, choice(CHOICES), f"one of {', '.join(CHOICES)}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PixelCNNConfig(BonusConfig):
    beta: float = 1.0
    gain_decay: float = setting(0.1, number(), "c: the nth frame's gain is multiplied by c/√n")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SimHashConfig(BonusConfig):
    beta: float = 0.01
    simhash_bits: int = setting(128, count(1, 4096), "the length of a code")
    simhash_table_size: int = setting(2**18, count(1, 2**28), "cells in each row of counts")
    simhash_exact: bool = setting(
        False, switch, "count each observation apart (true where states are discrete)"
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class RNDConfig(BonusConfig):
    beta: float = 0.5
    rnd_network: str = setting("small", choice(NETWORKS), f"one of {', '.join(NETWORKS)}")
    rnd_learning_rate: float = setting(1e-4, number(above=True), "the predictor's step size")


def _frame_shape(env: Environment, side: int = _SIDE) -> tuple[int, int]:
    observation = jax.ShapeDtypeStruct(env.observation_shape, env.observation_dtype)
    height, width = jax.eval_shape(env.picture, observation).shape
    return min(height, side), min(width, side)


def _cts_frames(config: CTSConfig, env: Environment) -> tuple[tuple[int, int], int]:
    shape = (config.cts_size, config.cts_size) if config.cts_size else _frame_shape(env)
    return shape, config.cts_levels or env.picture_levels or _LEVELS


def _cts_model(config: CTSConfig, env: Environment) -> DensityModel:
    shape, levels = _cts_frames(config, env)
    # In a single row, only the neighbour to the left is in the frame.
    return density.cts(
        shape,
        levels,
        depth=4 if shape[0] > 1 else 1,
        max_nodes=config.cts_nodes or None,
        backend=config.cts_backend,
    )


def _cts(config: CTSConfig, env: Environment) -> bonus.Bonus:
    model, preprocess = _cts_model(config, env), coarse_frames("grey", *_cts_frames(config, env))
    counts = bonus.from_density(model, preprocess, beta=config.beta, form=config.bonus_form)
    return bonus.select(counts, env.picture)


def _pixelcnn_model(config: PixelCNNConfig, env: Environment) -> DensityModel:
    return density.pixelcnn(_frame_shape(env), env.picture_levels or _LEVELS)


def _pixelcnn(config: PixelCNNConfig, env: Environment) -> bonus.Bonus:
    shape, levels = _frame_shape(env), env.picture_levels or _LEVELS
    counts = bonus.pixelcnn(config.beta, shape=shape, levels=levels, gain_decay=config.gain_decay)
    return bonus.select(counts, env.picture)


def _reading(env: Environment, side: int = _SIDE) -> dict[str, Any]:
    """How the bonuses that take frames or vectors are to read `env`'s observations."""
    if env.has_frames:
        return {"layout": "stack_last", "shape": _frame_shape(env, side)}
    return {"layout": "vector"}


def _simhash(config: SimHashConfig, env: Environment) -> bonus.Bonus:
    return bonus.simhash(
        config.beta,
        bits=config.simhash_bits,
        table_size=config.simhash_table_size,
        exact=config.simhash_exact,
        bounds=None if env.has_frames else (-1, 1),
        **_reading(env),
    )


def _rnd(config: RNDConfig, env: Environment) -> bonus.Bonus:
    reading = _reading(env, _NATURE_SIDE if config.rnd_network == "nature" else _SIDE)
    errors = bonus.rnd(
        network=config.rnd_network, learning_rate=config.rnd_learning_rate, **reading
    )
    return bonus.normalised(errors, config.beta, across_episodes=True)


AGENTS: dict[str, Entry[agents.Agent]] = {
    "ppo": Entry(agents.PPOConfig, agents.ppo),
    "a2c": Entry(agents.A2CConfig, agents.a2c),
    "dqn": Entry(agents.DQNConfig, agents.dqn),
}
BONUSES: dict[str, Entry[bonus.Bonus]] = {
    "cts": Entry(CTSConfig, _cts, _cts_model),
    "pixelcnn": Entry(PixelCNNConfig, _pixelcnn, _pixelcnn_model),
    "simhash": Entry(SimHashConfig, _simhash),
    "rnd": Entry(RNDConfig, _rnd),
    "none": Entry(Settings, lambda config, env: bonus.none()),
}
