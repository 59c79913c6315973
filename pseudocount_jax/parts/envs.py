"""The families of environments that a run can name."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pseudocount_jax import envs
from pseudocount_jax.envs.atari import atari_pool
from pseudocount_jax.envs.gymnax_names import has_continuous_actions, has_discrete_states
from pseudocount_jax.envs.names import ATARI, GYMNAX, MAZE, OWN, find_env, suite_of
from pseudocount_jax.envs.package_names import MULTIROOM
from pseudocount_jax.envs.pictures import with_picture
from pseudocount_jax.envs.pooled import control_pool, minigrid_pool
from pseudocount_jax.errors import InputError
from pseudocount_jax.parts.factories import (
    FactoryName,
    factory_named,
    names_factory,
    not_a_factory,
)
from pseudocount_jax.parts.part import Part, own_part, part_of_config
from pseudocount_jax.parts.presets import presets_of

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
    has_emulators = part.settings.keys() >= _FOR_EMULATORS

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

    settings = {
        name: setting._replace(is_traced=False) if has_emulators else setting
        for name, setting in part.settings.items()
        if not (has_emulators and name in _FOR_EMULATORS)
    }
    return dataclasses.replace(
        part, make=make, settings=settings, presets=_PRESETS, has_emulators=has_emulators
    )


def families_of(name: str, part: Part) -> list[str]:
    """As presets.toml names them, from the widest."""
    suite = ATARI if part.factories and part.has_emulators else suite_of(name)
    is_grid = suite in ("minigrid", MULTIROOM, "navix", "xminigrid")
    holds = {
        "vector": suite not in (ATARI, MAZE),
        **{family: suite == family for family in (ATARI, MAZE, GYMNAX, "control", OWN)},
        "procedural": is_grid or suite == "craftax",
        "grid": is_grid,
        MULTIROOM: suite == MULTIROOM,
        "minatar": suite == GYMNAX and name.endswith("-MinAtar"),
        "discrete": has_discrete_states(name),
        "continuous": suite == "control" or has_continuous_actions(name),
    }
    return list(filter(holds.get, holds))


def _pure(build: Callable[..., envs.Environment]) -> Callable[..., envs.Environment]:
    return lambda wanted, config: build(wanted.name, wanted.num_envs, config)


def _pool(build: Callable[..., envs.Environment]) -> Callable[..., envs.Environment]:
    return lambda w, config: build(w.name, w.num_envs, config, w.seeds, w.streams)


_PRESETS = functools.partial(presets_of, "env")
_suite = functools.partial(part_of_config, presets=_PRESETS)
SUITES = {
    ATARI: _suite("Atari", envs.AtariConfig, _pool(atari_pool), has_emulators=True),
    MAZE: _suite("the maze", envs.MazeConfig, lambda w, config: envs.maze(w.num_envs, config)),
    GYMNAX: _suite("gymnax", envs.GymnaxConfig, _pure(envs.gymnax)),
    "minigrid": _suite("MiniGrid", envs.TaskConfig, _pool(minigrid_pool), has_emulators=True),
    MULTIROOM: _suite("MultiRoom", envs.TaskConfig, _pure(envs.minigrid)),
    "control": _suite("DeepMind Control", envs.TaskConfig, _pool(control_pool), has_emulators=True),
    "craftax": _suite("Craftax", envs.TaskConfig, _pure(envs.craftax)),
    "navix": _suite("navix", envs.TaskConfig, _pure(envs.navix)),
    "xminigrid": _suite("xminigrid", envs.TaskConfig, _pure(envs.xminigrid)),
}
