"""A user's own bandit policy, from `factory(prior, *, ...)`."""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._checks import check_same_types
from pseudocount_jax._settings import flag_of
from pseudocount_jax.bandits import Arms, Policy
from pseudocount_jax.bandits.priors import Prior
from pseudocount_jax.bandits.simulation import Simulator
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.parts.factories import FactoryName, users_code
from pseudocount_jax.runs.parts.options import REQUIRED, options_of_factory

# Our policies' settings. A user's of the same name keeps its own default.
_OF_POLICIES = ("epsilon", "ocucb_variance")


def own_settings(
    algorithms: Iterable[str], given: Mapping[str, Any], experiment: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """By factory. An argument that is named for the `experiment`'s, such as `steps`, takes that."""

    def of(factory: FactoryName) -> dict[str, Any]:
        factory.check_takes("prior")
        values = {}
        for name, option in options_of_factory(factory, factory.factory).items():
            if name in experiment and name not in _OF_POLICIES:
                values[name] = experiment[name]
            elif name in given:
                values[name] = option.read(name, given[name])
            elif option.default is REQUIRED:
                raise InputError(f"{factory} has no default for {name}. Give {flag_of(name)}.")
            else:
                values[name] = option.default
        return values

    return {name: of(name) for name in algorithms if isinstance(name, FactoryName)}


def own_simulator(
    name: FactoryName, settings: Mapping[str, Any], arms: Arms, prior: Prior
) -> Simulator:
    """It traces a step, so that a mistake shows before any other algorithm has run."""
    with users_code(name):
        policy = name.factory(prior, **settings)
    if not isinstance(policy, Policy):
        raise InputError(
            f"{name} must return a pc.bandits.Policy(init, select, update, num_arms), not a"
            f" {type(policy).__name__}."
        )
    simulator = Simulator(arms, policy, prior)
    start = jax.eval_shape(simulator.start, jax.random.key(0))
    after = jax.eval_shape(simulator.step, jnp.int32(0), start)
    check_same_types(f"The state of {name}", after.policy, start.policy)
    return simulator
