"""The agents and networks that a run can name."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax

from pseudocount_jax import agents
from pseudocount_jax._common.readers import choice
from pseudocount_jax._common.settings import first_hint, settings_of_class
from pseudocount_jax.agents.base import AgentConfig
from pseudocount_jax.agents.networks import NETWORKS, Torso
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError
from pseudocount_jax.parts.factories import (
    FactoryName,
    factory_named,
    names_factory,
    not_a_factory,
    users_code,
)
from pseudocount_jax.parts.part import Part, own_part
from pseudocount_jax.parts.presets import presets_of


def read_agent(name: str, value: Any) -> str:
    if isinstance(value, agents.Agent):
        raise not_a_factory(name, value)
    return factory_named(name, value) if names_factory(value) else choice(AGENTS)(name, value)


def agent_part(name: str) -> Part:
    """Its `make` takes the environment, the bonus and the network."""
    if not isinstance(name, FactoryName):
        return AGENTS[name]
    config = first_hint(name.factory)
    is_like_ours = isinstance(config, type) and issubclass(config, AgentConfig)
    part = _agent(name.factory, config) if is_like_ours else own_part(name, "env", "bonus")

    def make(env: Environment, bonus: Bonus, torso: Any, /, **values: Any) -> agents.Agent:
        if is_like_ours:
            with users_code(name):
                made = part.make(env, bonus, torso, **values)
        else:
            with jax.ensure_compile_time_eval():  # so that it can work out a size with jax.numpy
                made = part.make(env, bonus, **values)
        if not isinstance(made, agents.Agent):
            raise InputError(
                f"{name} must return a pc.agents.Agent, not {type(made).__name__}."
                " pc.agents.from_functions makes one."
            )
        return made

    # Its code may branch on a number that ours would trace.
    settings = {n: s._replace(is_traced=s.is_traced and None) for n, s in part.settings.items()}
    return dataclasses.replace(part, title=name, make=make, settings=settings, factories=(name,))


def network_part(name: str) -> Part:
    if isinstance(name, FactoryName):
        return own_part(name, "env")
    return Part(title=f"the network {name}", make=lambda env: Torso(name), settings={})


def _read_network(name: str, value: Any) -> str:
    return factory_named(name, value) if names_factory(value) else choice(NETWORKS)(name, value)


def _agent(constructor: Callable[..., agents.Agent], config: type[AgentConfig]) -> Part:
    def make(env: Environment, bonus: Bonus, torso: nn.Module, **values: Any) -> agents.Agent:
        del values["network"]  # `torso` was made from it
        return constructor(config(**values), env, bonus, network=torso)

    name, settings = config.presets, settings_of_class(config)
    network = settings["network"]
    network = network._replace(read=_read_network, help=f"{network.help}, or your module:factory")
    return Part(
        title=f"the agent {name}",
        make=make,
        settings=settings | {"network": network},
        presets=functools.partial(presets_of, name),
        word=name or "own",
    )


AGENTS = {
    "ppo": _agent(agents.ppo, agents.PPOConfig),
    "a2c": _agent(agents.a2c, agents.A2CConfig),
    "dqn": _agent(agents.dqn, agents.DQNConfig),
    "pqn": _agent(agents.pqn, agents.PQNConfig),
}
