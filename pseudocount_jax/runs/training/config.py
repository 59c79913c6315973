"""Every setting of a training run, and the parts that they make."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import jax

from pseudocount_jax._common.readers import Count, choice, count, switch
from pseudocount_jax._common.settings import settings_of_class
from pseudocount_jax.agents import Agent
from pseudocount_jax.agents.rollout import example_extras, example_transition
from pseudocount_jax.bonus import Bonus, Transition, none
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.names import ATARI, MAZE
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.settings import FROM_PRESET, FROM_ROUTE, TRAINING
from pseudocount_jax.parts.agents import AGENTS, agent_part, network_part, read_agent
from pseudocount_jax.parts.bonuses import BONUSES
from pseudocount_jax.parts.envs import SUITES, Wanted, env_part, families_of, read_env
from pseudocount_jax.parts.expressions import bonus_part, read_bonus
from pseudocount_jax.parts.part import NO_PART, Part
from pseudocount_jax.parts.presets import Sourced
from pseudocount_jax.runs.config import (
    MOST_SEEDS,
    Config,
    SeedSettings,
    check_names_differ,
    resolved,
    sections_of,
    unused,
)
from pseudocount_jax.runs.own_parts.hosting import as_given, hosted
from pseudocount_jax.runs.routes import (
    ROUTE_SETTINGS,
    along_route,
    backward_config,
    logging_steps_to_go,
    route_file_of,
    with_searchs_env,
)
from pseudocount_jax.runs.training.monitoring import monitor_part
from pseudocount_jax.search.console import FRAME_SKIP

PRESETS = ("quick", "large", "paper")


def _read_folder(name: str, value: Any) -> str:
    return str(user_path(f"`{name}`", value).resolve())


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings(SeedSettings):
    """Those of a training run itself.

    Attributes:
        env: maze, an Atari game such as MontezumaRevenge, a task of gymnax, MiniGrid, DeepMind
            Control, Craftax, navix or xminigrid, or your module:factory.
        agent: ppo, a2c, dqn, pqn, or your module:factory.
        bonus: the name of one in pc.bonus; your module:factory; or a sum or product of such terms
            as 'episodic(simhash)+normalised(cts)' and 'first_visit(rnd)*e3b'. The default is cts,
            and in grid worlds first_visit.
        monitor: a bonus that is logged and not paid. Its settings start with monitor, as in
            `monitor_beta`.
        preset: quick suits a laptop; large has the batches to fill a GPU; paper is as published.
        init_from: a run's folder. Each seed starts from the network of the same seed there.
        init_bonus: with `init_from`, start from that seed's bonus too.
        seeds: how many seeds to train, up to 4,096.
        frames: emulator frames for each seed.
        num_envs: environments of each seed.
        log_every: frames between rows of metrics.csv, roughly.
        tensorboard: also log to the run's tensorboard/ folder.
        devices: the most local devices to use (all).
    """

    env: Annotated[str, read_env] = MAZE
    agent: Annotated[str, read_agent] = "ppo"
    bonus: Annotated[str, read_bonus] = "cts"
    monitor: Annotated[str, read_bonus] | None = None
    preset: Annotated[str, choice(PRESETS)] = "quick"
    init_from: Annotated[str, _read_folder] | None = None
    init_bonus: bool = False
    seeds: Annotated[int, count(1, 100000)] = 1
    frames: Annotated[int, count(1, 10**12)] = 2_000_000
    num_envs: Count = 16
    # The rest change nothing that is learnt, and are listed in folder.settings.INCIDENTAL.
    log_every: Annotated[int, count(1, 10**7)] = 4096
    tensorboard: bool = False
    devices: Count | None = None


_OF_RUN = {"the run": settings_of_class(RunSettings)}
SECTIONS = {
    **_OF_RUN,
    **sections_of([*SUITES.values(), *AGENTS.values(), *BONUSES.values()]),
    "a run along a route": ROUTE_SETTINGS,
}


class Parts(NamedTuple):
    env: Part
    agent: Part
    network: Part
    bonus: Part
    monitor: Part


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig(Config):
    kind = TRAINING
    run: RunSettings
    parts: Parts = dataclasses.field(compare=False)
    route_file: Path | None = dataclasses.field(compare=False)

    def check_new(self) -> None:
        if self.run.seeds > MOST_SEEDS:
            raise InputError(
                f"A run may have {MOST_SEEDS:,} seeds, not {self.run.seeds:,}. Split them over"
                " several runs with `first_seed`, or a sweep's `seeds_per_job`."
            )

    def again(self, **settings: Any) -> "RunConfig":
        return configure(**settings)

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
        return self.parts.env.build(wanted, values=self.settings())

    def build_bonus(self, env: Environment) -> Bonus:
        return self.parts.bonus.build(env, values=self.settings())

    def build_network(self, env: Environment) -> Any:
        return self.parts.network.build(env, values=self.settings())

    def build_agent(self, env: Environment, bonus: Bonus, network: Any) -> Agent:
        bonus = (
            hosted(bonus, env.num_envs, self.run.legacy) if self.parts.bonus.factories else bonus
        )
        agent = self.parts.agent.build(env, bonus, network, values=self.settings())
        return logging_steps_to_go(agent) if FROM_ROUTE in self.values else agent

    def build_monitor(self, env: Environment) -> Bonus | None:
        return self.parts.monitor.build(env, values=self.settings())

    def example(self, env: Environment, network: Any) -> Transition:
        """Of what the run's bonus is given. Only a user's can read the agent's extras."""
        extras = None
        if self.parts.bonus.factories:
            agent = self.parts.agent.build(env, none(), network, values=self.settings())

            def thoughts(key: jax.Array, *inputs: Any) -> Any:
                return agent.extras(agent.learnt_by(agent.init(key))[0], key, *inputs)

            extras = example_extras(env, thoughts, agent.hidden_size)
        return as_given(example_transition(env, extras=extras), self.run.legacy)


def configure(**given: Any) -> RunConfig:
    """Fills in from the presets whatever was not given, and checks it all.

    It imports any `module:factory`, so give it nothing from a folder that the user has not allowed.
    """
    route_file = None
    if given.get(FROM_ROUTE) is None:
        given.pop(FROM_ROUTE, None)
    elif route_file := route_file_of(given[FROM_ROUTE]):
        given = with_searchs_env(given, route_file)
    parts, presets = choose(given)
    of_run, sources = resolved(_OF_RUN, given, presets)
    run = RunSettings(**of_run)
    if run.init_bonus and not run.init_from:
        raise InputError("`init_bonus` takes the bonus of another run. Name that in `init_from`.")
    steps = run.frames // (FRAME_SKIP if ATARI in families_of(run.env, parts.env) else 1)
    values, more = resolved(sections_of(parts), given, presets, run.frames, steps)
    for name in sorted(given.keys() - {*of_run, *values, FROM_PRESET}):
        owner = next((part for part in BONUSES.values() if name in part.settings), None)
        # A baseline may be run by changing one word of its method's command.
        if not (owner and run.bonus == "none"):
            raise unused(name, parts, [*of_run, *values], SECTIONS)
        owner.settings[name].read(name, given[name])
    if parts.agent.word and 0 < values.get("anneal_frames", 0) < run.frames:
        raise InputError(
            f"The learning rate would be 0 after {values['anneal_frames']:,} of the run's"
            f" {run.frames:,} frames. Raise `anneal_frames`, or set it to 0."
        )
    return RunConfig(
        run=run, values=values, parts=parts, sources=sources | more, route_file=route_file
    )


def choose(given: Mapping[str, Any]) -> tuple[Parts, dict[str, Sourced]]:
    """The parts that `given` names or implies, and what their presets say."""
    choices = ("env", "agent", "monitor", "preset", "legacy")
    run = RunSettings(**{name: given[name] for name in choices if name in given})
    env, agent = env_part(run.env, run.legacy), agent_part(run.agent)
    families = families_of(run.env, env)
    words = [*["quick"] * (run.preset == "large"), run.preset, *families, agent.word]
    if FROM_ROUTE in given:
        env, words = along_route(run.env, env), [*words, "route"]
    if agent.word and switch("recurrent", given.get("recurrent", False)):
        words.append("recurrent")
    # What a preset says for a part of ours is not for a user's setting of the same name.
    ours = {*vars(run), *(agent.settings if agent.word else ())}
    ours |= set() if env.factories else env.settings.keys()
    presets = {n: v for n, v in (agent.presets(words) | env.presets(words)).items() if n in ours}
    named = {"bonus": _OF_RUN["the run"]["bonus"]}
    named |= {"network": agent.settings["network"]} if agent.word else {}
    names, _ = resolved({"the run": named}, given, presets)
    network = network_part(names["network"]) if agent.word else NO_PART
    parts = Parts(env, agent, network, bonus_part(names["bonus"]), monitor_part(run.monitor))
    if env is SUITES[ATARI]:  # these words are so common that a user's own setting may have them
        taken = {"mode", "difficulty"} & {n for part in parts[1:] for n in part.settings}
        left = {name: setting for name, setting in env.settings.items() if name not in taken}
        parts = parts._replace(env=dataclasses.replace(env, settings=left))
    check_names_differ(parts, vars(run))
    # What a bonus's preset says of the agent holds only for that bonus alone.
    is_alone = names["bonus"] in BONUSES
    presets |= {
        n: v for n, v in parts.bonus.presets(words).items() if is_alone or n in parts.bonus.settings
    }
    # The monitor is the same whatever the method.
    return parts, presets | parts.monitor.presets(["quick", *families])


def setting_names(parts: Parts) -> list[str]:
    return [*_OF_RUN["the run"], *(name for part in parts for name in part.settings)]
