"""The agents and networks that a run can name."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn

from pseudocount_jax import agents
from pseudocount_jax._common.readers import choice
from pseudocount_jax._common.settings import Settings, settings_of_class
from pseudocount_jax.agents.networks import NETWORKS, Torso
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment
from pseudocount_jax.parts.factories import FactoryName, factory_named, names_factory
from pseudocount_jax.parts.part import Part, own_part
from pseudocount_jax.parts.presets import presets_of


def network_part(name: str) -> Part:
    if isinstance(name, FactoryName):
        return own_part(name, "env")
    return Part(title=f"the network {name}", make=lambda env: Torso(name), settings={})


def _read_network(name: str, value: Any) -> str:
    return factory_named(name, value) if names_factory(value) else choice(NETWORKS)(name, value)


def _agent(constructor: Callable[..., agents.Agent], config: type[Settings]) -> Part:
    def make(env: Environment, bonus: Bonus, torso: nn.Module, **values: Any) -> agents.Agent:
        del values["network"]  # `torso` was made from it
        return constructor(config(**values), env, bonus, network=torso)

    name, settings = constructor.__name__, settings_of_class(config)
    network = settings["network"]
    network = network._replace(read=_read_network, help=f"{network.help}, or your module:factory")
    return Part(
        title=f"the agent {name}",
        make=make,
        settings=settings | {"network": network},
        presets=functools.partial(presets_of, name),
    )


AGENTS = {
    "ppo": _agent(agents.ppo, agents.PPOConfig),
    "a2c": _agent(agents.a2c, agents.A2CConfig),
    "dqn": _agent(agents.dqn, agents.DQNConfig),
}
