"""What runs share if they differ only in numbers that set no shape, such as β."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.agents import Agent, Metrics
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.base import read_from
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.runs.own_parts import checks
from pseudocount_jax.runs.own_parts.hosting import hosted, hosted_agent
from pseudocount_jax.runs.own_parts.sight import check_sight
from pseudocount_jax.runs.states import array_shapes, state_shapes
from pseudocount_jax.runs.training.config import RunConfig
from pseudocount_jax.runs.training.monitoring import monitored
from pseudocount_jax.runs.training.origin import Origin
from pseudocount_jax.runs.training.route_checks import checked_route

K = TypeVar("K")

# Each run of a program has its own of these.
_APART = ("label", "seeds", "first_seed", "allow_changed_code")


class Numbered(NamedTuple):
    """An agent's state, with the numbers that its run traces."""

    numbers: Mapping[str, Any]
    state: PyTree


class Made(NamedTuple):
    env: Environment
    network: Any
    bonus: Bonus
    monitor: Bonus | None


class Program:
    """Checks a run's parts, and finds which of its numbers can be traced.

    They are traced even in a run that is alone, so that it rounds as it would in a grid.
    """

    def __init__(self, config: RunConfig) -> None:
        self.config = config
        self._made = _make(config, config.seeds[:1], None)
        self.env = self._made.env
        self._outline = self._check(())
        self.scalar_names = list(self._outline.scalars)
        self.agent = _agent_of(config, self._made)
        self.shapes = state_shapes(self.agent)
        self.arrays = array_shapes(self.shapes)
        losses = self.agent.loss_names or self._outline.logs
        self.loss_names = layout.as_columns(config.parts.agent.title, losses)
        cells, measures = _known_of(self.env)
        self.has_coverage = cells is not None or self.env.num_rooms > 0
        self.measure_names = layout.as_columns(config.run.env, measures or ())
        if config.parts.env.factories and any(
            name.endswith(".steps.frame") for name in self.arrays
        ):
            checks.check_frames_are_a_stack(config.parts.env, self.env)
        self.traced = self._traceable()

    def checked_start(self) -> str | None:
        """The checks of a new run that need its environment played, and what they have to say."""
        config, route_file = self.config, self.config.route_file
        if config.parts.env.factories and not (config.has_emulators or config.run.legacy):
            check_sight(config.run.bonus, self.env, config.values)
        if origin := self.origin:
            for seed in config.seeds:
                origin.checked(seed)
        return checked_route(route_file, self.env, config.run.env) if route_file else None

    @functools.cached_property
    def origin(self) -> Origin | None:
        """Only a seed that has yet to start needs it."""
        run = self.config.run
        return Origin(run, self.agent, self.shapes) if run.init_from else None

    def suits(self, config: RunConfig) -> bool:
        if config.has_emulators and config.parts.env.factories:
            return False  # pc.envs.atari takes each seed only once
        ours, theirs = self.config.settings(), config.settings()
        return (ours.keys(), self.config.code) == (theirs.keys(), config.code) and all(
            isinstance(theirs[name], float) if name in self.traced else theirs[name] == ours[name]
            for name in ours.keys() - _APART
        )

    def numbers_of(self, configs: Sequence[RunConfig]) -> dict[str, np.ndarray]:
        with np.errstate(over="ignore"):  # as JAX casts a Python number
            return {
                n: np.array([each.values[n] for each in configs], np.float32) for n in self.traced
            }

    def numbered_agent(self, seeds: Sequence[int], streams: Sequence[int]) -> Agent:
        """Its state is a `Numbered`, and its `init` takes the numbers after the key."""
        made = _make(self.config, seeds, streams) if self.config.has_emulators else self._made

        def agent(numbers: Mapping[str, jax.Array]) -> Agent:
            return _agent_of(*self._with_numbers(made, numbers))

        def init(key: jax.Array, numbers: Any = None) -> Numbered:
            return Numbered(numbers, agent(numbers).init(key))

        def act(given: Numbered) -> tuple[Numbered, PyTree]:
            state, played = agent(given.numbers).act(given.state)
            return Numbered(given.numbers, state), played

        def learn(given: Numbered, played: PyTree) -> tuple[Numbered, Metrics]:
            state, metrics = agent(given.numbers).learn(given.state, played)
            return Numbered(given.numbers, state), metrics

        def resume(given: Numbered) -> Numbered:
            return Numbered(given.numbers, agent(given.numbers).resume(given.state))

        return dataclasses.replace(self.agent, init=init, act=act, learn=learn, resume=resume)

    def _with_numbers(self, made: Made, numbers: Mapping[str, Any]) -> tuple[RunConfig, Made]:
        """Makes again only the parts that depend on `numbers`."""
        config = dataclasses.replace(self.config, values={**self.config.values, **numbers})
        # So that a factory can still work out a size with jax.numpy.
        with jax.ensure_compile_time_eval():
            if numbers.keys() & config.parts.env.settings.keys():
                return config, _make(config, config.seeds[:1], None)
            if numbers.keys() & config.parts.bonus.settings.keys():
                return config, made._replace(bonus=config.build_bonus(made.env))
        return config, made

    def _check(self, traced: Iterable[str]) -> "_Outline":
        def outline(key: jax.Array, numbers: Mapping[str, jax.Array]) -> _Outline:
            config, (env, network, bonus, monitor) = self._with_numbers(self._made, numbers)
            parts, env_state = config.parts, None
            if parts.env.factories and not config.has_emulators:  # those are bound to one seed
                env_state = checks.check_env(parts.env, env, config.run.num_envs, key)
            if parts.network.factories:
                checks.check_network(parts.network, network, env, key)
            shape = config.values["rollout_steps"] if parts.agent.word else 2, env.num_envs
            example = config.example(env, network)
            if monitor and parts.monitor.factories:
                checks.check_bonus(
                    parts.monitor, monitor, example._replace(extras=None), shape, key
                )
            return _Outline(env_state, *checks.check_bonus(parts.bonus, bonus, example, shape, key))

        def of_two_seeds(numbers: Mapping[str, jax.Array]) -> _Outline:
            found = jax.vmap(outline)(jax.random.split(jax.random.key(0)), numbers)
            if not self.config.parts.agent.factories:
                return found
            # For one seed, as emulators are bound to theirs.
            config, made = self._with_numbers(self._made, {n: v[0] for n, v in numbers.items()})
            agent = config.build_agent(made.env, made.bonus, made.network)
            state, metrics = checks.check_agent(config.parts.agent, agent, jax.random.key(0))
            return found._replace(agent_state=state, logs=metrics.losses)

        numbers = {name: jax.ShapeDtypeStruct((2,), np.float32) for name in traced}
        program, shapes = jax.make_jaxpr(of_two_seeds, return_shape=True)(numbers)
        if any(isinstance(each, jax.core.Tracer) for each in program.consts):
            raise InputError(
                "A function in a part's state holds on to an array that init worked out. Make that"
                " function, such as an optimiser, in the factory."
            )
        return shapes

    def _traceable(self) -> list[str]:
        """One that is not declared either way is traced if that works, to the same shapes."""
        parts, values = self.config.parts, self.config.values
        settings = {**parts.env.settings, **parts.agent.settings, **parts.bonus.settings}
        real = [name for name in settings if isinstance(values[name], float)]
        ours = [name for name in real if settings[name].is_traced]
        own = [name for name in real if settings[name].is_traced is None]
        if own and not self._can_trace(own):
            candidates, own = own, []
            for name in candidates:
                own += [name] * self._can_trace([*own, name])
        return ours + own

    def _can_trace(self, names: list[str]) -> bool:
        try:
            return _types(self._check(names)) == _types(self._outline)
        except Exception:  # with its own value it raised nothing, so tracing is the cause
            return False


class _Outline(NamedTuple):
    """The shapes that the parts give."""

    env_state: PyTree
    bonus_state: PyTree
    scalars: Mapping[str, jax.Array]
    agent_state: PyTree = None
    logs: PyTree = ()


def share_programs(configs: Mapping[K, RunConfig]) -> list[tuple[Program, list[K]]]:
    """The fewest programs that serve `configs`, each with the keys of those that it serves."""
    by_rest: dict[str, list[tuple[Program, list[K]]]] = {}
    for key, config in configs.items():
        rest = [v for n, v in config.settings().items() if n not in _APART and type(v) is not float]
        alike = by_rest.setdefault(repr(rest), [])
        if shared := next((pair for pair in alike if pair[0].suits(config)), None):
            program, keys = shared
            # A constructor checks its numbers only where they are concrete.
            _make(config, config.seeds[:1], None) if config.code else config.build_bonus(
                program.env
            )
            keys.append(key)
        else:
            alike.append((Program(config), [key]))
    return [each for alike in by_rest.values() for each in alike]


def _make(config: RunConfig, seeds: Sequence[int], streams: Sequence[int] | None) -> Made:
    env = config.build_env(config.run.num_envs, seeds, streams)
    if (
        config.parts.env.factories and len(seeds) == 1
    ):  # first, as the other parts would stumble over its faults
        jax.eval_shape(
            lambda: checks.check_env(config.parts.env, env, config.run.num_envs, jax.random.key(0))
        )
    return Made(env, config.build_network(env), config.build_bonus(env), config.build_monitor(env))


def _agent_of(config: RunConfig, made: Made) -> Agent:
    env, network, bonus, monitor = made
    agent = config.build_agent(env, bonus, network)
    if config.parts.agent.factories or monitor:
        agent = hosted_agent(agent)
    if monitor and config.parts.monitor.factories:
        monitor = hosted(monitor, env.num_envs)
    return monitored(agent, env, monitor) if monitor else agent


def _known_of(env: Environment) -> list[PyTree]:
    """The shapes of its positions and its measures."""

    def read() -> list[PyTree]:
        state, _ = env.reset(jax.random.key(0))
        return [read_from(state, reader) for reader in (env.positions, env.measures)]

    return jax.eval_shape(read) if env.positions or env.measures else [None, None]


def _types(shapes: PyTree) -> Any:
    return jax.tree.structure(shapes), [
        (leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(shapes)
    ]
