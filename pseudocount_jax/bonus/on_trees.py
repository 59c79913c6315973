"""Gives `build` observations or transitions that may be whole trees, each like `init`'s example."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, static_field
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.bonus.actions import Actions
from pseudocount_jax.bonus.base import Bonus, Transition, TransitionBonus
from pseudocount_jax.bonus.building import batch_shape, build
from pseudocount_jax.bonus.transitions import checked
from pseudocount_jax.bonus.unread import NotNumbers, by_name
from pseudocount_jax.bonus.wrapping import (
    Answer,
    Ask,
    Result,
    ask_of,
    check_asked_now,
    check_envs,
    query_of,
    required_envs,
)
from pseudocount_jax.errors import InputError


@pytree_dataclass
class TypedState:
    inner: PyTree
    parts: tuple[tuple[str, tuple[int, ...], str], ...] = static_field()  # path, shape and dtype
    num_envs: int | None = static_field()  # None if any number will do


def on_trees(
    name: str,
    start: Callable[[jax.Array, Any, Any], PyTree],
    learn: Callable[[Any, Any, jax.Array, jax.Array], Result],
    score: Ask,
    *,
    reads_transitions: bool,
    actions: Actions | None = None,
    is_episodic: bool = False,
    scores_outcome: bool = True,
    largest: float = math.inf,
) -> Bonus:
    """A bonus from three functions that are given only sound items, like the example in type.

    Args:
        name: for messages.
        start: `(key, items [1, ...], num_envs) -> state`.
        learn: `(state, items [T, N, ...], mask, first) -> (state, reward, info)`, all [T, N].
        score: `(state, items [N, ...]) -> (reward, info)`.
        reads_transitions: or else observations.
        actions: None if they are not read, and so are dropped.
        is_episodic: whether it needs `num_envs` and `first`.
        scores_outcome: whether `score` needs a transition's `next_observation`.
        largest: an item with a larger entry counts as infinite.
    """
    learn_in_turn = in_turn_on_cpu(learn)

    def arrays(items: Any, rank: int, used: Any) -> PyTree:
        if not reads_transitions:
            return _as_arrays(name, items)
        before, action, after = checked(items)
        before, after = _as_arrays(name, before), _as_arrays(name, after)
        return Transition(before, actions and actions.checked(action, rank, used), after)

    def read(state: TypedState, items: Any, rank: int, mask: Any) -> PyTree:
        return _like_example(arrays(items, rank, mask), state.parts, rank)

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        example = arrays(observation, 0, False)
        if reads_transitions:  # both of one type, as the two are read by one network
            after = example.next_observation
            example = example._replace(
                observation=_like_example(example.observation, _parts_of(after), 0)
            )
        size = required_envs(name, num_envs) if is_episodic else None
        inner = start(key, jax.tree.map(lambda leaf: leaf[None], example), size)
        return TypedState(inner=inner, parts=_parts_of(example), num_envs=size)

    def learn_rollout(state: TypedState, items: Any, mask: jax.Array, first: Any) -> Result:
        if state.num_envs:
            check_envs(name, state.num_envs, mask.shape[-1])
        if is_episodic and first is None:
            raise InputError(f"{name} needs first=, which marks an episode's first step.")
        first = checks.as_flags("first", first, mask.shape)
        inner, reward, info = learn_in_turn(state.inner, items, mask, first)
        info = jax.tree.map(lambda leaf: jnp.where(mask, leaf, 0), info)
        return dataclasses.replace(state, inner=inner), reward, info

    def score_batch(state: TypedState, items: Any) -> Answer:
        if state.num_envs:
            check_asked_now(name, state.num_envs, *batch_shape(items, 1))
        return score(state.inner, items)

    bonus = build(
        init,
        read,
        learn_rollout,
        score_batch,
        largest=largest,
        in_range=lambda items: actions.are_in_range(items.action) if actions else True,
    )
    if not scores_outcome:
        bonus = _asked_without_outcome(bonus)
    return TransitionBonus(*bonus) if reads_transitions else bonus


def _asked_without_outcome(bonus: Bonus) -> Bonus:
    def ask(state: PyTree, steps: Transition) -> Answer:
        if checked(steps).next_observation is None:
            steps = steps._replace(next_observation=steps.observation)
        return ask_of(bonus)(state, steps)

    return bonus._replace(query=query_of(ask))


def _as_arrays(name: str, observations: Any) -> PyTree:
    if isinstance(observations, Transition):
        raise InputError(
            f"{name} takes observations. To give it transitions, wrap it in"
            " pc.bonus.on_transitions(bonus)."
        )

    def as_array(part: Any) -> jax.Array:
        if isinstance(part, NotNumbers):
            raise InputError(
                f"{name} reads the whole observation, and a part of it is not numbers. Pick the"
                " rest with pc.bonus.select(bonus, 'name')."
            )
        return checks.at_least_float32(part)

    return jax.tree.map(
        as_array, by_name(observations), is_leaf=lambda part: isinstance(part, NotNumbers | list)
    )


def _parts_of(example: PyTree) -> tuple:
    leaves = jax.tree.leaves_with_path(example)
    return tuple((jax.tree_util.keystr(path), leaf.shape, leaf.dtype.name) for path, leaf in leaves)


def _like_example(items: PyTree, parts: tuple, rank: int) -> PyTree:
    leaves, structure = jax.tree.flatten(items)
    given = [(path, shape[rank:], len(shape) >= rank) for path, shape, _ in _parts_of(items)]
    if given != [(path, shape, True) for path, shape, _ in parts]:
        wanted = {path or "each": list(shape) for path, shape, _ in parts}
        raise InputError(
            f"The shapes {jax.tree.map(jnp.shape, items)} do not match the example given to init,"
            f" {wanted}. update and query take [N, ...], and update_many takes [T, N, ...]. For"
            " another shape, call init again."
        )
    for leaf, (path, _, dtype) in zip(leaves, parts, strict=True):
        if not jnp.issubdtype(dtype, jnp.floating) and leaf.dtype != dtype:
            raise InputError(
                f"The example given to init{path and f' at {path}'} was {dtype}, and this is"
                f" {leaf.dtype}. Give init an example of the same dtype."
            )
    cast = [leaf.astype(dtype) for leaf, (_, _, dtype) in zip(leaves, parts, strict=True)]
    return jax.tree.unflatten(structure, cast)
