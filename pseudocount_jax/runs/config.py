"""From the settings that a user gave to every setting of a run."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from pseudocount_jax import envs
from pseudocount_jax._checks import unknown_name
from pseudocount_jax._settings import (
    Settings,
    choice,
    count,
    flag_of,
    line_of_text,
    number,
    optional,
    setting,
    setting_fields,
    switch,
)
from pseudocount_jax.agents import Agent
from pseudocount_jax.envs.gymnax_names import has_discrete_states
from pseudocount_jax.envs.names import ATARI, GYMNAX, MAZE, find_env, suite_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.settings import FROM_PRESET
from pseudocount_jax.runs.catalogue import AGENTS, BONUSES
from pseudocount_jax.runs.presets import PRESETS, WHOLE_RUN, preset_values

# Of a new run. Each seed has checkpoints of its own, and a line in each figure.
MOST_SEEDS = 4096

_ENV_CONFIGS = {ATARI: envs.AtariConfig, MAZE: envs.MazeConfig, GYMNAX: envs.GymnaxConfig}


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    env: str = setting(
        MAZE,
        lambda _, value: find_env(value),
        "maze, an Atari game such as MontezumaRevenge, or gymnax's, such as MountainCar-v0",
    )
    agent: str = setting("ppo", choice(AGENTS), f"one of {', '.join(AGENTS)}")
    bonus: str = setting("cts", choice(BONUSES), f"one of {', '.join(BONUSES)}")
    preset: str = setting("quick", choice(PRESETS), "quick suits a laptop; paper is as published")
    seeds: int = setting(1, count(1, 100_000), f"how many seeds to train, up to {MOST_SEEDS:,}")
    first_seed: int = setting(0, count(0), "the seeds count up from this one")
    frames: int = setting(2_000_000, count(1, 10**12), "emulator frames for each seed")
    num_envs: int = setting(16, count(), "environments of each seed")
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


# Every group of settings, under the name by which help and messages know it.
SECTIONS: dict[str, type[Settings]] = {
    "the run": RunSettings,
    "Atari": envs.AtariConfig,
    "the maze": envs.MazeConfig,
    "gymnax": envs.GymnaxConfig,
    **{f"--agent {name}": entry.config for name, entry in AGENTS.items()},
    **{f"--bonus {name}": entry.config for name, entry in BONUSES.items()},
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig:
    run: RunSettings
    env: Any
    agent: Any
    bonus: Any
    # The settings that were not given. A folder that holds the run keeps its own values of them.
    from_preset: frozenset[str] = dataclasses.field(default=frozenset(), compare=False)

    @property
    def seeds(self) -> range:
        return range(self.run.first_seed, self.run.first_seed + self.run.seeds)

    def settings(self) -> dict[str, Any]:
        """Every setting by name. `configure` makes this config again from them."""
        parts = (self.run, self.env, self.agent, self.bonus)
        return {name: value for part in parts for name, value in dataclasses.asdict(part).items()}

    def record(self) -> dict[str, Any]:
        """The settings, and which were not given. `configure` takes that too."""
        return self.settings() | {FROM_PRESET: sorted(self.from_preset)}

    @property
    def has_emulators(self) -> bool:
        """Whether what `build` makes is bound to its seeds, and has state outside JAX."""
        return suite_of(self.run.env) == ATARI

    @property
    def can_overflow(self) -> bool:
        return bool(self.settings().get("cts_nodes"))

    def build(
        self, seeds: range, streams: Sequence[int] | None = None
    ) -> tuple[envs.Environment, Agent]:
        """One seed's environment and agent, to be vmapped over `seeds`."""
        env = self.build_env(self.run.num_envs, seeds, streams)
        bonus = BONUSES[self.run.bonus].build(self.bonus, env)
        return env, AGENTS[self.run.agent].build(self.agent, env, bonus)

    def build_env(
        self, num_envs: int, seeds: range, streams: Sequence[int] | None
    ) -> envs.Environment:
        if self.run.env == MAZE:
            return envs.maze(num_envs, self.env)
        if suite_of(self.run.env) == GYMNAX:
            return envs.gymnax(self.run.env, num_envs, self.env)
        return envs.atari(self.run.env, num_envs, self.env, seeds=seeds, streams=streams)


def configure(**given: Any) -> RunConfig:
    """Fills in from the preset whatever was not given, and checks it all."""
    from_preset = given.pop(FROM_PRESET, None)
    chosen = _fill(RunSettings, given)
    preset = preset_values(chosen.preset, chosen.agent, chosen.bonus, suite_of(chosen.env))
    run = _fill(RunSettings, preset | given)
    values = {name: run.frames if value is WHOLE_RUN else value for name, value in preset.items()}
    values |= {"simhash_exact": has_discrete_states(run.env)} | given
    config = RunConfig(
        run=run,
        env=_fill(_ENV_CONFIGS[suite_of(run.env)], values),
        agent=_fill(AGENTS[run.agent].config, values),
        bonus=_fill(BONUSES[run.bonus].config, values),
    )
    for name in given.keys() - config.settings().keys():
        _check_unused(name, given[name], run)
    if 0 < config.settings().get("anneal_frames", 0) < run.frames:
        raise InputError(
            f"The step size would be 0 after {config.agent.anneal_frames:,} of the run's"
            f" {run.frames:,} frames. Raise --anneal-frames, or set it to 0."
        )
    if from_preset is None:
        from_preset = config.settings().keys() - given.keys()
    return dataclasses.replace(config, from_preset=frozenset(from_preset))


def sections_by_setting() -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for title, cls in SECTIONS.items():
        for field in setting_fields(cls):
            sections.setdefault(field.name, []).append(title)
    return sections


def _fill(cls: Any, values: Mapping[str, Any]) -> Any:
    return cls(**{f.name: values[f.name] for f in setting_fields(cls) if f.name in values})


def _check_unused(name: str, value: Any, run: RunSettings) -> None:
    sections = sections_by_setting()
    if name not in sections:
        raise unknown_name("setting", name, sections)
    owner = SECTIONS[sections[name][0]]
    # A baseline may be run by changing one word of its method's command.
    if run.bonus == "none" and any(owner is entry.config for entry in BONUSES.values()):
        _fill(owner, {name: value})
        return
    raise InputError(
        f"{name} ({flag_of(name)}) is a setting of {' and '.join(sections[name])},"
        " which this run does not use. Leave it out."
    )
