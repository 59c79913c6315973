"""From the settings that a user gave to every setting of a search."""

import dataclasses
from typing import Any

import jax

from pseudocount_jax._checks import unknown_name
from pseudocount_jax._legacy import legacy_setting
from pseudocount_jax._settings import (
    Settings,
    count,
    flag_of,
    line_of_text,
    number,
    optional,
    setting,
    switch,
)
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.games import game_among, import_roms
from pseudocount_jax.envs.names import ATARI, MAZE, SUGGESTED, suite_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.config import (
    MOST_SEEDS,
    SECTIONS,
    Configured,
    changed_code_setting,
    check_names_differ,
    check_not_positional,
    sections_by_setting,
    values_of,
)
from pseudocount_jax.runs.parts import checks
from pseudocount_jax.runs.parts.bonuses import BONUSES
from pseudocount_jax.runs.parts.envs import env_part, env_tags, read_env
from pseudocount_jax.runs.parts.expressions import bonus_part, read_bonus
from pseudocount_jax.runs.parts.options import options_of_class
from pseudocount_jax.runs.parts.part import Part
from pseudocount_jax.search import (
    CellsConfig,
    Method,
    NoveltyConfig,
    by_cells,
    by_novelty,
    random_novelty,
)
from pseudocount_jax.search.atari import Game, GameConfig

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
            raise InputError("A search needs a --novelty. The baseline without one is random.")
        if word not in BONUSES and word not in ("episodic", "normalised", "normalized"):
            raise unknown_name("novelty", value, [*BONUSES.keys() - {"none"}, CELLS, RANDOM])
    return read_bonus(name, value)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchSettings(Settings):
    env: str = setting(
        MAZE, _read_env, "an Atari game, or any environment of train's that is written in JAX"
    )
    novelty: str = setting(
        "cts", _read_novelty, "anything that train's --bonus takes; cells (Go-Explore); or random"
    )
    seeds: int = setting(1, count(1, MOST_SEEDS), "how many seeds to search")
    first_seed: int = setting(0, count(0), "the seeds count up from this one")
    frames: int = setting(2_000_000, count(1, 2 * 10**9), "frames for each seed, over all walks")
    whole_episodes: bool = setting(False, switch, "only a route that ends its episode can be best")
    legacy: bool = legacy_setting()
    # The rest change nothing that is found, and are in folder.settings.SEARCH_INCIDENTAL.
    label: str | None = setting(None, optional(line_of_text), "the search's name in reports")
    log_every: int = setting(20_000, count(1, 10**7), "frames between rows of search.csv, roughly")
    checkpoint_every: int | None = setting(
        None, optional(count(1, 10**12)), "frames between a seed's checkpoints (every 5 minutes)"
    )
    workers: int | None = setting(
        None, optional(count(1, 1024)), "processes that emulate Atari (one for each core)"
    )
    group_size: int | None = setting(None, optional(count()), "the most seeds at once")
    memory_gb: float | None = setting(
        None, optional(number(above=True)), "seeds run in groups that fit this (most of the free)"
    )
    allow_changed_code: bool = changed_code_setting()


GAME = Part(
    title="Atari",
    make=lambda wanted, **settings: Game(wanted.name, GameConfig(**settings)),
    options=options_of_class(GameConfig),
)
_OFF_ATARI: dict[str, Any] = {"frames": 200_000, "log_every": 2000}
BY_NOVELTY = Part(
    title="a search with a bonus",
    make=NoveltyConfig,
    options=options_of_class(NoveltyConfig),
    presets=(
        {
            "atari": {"walks": 4, "place_walks": 8, "repeat": 0.8},
            # An Atari step is a fifteenth of a second, and a step in a grid is a whole move.
            "maze|discrete|cells": {"repeat": 0.5, "walk_steps": 8, "archive_size": 512},
            # Where each state has a look of its own, all are kept.
            "maze|discrete": {
                "walks": 16,
                "walk_steps": 2,
                "repeat": 0.0,
                "archive_size": 1024,
            },
        },
    ),
)
BY_CELLS = Part(title="--novelty cells", make=CellsConfig, options=options_of_class(CellsConfig))
_NO_BONUS = {
    CELLS: Part(
        title="cells", make=lambda env: None, options={}, presets=({"atari": {"past_death": 1}},)
    ),
    RANDOM: Part(
        title="--novelty random",
        make=lambda env: random_novelty(),
        options={},
        # Places have a measure of novelty of their own, and this baseline is to have none.
        presets=({"atari": {"walks": 8, "place_walks": 0}},),
    ),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchConfig(Configured):
    run: SearchSettings
    env: Part
    walking: Part
    bonus: Part

    @property
    def code(self) -> dict[str, str]:
        return {str(name): name.code for part in (self.env, self.bonus) for name in part.factories}

    def method(self, env: Environment) -> Method:
        walking = self.walking.made(settings=self.values)
        if self.run.novelty == CELLS:
            return by_cells(env.picture, walking)
        env = dataclasses.replace(env, num_envs=walking.num_walks)
        bonus = self.bonus.made(env, settings=self.settings())
        if self.bonus.factories:
            jax.eval_shape(lambda: checks.check_bonus(self.bonus, bonus, env, 2, jax.random.key(0)))
        return by_novelty(bonus, walking, picture=env.picture)


def configure_search(**given: Any) -> SearchConfig:
    """It imports any `module:factory`, so give it nothing from a folder."""
    names = options_of_class(SearchSettings).keys()
    of_run = {name: given[name] for name in names & given.keys()}
    run = SearchSettings(**of_run)
    env = GAME if suite_of(run.env) == ATARI else env_part(run.env, run.legacy)
    if env.has_emulators:
        raise InputError(
            f"A search must save states, and {run.env}'s are in EnvPool, which cannot. Search an"
            " Atari game by its name, or an environment in JAX, such as Navix-DoorKey-8x8-v0."
        )
    if env is not GAME:
        run = dataclasses.replace(run, **{n: v for n, v in _OFF_ATARI.items() if n not in given})
    walking = BY_CELLS if run.novelty == CELLS else BY_NOVELTY
    bonus = _NO_BONUS.get(run.novelty) or bonus_part(run.novelty)
    check_names_differ(parts := (env, walking, bonus), [*names, *SECTIONS["the run"]])
    tags = ["quick", "search", *env_tags(run.env, env)]
    preset = walking.preset_values(tags) | bonus.preset_values(tags)
    values = values_of(parts, preset | given, run.frames, env is GAME)
    known = [*names, *values]
    for name in sorted(given.keys() - known):
        check_not_positional(name, parts)
        if any(
            name in each for each in (sections_by_setting(), BY_NOVELTY.options, BY_CELLS.options)
        ):
            raise InputError(f"This search does not use {name} ({flag_of(name)}). Leave it out.")
        raise unknown_name("setting", name, known)
    walking.made(settings=values)  # for its checks of several settings together
    return SearchConfig(
        run=run,
        env=env,
        walking=walking,
        bonus=bonus,
        values=values,
        from_preset=frozenset(known - given.keys()),
    )
