"""A second bonus that a run logs and does not pay, as one yardstick for all methods."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax

from pseudocount_jax._common.pytree import PyTree, strongly_typed
from pseudocount_jax.agents import Agent, Metrics
from pseudocount_jax.agents.rollout import Play, example_transition
from pseudocount_jax.bonus import Bonus, on_transitions
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.settings import MONITOR
from pseudocount_jax.parts.expressions import bonus_part
from pseudocount_jax.parts.part import NO_PART, Part
from pseudocount_jax.parts.presets import Sourced

_PREFIX = f"{MONITOR}_"


def monitor_part(name: str | None) -> Part:
    """It has settings of its own, so that those of a method's bonus do not change it."""
    if name is None:
        return NO_PART
    part = bonus_part(name)

    def make(env: Environment, /, **values: Any) -> Bonus:
        return part.make(env, **{n.removeprefix(_PREFIX): value for n, value in values.items()})

    def presets(words: Sequence[str]) -> dict[str, Sourced]:
        return {_PREFIX + n: value for n, value in part.presets(words).items()}

    settings = {_PREFIX + n: setting for n, setting in part.settings.items()}
    title = f"the monitor {name}"
    return dataclasses.replace(part, title=title, make=make, settings=settings, presets=presets)


def monitored(agent: Agent, env: Environment, monitor: Bonus) -> Agent:
    """`agent`'s state must be a dict. It learns just what it would have without the monitor."""
    bonus = on_transitions(monitor)

    def init(key: jax.Array) -> PyTree:
        example = example_transition(env)
        own = bonus.init(jax.random.fold_in(key, 2**32 - 2), example, num_envs=env.num_envs)
        return agent.init(key) | {MONITOR: strongly_typed(own)}

    def act(state: PyTree) -> tuple[PyTree, PyTree]:
        after, played = agent.act(state)
        return state | after, played

    def learn(state: PyTree, played: Any) -> tuple[PyTree, Metrics]:
        if not isinstance(played, Play):
            raise InputError("`monitor` needs an agent of ours, or of pc.agents.from_functions.")
        after, metrics = agent.learn(state, played)
        own, reward, _ = bonus.update_many(
            state[MONITOR], played.transitions(), played.valid, first=played.log.opens
        )
        return after | {MONITOR: strongly_typed(own)}, dataclasses.replace(metrics, monitor=reward)

    return dataclasses.replace(
        agent, init=init, act=act, learn=learn, resume=lambda state: state | agent.resume(state)
    )
