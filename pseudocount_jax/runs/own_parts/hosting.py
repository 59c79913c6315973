"""Fits a user's part for a run, which saves it, vmaps it, and builds it again in each trace.

Its state becomes the bare arrays by name, as a flax TrainState holds functions of its own build.
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree, tree_bytes
from pseudocount_jax._xla.flax_convolutions import fast_convolutions
from pseudocount_jax._xla.turns import MOST_BYTES_IN_TURN, in_turn_on_cpu
from pseudocount_jax.agents import Agent, Metrics
from pseudocount_jax.bonus import Bonus, Transition, TransitionBonus, on_transitions
from pseudocount_jax.runs.states import named_leaves, state_shapes


def as_given(steps: Transition, legacy: bool) -> Transition:
    """A legacy run's bonus may have stored whole transitions, which had three fields."""
    return Transition(*steps) if legacy else steps


def hosted(bonus: Bonus, num_envs: int, legacy: bool = False) -> TransitionBonus:
    """Seeds take turns at it on a CPU, so that none depends on its company, and no vmapped QR
    decomposition deadlocks.
    """
    bonus = on_transitions(bonus)

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        def start(key: jax.Array, example: PyTree) -> PyTree:
            return named_leaves(bonus.init(key, example, num_envs=num_envs))

        return in_turn_on_cpu(start)(key, as_given(observation, legacy))

    def restored(arrays: PyTree, items: Transition, rank: int) -> PyTree:
        example = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape[rank:], leaf.dtype), items)
        return own_state(bonus, example, num_envs, arrays)

    def update_many(state: PyTree, items: PyTree, mask: Any = None, *, first: Any = None) -> Any:
        def learn(arrays: PyTree, items: PyTree, mask: Any, first: Any) -> Any:
            with fast_convolutions():
                state = restored(arrays, items, 2)
                state, reward, info = bonus.update_many(state, items, mask, first=first)
            return named_leaves(state), reward, info

        in_turn = in_turn_on_cpu(learn) if tree_bytes(state) <= MOST_BYTES_IN_TURN else learn
        return in_turn(state, as_given(items, legacy), mask, first)

    def query(arrays: PyTree, items: Transition) -> jax.Array:
        with fast_convolutions():
            return bonus.query(restored(arrays, items := as_given(items, legacy), 1), items)

    return bonus._replace(init=init, query=query, update_many=update_many)


def own_state(bonus: Bonus, example: Transition, num_envs: int, arrays: PyTree) -> PyTree:
    """The state of `hosted`, in the structure that `bonus` takes."""
    # Not under eval_shape, from which a function in the state could keep a tracer. XLA drops it.
    return _filled(
        on_transitions(bonus).init(jax.random.key(0), example, num_envs=num_envs), arrays
    )


def hosted_agent(agent: Agent) -> Agent:
    like = functools.cache(lambda: state_shapes(agent))

    def act(arrays: PyTree) -> tuple[PyTree, PyTree]:
        state, played = agent.act(_filled(like(), arrays))
        return named_leaves(state), played

    def learn(arrays: PyTree, played: PyTree) -> tuple[PyTree, Metrics]:
        state, metrics = agent.learn(_filled(like(), arrays), played)
        return named_leaves(state), metrics

    return dataclasses.replace(
        agent,
        init=lambda key: named_leaves(agent.init(key)),
        act=act,
        learn=learn,
        resume=lambda arrays: named_leaves(agent.resume(_filled(like(), arrays))),
        learnt_by=lambda arrays: agent.learnt_by(_filled(like(), arrays)),
        carried=lambda arrays: agent.carried(_filled(like(), arrays)),
    )


def _filled(like: PyTree, arrays: dict[str, Any]) -> PyTree:
    return jax.tree.unflatten(jax.tree.structure(like), map(arrays.get, named_leaves(like)))
