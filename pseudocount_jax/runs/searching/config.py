"""Every setting of a search, and the parts that they make."""

import dataclasses
import functools
from typing import Annotated, Any, NamedTuple

import jax

from pseudocount_jax._common.checks import unknown_name
from pseudocount_jax._common.readers import count
from pseudocount_jax._common.settings import settings_of_class
from pseudocount_jax.agents.rollout import example_transition
from pseudocount_jax.bonus import Transition
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.games import game_among, import_roms
from pseudocount_jax.envs.names import ATARI, MAZE, SUGGESTED, suite_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.settings import FROM_PRESET, SEARCH
from pseudocount_jax.parts.bonuses import BONUSES
from pseudocount_jax.parts.envs import env_part, families_of, read_env
from pseudocount_jax.parts.expressions import bonus_part, read_bonus
from pseudocount_jax.parts.part import Part, part_of_config
from pseudocount_jax.parts.presets import presets_of
from pseudocount_jax.runs.config import (
    MOST_SEEDS,
    Config,
    SeedSettings,
    check_names_differ,
    resolved,
    sections_of,
    unused,
)
from pseudocount_jax.runs.own_parts import checks
from pseudocount_jax.runs.training import config as training
from pseudocount_jax.search import (
    CellsConfig,
    Method,
    NoveltyConfig,
    by_cells,
    by_novelty,
    random_novelty,
)
from pseudocount_jax.search.atari import Game, GameConfig
from pseudocount_jax.search.console import FRAME_SKIP

CELLS, RANDOM = "cells", "random"


def _read_env(name: str, value: Any) -> str:
    """An Atari game is one of ale-py's, so that a search needs no EnvPool."""
    if isinstance(value, str) and suite_of(value) == ATARI:
        return game_among(import_roms(value).get_all_rom_ids(), value, SUGGESTED)
    return read_env(name, value)


def _read_novelty(name: str, value: Any) -> str:
    if isinstance(value, str) and (word := value.strip().lower()).isalpha():
        if word in (CELLS, RANDOM):
            return word
        if word == "none":
            raise InputError("A search needs a `novelty`. The baseline without one is random.")
        if word not in BONUSES and word not in ("episodic", "normalised", "normalized"):
            raise unknown_name("novelty", value, [*BONUSES.keys() - {"none"}, CELLS, RANDOM])
    return read_bonus(name, value)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchSettings(SeedSettings):
    """Those of a search itself.

    Attributes:
        env: an Atari game, or any environment of train's that is written in JAX.
        novelty: any bonus that train takes; cells (Go-Explore); or random.
        seeds: how many seeds to search.
        frames: frames for each seed, over all walks.
        whole_episodes: only a route that ends its episode can be best.
        log_every: frames between rows of search.csv, roughly.
        workers: processes that emulate Atari (one for each core).
    """

    env: Annotated[str, _read_env] = MAZE
    novelty: Annotated[str, _read_novelty] = "cts"
    seeds: Annotated[int, count(1, MOST_SEEDS)] = 1
    frames: Annotated[int, count(1, 2 * 10**9)] = 2_000_000
    whole_episodes: bool = False
    # The rest change nothing that is found, and are in folder.settings.SEARCH.
    log_every: Annotated[int, count(1, 10**7)] = 20_000
    workers: Annotated[int, count(1, 1024)] | None = None


def _baseline(name: str, make: Any) -> Part:
    return Part(title=name, make=make, settings={}, presets=functools.partial(presets_of, name))


_GAME = part_of_config(
    "a search of Atari", GameConfig, lambda wanted, config: Game(wanted.name, config)
)
_BY_NOVELTY = part_of_config(
    "a search with a bonus",
    NoveltyConfig,
    lambda config: config,
    presets=functools.partial(presets_of, "by_novelty"),
)
_BY_CELLS = part_of_config("a search by cells", CellsConfig, lambda config: config)
_BASELINES = {
    CELLS: _baseline(CELLS, None),
    RANDOM: _baseline(RANDOM, lambda env: random_novelty()),
}
_OF_SEARCH = {"the search": settings_of_class(SearchSettings)}
SECTIONS = {**_OF_SEARCH, **sections_of([_BY_NOVELTY, _BY_CELLS, _GAME])}


class SearchParts(NamedTuple):
    env: Part
    walking: Part
    bonus: Part


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchConfig(Config):
    kind = SEARCH
    run: SearchSettings
    parts: SearchParts = dataclasses.field(compare=False)

    def again(self, **settings: Any) -> "SearchConfig":
        return configure_search(**settings)

    def method(self, env: Environment) -> Method:
        walking, part = self.parts.walking.build(values=self.values), self.parts.bonus
        if self.run.novelty == CELLS:
            return by_cells(env.picture, walking)
        env = dataclasses.replace(env, num_envs=walking.num_walks)
        bonus = part.build(env, values=self.settings())
        if part.factories:
            # A search gives only (s, a, s′).
            like, shape = Transition(*example_transition(env)), (2, env.num_envs)
            jax.eval_shape(lambda: checks.check_bonus(part, bonus, like, shape, jax.random.key(0)))
        return by_novelty(bonus, walking, picture=env.picture)


def configure_search(**given: Any) -> SearchConfig:
    """It imports any `module:factory`, so give it nothing from a folder."""
    named = SearchSettings(**{n: given[n] for n in ("env", "novelty", "legacy") if n in given})
    env = _GAME if suite_of(named.env) == ATARI else env_part(named.env, named.legacy)
    if env.has_emulators:
        raise InputError(
            f"A search must save states, and {named.env}'s are in EnvPool, which cannot. Search an"
            " Atari game by its name, or an environment in JAX, such as Navix-DoorKey-8x8-v0."
        )
    walking = _BY_CELLS if named.novelty == CELLS else _BY_NOVELTY
    parts = SearchParts(env, walking, _BASELINES.get(named.novelty) or bonus_part(named.novelty))
    check_names_differ(parts, [*vars(named), *training.SECTIONS["the run"]])
    words = ["quick", *families_of(named.env, env), "search"]
    of_run, sources = resolved(_OF_SEARCH, given, presets_of("search", words))
    run, presets = SearchSettings(**of_run), walking.presets(words) | parts.bonus.presets(words)
    if env.factories:  # whose settings are not for our presets
        presets = {name: value for name, value in presets.items() if name not in env.settings}
    steps = run.frames // (FRAME_SKIP if env is _GAME else 1)
    values, more = resolved(sections_of(parts), given, presets, run.frames, steps)
    for name in sorted(given.keys() - {*of_run, *values, FROM_PRESET}):
        raise unused(name, parts, [*of_run, *values], SECTIONS | training.SECTIONS)
    walking.build(values=values)  # for its checks of several settings together
    return SearchConfig(run=run, values=values, parts=parts, sources=sources | more)
