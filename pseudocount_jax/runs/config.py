"""From the settings that a user gave to every setting of a run."""

import dataclasses
import inspect
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pseudocount_jax._checks import unknown_name
from pseudocount_jax._legacy import legacy_setting
from pseudocount_jax._settings import (
    Settings,
    choice,
    count,
    flag_of,
    line_of_text,
    number,
    optional,
    setting,
    switch,
)
from pseudocount_jax.agents import Agent
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.names import ATARI, MAZE
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.settings import FROM_PRESET, FROM_ROUTE, NOT_SETTINGS
from pseudocount_jax.runs.parts.agents import AGENTS, network_part
from pseudocount_jax.runs.parts.bonuses import BONUSES
from pseudocount_jax.runs.parts.envs import SUITES, Wanted, env_part, env_tags, read_env
from pseudocount_jax.runs.parts.expressions import bonus_part, read_bonus
from pseudocount_jax.runs.parts.hosting import hosted
from pseudocount_jax.runs.parts.options import REQUIRED, Option, options_of_class
from pseudocount_jax.runs.parts.part import ByLength, Part
from pseudocount_jax.runs.parts.routes import (
    ROUTE_OPTIONS,
    along_route,
    backward_config,
    logging_marks,
    route_file_of,
    with_searchs_env,
)
from pseudocount_jax.search.console import FRAME_SKIP

PRESETS = ("quick", "paper")
# Of a new run. Each seed has checkpoints of its own, and a line in each figure.
MOST_SEEDS = 4096
# The other flags and arguments of `train` and `sweep`, which no part may have as a setting.
COMMAND_WORDS = (
    "out", "progress", "callback", "help", "show_settings", "distributed", "coordinator",
    "num_processes", "process_id", "games", "method", "methods", "grid", "status", "seeds_per_job",
    "runs_per_job", "parallel", "gpus", "slurm", "partition", "account", "cpus", "job_memory_gb",
    "time",
)  # fmt: skip


def changed_code_setting() -> Any:
    return setting(
        False, switch, "go on though a factory of yours has changed, as that is harmless"
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    env: str = setting(
        MAZE,
        read_env,
        "maze, an Atari game such as MontezumaRevenge, gymnax's, such as MountainCar-v0,"
        " MiniGrid's, DeepMind Control's, Craftax, navix's, xminigrid's, or your module:factory",
    )
    agent: str = setting("ppo", choice(AGENTS), f"one of {', '.join(AGENTS)}")
    bonus: str = setting(
        "cts",
        read_bonus,
        f"one of {', '.join(BONUSES)}; your own module:factory; or a sum or product of such"
        " terms as 'episodic(simhash)+normalised(cts)' and 'first_visit(rnd)*e3b'. In grid worlds"
        " the default is first_visit",
    )
    preset: str = setting("quick", choice(PRESETS), "quick suits a laptop; paper is as published")
    seeds: int = setting(1, count(1, 100_000), f"how many seeds to train, up to {MOST_SEEDS:,}")
    first_seed: int = setting(0, count(0), "the seeds count up from this one")
    frames: int = setting(2_000_000, count(1, 10**12), "emulator frames for each seed")
    num_envs: int = setting(16, count(), "environments of each seed")
    legacy: bool = legacy_setting()
    # The rest change nothing that is learnt, and are listed in folder.settings.INCIDENTAL.
    label: str | None = setting(None, optional(line_of_text), "the run's name in reports")
    log_every: int = setting(4096, count(1, 10**7), "frames between rows of metrics.csv, roughly")
    tensorboard: bool = setting(False, switch, "also log to the run's tensorboard/ folder")
    checkpoint_every: int | None = setting(
        None, optional(count(1, 10**12)), "frames between a seed's checkpoints (every 5 minutes)"
    )
    devices: int | None = setting(None, optional(count()), "the most local devices to use (all)")
    group_size: int | None = setting(
        None, optional(count()), "the most seeds that a device trains at once (as many as fit)"
    )
    memory_gb: float | None = setting(
        None, optional(number(above=True)), "seeds run in groups that fit this (most of the free)"
    )
    allow_changed_code: bool = changed_code_setting()


# Every group of our own settings, under the name by which help and messages know it.
SECTIONS: dict[str, Mapping[str, Option]] = {
    "the run": options_of_class(RunSettings),
    **{part.title: part.options for each in (SUITES, AGENTS, BONUSES) for part in each.values()},
    "--from-route": ROUTE_OPTIONS,
}


class Parts(NamedTuple):
    env: Part
    agent: Part
    network: Part
    bonus: Part


@dataclasses.dataclass(frozen=True, kw_only=True)
class Configured:
    """Every setting of a run or of a search."""

    run: Any
    values: Mapping[str, Any]  # of the parts' settings
    # The settings that were not given. A folder that holds the run keeps its own values of them.
    from_preset: frozenset[str] = dataclasses.field(default=frozenset(), compare=False)

    @property
    def seeds(self) -> range:
        return range(self.run.first_seed, self.run.first_seed + self.run.seeds)

    def settings(self) -> dict[str, Any]:
        """Every setting by name. `configure` makes this config again from them."""
        return {**vars(self.run), **self.values}

    def record(self) -> dict[str, Any]:
        """The settings, and which were not given. `configure` takes that too."""
        return self.settings() | {FROM_PRESET: sorted(self.from_preset)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig(Configured):
    run: RunSettings
    parts: Parts = dataclasses.field(compare=False)
    route_file: Path | None = dataclasses.field(default=None, compare=False)

    @property
    def code(self) -> dict[str, str]:
        """The fingerprint of each of the user's factories."""
        return {str(name): name.code for part in self.parts for name in part.factories}

    @property
    def has_emulators(self) -> bool:
        return self.parts.env.has_emulators

    @property
    def can_overflow(self) -> bool:
        return bool(self.values.get("cts_nodes"))

    @property
    def scored_envs(self) -> int:
        """The first so many play whole episodes. Any others start along a route."""
        if FROM_ROUTE not in self.values:
            return self.run.num_envs
        return backward_config(self.values).true_starts(self.run.num_envs)

    def build(
        self, seeds: Sequence[int], streams: Sequence[int] | None = None
    ) -> tuple[Environment, Agent]:
        """One seed's environment and agent, to be vmapped over `seeds`."""
        env = self.build_env(self.run.num_envs, seeds, streams)
        return env, self.build_agent(env, self.build_bonus(env), self.build_network(env))

    def build_env(
        self, num_envs: int, seeds: Sequence[int], streams: Sequence[int] | None
    ) -> Environment:
        wanted = Wanted(self.run.env, num_envs, seeds, streams)
        return self.parts.env.made(wanted, settings=self.settings())

    def build_bonus(self, env: Environment) -> Bonus:
        return self.parts.bonus.made(env, settings=self.settings())

    def build_network(self, env: Environment) -> Any:
        return self.parts.network.made(env, settings=self.settings())

    def build_agent(self, env: Environment, bonus: Bonus, network: Any) -> Agent:
        bonus = hosted(bonus, env) if self.parts.bonus.factories else bonus
        agent = self.parts.agent.made(env, bonus, network, settings=self.settings())
        return logging_marks(agent) if FROM_ROUTE in self.values else agent


def configure(**given: Any) -> RunConfig:
    """Fills in from the preset whatever was not given, and checks it all.

    It imports any `module:factory`, so give it nothing from a folder that the user has not allowed.
    """
    from_preset = given.pop(FROM_PRESET, None)
    route_file, given = route_file_of(given), with_searchs_env(given)
    run, parts, preset = choose(given)
    values = values_of(parts, preset | given, run.frames, ATARI in env_tags(run.env, parts.env))
    config = RunConfig(run=run, parts=parts, values=values, route_file=route_file)
    for name in sorted(given.keys() - config.settings().keys()):
        _check_unused(name, given[name], config)
    if 0 < _anneal_frames(config) < run.frames:
        raise InputError(
            f"The step size would be 0 after {values['anneal_frames']:,} of the run's"
            f" {run.frames:,} frames. Raise --anneal-frames, or set it to 0."
        )
    if from_preset is None:
        from_preset = config.settings().keys() - given.keys()
    return dataclasses.replace(config, from_preset=frozenset(from_preset))


def values_of(
    parts: Iterable[Part], known: Mapping[str, Any], frames: int, is_atari: bool
) -> dict[str, Any]:
    """Each setting of `parts`, read from `known`, or else its default."""
    values = {}
    for part in parts:
        for name, option in part.options.items():
            if (value := known.get(name, option.default)) is REQUIRED:
                raise InputError(f"{part.title} has no default for {name}. Give {flag_of(name)}.")
            if isinstance(value, ByLength):
                value = value.of(frames, frames // (FRAME_SKIP if is_atari else 1))
            values[name] = option.read(name, value)
    return values


def choose(given: Mapping[str, Any]) -> tuple[RunSettings, Parts, dict[str, Any]]:
    """The run's own settings, its parts, and what their presets say. Other settings are unread."""
    of_run = {name: given[name] for name in SECTIONS["the run"] if name in given}
    run = RunSettings(**of_run)
    env, agent = env_part(run.env, run.legacy), AGENTS[run.agent]
    tags = [run.preset, run.agent, *env_tags(run.env, env)]
    tags += ["recurrent"] * switch("recurrent", given.get("recurrent", False))
    if "bonus" not in given and "cells" in tags:
        run = dataclasses.replace(run, bonus="first_visit")
    if FROM_ROUTE in given:
        env, tags = along_route(run.env, env), [*tags, "route"]
        run = run if "bonus" in given else dataclasses.replace(run, bonus="none")
    bonus = bonus_part(run.bonus)
    preset = agent.preset_values(tags) | env.preset_values(tags) | bonus.preset_values(tags)
    option = agent.options["network"]
    network = option.read("network", given.get("network", preset.get("network", option.default)))
    parts = Parts(env, agent, network_part(network), bonus)
    check_names_differ(parts, SECTIONS["the run"])
    # What a preset says for a part of ours is not for a user's setting of the same name.
    ours = {*vars(run), *agent.options, *([] if env.factories else env.options)}
    preset = {name: preset[name] for name in preset.keys() & ours} | bonus.preset_values(tags)
    filled = {name: preset[name] for name in preset.keys() & vars(run).keys() - of_run.keys()}
    return dataclasses.replace(run, **filled), parts, preset


def setting_names(parts: Parts) -> list[str]:
    return [*SECTIONS["the run"], *(name for part in parts for name in part.options)]


def sections_by_setting() -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for title, options in SECTIONS.items():
        for name in options:
            sections.setdefault(name, []).append(title)
    return sections


def check_not_positional(name: str, parts: Iterable[Part]) -> None:
    for factory in (each for part in parts for each in part.factories):
        if name in inspect.signature(factory.factory).parameters:
            raise InputError(
                f"{name} ({flag_of(name)}) is an argument of {factory}, but no setting. A setting"
                " comes after a * in the factory's arguments, and its default is a number, text,"
                " true or false, None, or a tuple of those."
            )


def _anneal_frames(config: RunConfig) -> int:
    return config.values["anneal_frames"] if "anneal_frames" in config.parts.agent.options else 0


def check_names_differ(parts: Iterable[Part], of_run: Iterable[str]) -> None:
    owners = dict.fromkeys([*of_run, *COMMAND_WORDS, *NOT_SETTINGS], "the run")
    for part in sorted(parts, key=lambda part: bool(part.factories)):
        for name in part.options:
            if name in owners:
                prefix = part.title.rpartition(":")[2].rpartition(".")[2].strip("<>()")
                raise InputError(
                    f"{part.title} has a setting {name}, and so has {owners[name]}, so"
                    f" {flag_of(name)} would be ambiguous. Rename it, as in {prefix}_{name}."
                )
            owners[name] = part.title


def _check_unused(name: str, value: Any, config: RunConfig) -> None:
    check_not_positional(name, config.parts)
    sections = sections_by_setting()
    if name not in sections:
        error = unknown_name("setting", name, [*setting_names(config.parts), *sections])
        own = (
            f" {p.title} has: {', '.join(p.options) or 'none'}."
            for p in config.parts
            if p.factories
        )
        raise InputError(f"{error}{''.join(own)}")
    # A baseline may be run by changing one word of its method's command.
    if config.run.bonus == "none" and sections[name][0].startswith("--bonus"):
        SECTIONS[sections[name][0]][name].read(name, value)
        return
    raise InputError(
        f"{name} ({flag_of(name)}) is a setting of {' and '.join(sections[name])},"
        " which this run does not use. Leave it out."
    )
