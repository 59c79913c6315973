"""The families of environments that a run can name, each with its presets."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pseudocount_jax import envs
from pseudocount_jax._settings import Settings
from pseudocount_jax.envs._atari import atari_pool
from pseudocount_jax.envs._pooled import control_pool, minigrid_pool
from pseudocount_jax.envs.gymnax_names import has_continuous_actions, has_discrete_states
from pseudocount_jax.envs.names import ATARI, GYMNAX, MAZE, find_env, suite_of
from pseudocount_jax.envs.package_names import MULTIROOM
from pseudocount_jax.envs.pictures import with_picture
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.parts.factories import (
    FactoryName,
    factory_named,
    names_factory,
    not_a_factory,
)
from pseudocount_jax.runs.parts.options import options_of_class
from pseudocount_jax.runs.parts.part import Part, own_part

# A user's factory that takes these is given them, and they are no settings.
_FOR_EMULATORS = {"seeds", "streams"}


class Wanted(NamedTuple):
    """What an environment's part is given. Only emulators depend on the last two."""

    name: str
    num_envs: int
    seeds: Sequence[int]
    streams: Sequence[int] | None


def read_env(name: str, value: Any) -> str:
    if isinstance(value, envs.Environment):
        raise not_a_factory(name, value)
    return factory_named(name, value) if names_factory(value) else find_env(value)


def env_part(name: str, legacy: bool = False) -> Part:
    if not isinstance(name, FactoryName):
        suite = suite_of(name)
        return SUITES["minigrid" if suite == MULTIROOM and legacy else suite]
    part = own_part(name, "num_envs")
    has_emulators = part.options.keys() >= _FOR_EMULATORS

    def make(wanted: Wanted, /, **settings: Any) -> envs.Environment:
        if has_emulators:
            settings |= {"seeds": tuple(wanted.seeds), "streams": wanted.streams}
        env = part.make(wanted.num_envs, **settings)
        if not isinstance(env, envs.Environment):
            raise InputError(f"{name} must return a pc.envs.Environment, not {type(env).__name__}.")
        if env.host_bytes and not has_emulators:
            raise InputError(
                f"{name} has emulators, which must know the run's seeds. Give it the arguments"
                " (num_envs, *, seeds, streams), and pass those two on."
            )
        return with_picture(env)

    if not has_emulators:
        return dataclasses.replace(part, make=make, presets=({"": _UNCLIPPED},))
    options = {
        setting: option._replace(sets_shape=True)
        for setting, option in part.options.items()
        if setting not in _FOR_EMULATORS
    }
    return dataclasses.replace(part, make=make, options=options, has_emulators=True)


def env_tags(name: str, part: Part) -> list[str]:
    """What presets may depend on. "vector" is all that has no frames, but a float32 array."""
    suite = ATARI if part.factories and part.has_emulators else suite_of(name)
    holds = {
        suite: True,
        "vector": suite not in (ATARI, MAZE),
        "cells": suite in ("minigrid", MULTIROOM, "navix", "xminigrid"),
        "discrete": has_discrete_states(name),
        "continuous": suite == "control" or has_continuous_actions(name),
    }
    return [tag for tag in holds if holds[tag]]


def _suite(
    title: str,
    config: type[Settings],
    build: Callable[..., envs.Environment],
    *,
    has_emulators: bool = False,
    **preset: Any,
) -> Part:
    return Part(
        title=title,
        make=lambda wanted, **settings: build(wanted, config(**settings)),
        options=options_of_class(config),
        presets=({"": preset, "continuous": {"network": "deep"}},),
        has_emulators=has_emulators,
    )


def _pure(build: Callable[..., envs.Environment]) -> Callable[..., envs.Environment]:
    return lambda wanted, config: build(wanted.name, wanted.num_envs, config)


def _pool(build: Callable[..., envs.Environment]) -> Callable[..., envs.Environment]:
    return lambda w, config: build(w.name, w.num_envs, config, w.seeds, w.streams)


# These observations are too small for a convolution. A family's values override an agent's.
_SMALL: dict[str, Any] = {"frames": 400_000, "network": "mlp"}
_UNCLIPPED: dict[str, Any] = _SMALL | {"reward_clip": 0}
SUITES = {
    ATARI: _suite(
        "Atari",
        envs.AtariConfig,
        _pool(atari_pool),
        has_emulators=True,
    ),
    MAZE: _suite(
        "the maze", envs.MazeConfig, lambda w, config: envs.maze(w.num_envs, config), **_SMALL
    ),
    GYMNAX: _suite(
        "gymnax",
        envs.GymnaxConfig,
        _pure(envs.gymnax),
        **_UNCLIPPED,
    ),
    "minigrid": _suite(
        "MiniGrid", envs.TaskConfig, _pool(minigrid_pool), has_emulators=True, **_UNCLIPPED
    ),
    MULTIROOM: _suite("MultiRoom", envs.TaskConfig, _pure(envs.minigrid), **_UNCLIPPED),
    "control": _suite(
        "DeepMind Control", envs.TaskConfig, _pool(control_pool), has_emulators=True, **_UNCLIPPED
    ),
    "craftax": _suite("Craftax", envs.TaskConfig, _pure(envs.craftax), **_UNCLIPPED),
    "navix": _suite("navix", envs.TaskConfig, _pure(envs.navix), **_UNCLIPPED),
    "xminigrid": _suite("xminigrid", envs.TaskConfig, _pure(envs.xminigrid), **_UNCLIPPED),
}
