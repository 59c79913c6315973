"""Fits a user's bonus for a run, which saves it, vmaps it, and builds it again in each trace."""

from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree, tree_bytes
from pseudocount_jax._xla.flax_convolutions import fast_convolutions
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.agents.rollout import example_transition
from pseudocount_jax.bonus import Bonus, TransitionBonus, on_transitions
from pseudocount_jax.envs import Environment
from pseudocount_jax.runs.states import named_leaves

# Taking turns copies the state at each rollout. A larger one is most likely a table of counts.
_MOST_BYTES = 2**24


def hosted(bonus: Bonus, env: Environment) -> TransitionBonus:
    """Its state is the bare arrays by name, as a flax TrainState holds functions of its own build.

    Seeds take turns at it on a CPU, so that none depends on its company, and no vmapped QR
    decomposition deadlocks.
    """
    bonus = on_transitions(bonus)

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        def start(key: jax.Array, example: PyTree) -> PyTree:
            return named_leaves(bonus.init(key, example, num_envs=num_envs))

        return in_turn_on_cpu(start)(key, observation)

    def update_many(state: PyTree, items: PyTree, mask: Any = None, *, first: Any = None) -> Any:
        def learn(arrays: PyTree, items: PyTree, mask: Any, first: Any) -> Any:
            with fast_convolutions():
                state = own_state(bonus, env, arrays)
                state, reward, info = bonus.update_many(state, items, mask, first=first)
            return named_leaves(state), reward, info

        is_small = tree_bytes(state) <= _MOST_BYTES
        return (in_turn_on_cpu(learn) if is_small else learn)(state, items, mask, first)

    return bonus._replace(init=init, update_many=update_many)


def own_state(bonus: Bonus, env: Environment, arrays: dict[str, jax.Array]) -> PyTree:
    """The state of `hosted`, in the structure that `bonus` takes."""
    example = example_transition(env, jnp.zeros(env.observation_shape, env.observation_dtype))
    # Not under eval_shape, from which a function in the state could keep a tracer. XLA drops it.
    like = on_transitions(bonus).init(jax.random.key(0), example, num_envs=env.num_envs)
    return jax.tree.unflatten(jax.tree.structure(like), map(arrays.get, named_leaves(like)))
