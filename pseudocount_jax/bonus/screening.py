"""Checks of what a bonus is given, for bonuses whose items may be whole trees."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax import _checks
from pseudocount_jax._pytree import PyTree, pytree_dataclass, static_field, tree_where
from pseudocount_jax._turns import in_turn_on_cpu
from pseudocount_jax.bonus.actions import Actions
from pseudocount_jax.bonus.base import Bonus, Transition, TransitionBonus
from pseudocount_jax.bonus.transitions import checked
from pseudocount_jax.bonus.unread import NotNumbers, by_name
from pseudocount_jax.bonus.wrapping import Result, check_envs, required_envs, with_both_updates
from pseudocount_jax.errors import InputError


@pytree_dataclass
class ScreenedState:
    inner: PyTree
    parts: tuple[tuple[str, tuple[int, ...], str], ...] = static_field()  # path, shape and dtype
    num_envs: int | None = static_field()  # None if any number will do


def batch_shape(items: PyTree, rank: int) -> tuple[int, ...]:
    shape, *others = {leaf.shape[:rank] for leaf in jax.tree.leaves(items)}
    if others or len(shape) < rank:
        raise InputError(
            f"Every part of the transitions must be {'[N, ...]' if rank == 1 else '[T, N, ...]'},"
            f" not {jax.tree.map(jnp.shape, items)}."
        )
    return shape


def are_sound(items: PyTree, rank: int, largest: float = math.inf) -> jax.Array:
    """Whether each item's real numbers are all below `largest` in size, which no NaN is."""
    each = (
        (abs(_checks.at_least_float32(leaf)) < largest).all(tuple(range(rank, leaf.ndim)))
        for leaf in jax.tree.leaves(items)
        if jnp.issubdtype(leaf.dtype, jnp.floating)
    )
    return functools.reduce(jnp.logical_and, each, jnp.ones(batch_shape(items, rank), bool))


def screened(
    name: str,
    start: Callable[[jax.Array, Any, Any], PyTree],
    learn: Callable[[Any, Any, jax.Array, jax.Array], Result],
    score: Callable[[Any, Any], jax.Array],
    *,
    reads_transitions: bool,
    actions: Actions | None = None,
    is_episodic: bool = False,
    largest: float = math.inf,
) -> Bonus:
    """A bonus from three functions that are given only sound items, like the example in type.

    Args:
        name: for messages.
        start: `(key, items [1, ...], num_envs) -> state`.
        learn: `(state, items [T, N, ...], mask, first) -> (state, reward, info)`, all [T, N].
        score: `(state, items [N, ...]) -> reward`.
        reads_transitions: or else observations.
        actions: None if they are not read, and so are dropped.
        is_episodic: whether it needs `num_envs` and `first`.
        largest: an item with a larger entry counts as infinite.
    """
    learn_in_turn = in_turn_on_cpu(learn)

    def arrays(items: Any, rank: int, used: Any) -> PyTree:
        if not reads_transitions:
            return _as_arrays(name, items)
        before, action, after = checked(items)
        before, after = _as_arrays(name, before), _as_arrays(name, after)
        return Transition(before, actions and actions.checked(action, rank, used), after)

    def sound(state: ScreenedState, items: Any, rank: int, used: Any) -> tuple[PyTree, ...]:
        items = jax.lax.stop_gradient(_like_example(arrays(items, rank, used), state.parts, rank))
        usable = are_sound(items, rank, largest)
        if state.num_envs:
            check_envs(name, state.num_envs, usable.shape[-1])
        in_range = actions.are_in_range(items.action) if actions else jnp.ones_like(usable)

        def cleaned(leaf: jax.Array) -> jax.Array:
            is_real = jnp.issubdtype(leaf.dtype, jnp.floating)
            return tree_where(usable, leaf, jnp.zeros_like(leaf)) if is_real else leaf

        return jax.tree.map(cleaned, items), usable, in_range

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        example = arrays(observation, 0, False)
        if reads_transitions:  # both of one type, as the two are read by one network
            after = example.next_observation
            example = example._replace(
                observation=_like_example(example.observation, _parts_of(after), 0)
            )
        size = required_envs(name, num_envs) if is_episodic else None
        inner = start(key, jax.tree.map(lambda leaf: leaf[None], example), size)
        return ScreenedState(inner=inner, parts=_parts_of(example), num_envs=size)

    def update(rank: int, state: ScreenedState, items: Any, mask: Any, first: Any) -> Result:
        if is_episodic and first is None:
            raise InputError(f"{name} needs first=, which marks an episode's first step.")
        items, usable, in_range = sound(state, items, rank, mask)
        mask = _checks.as_flags("mask", mask, usable.shape)
        rollout = items, mask & usable & in_range, _checks.as_flags("first", first, usable.shape)
        rollout = jax.tree.map(lambda leaf: leaf[(None,) * (2 - rank)], rollout)
        inner, *results = learn_in_turn(jax.lax.stop_gradient(state.inner), *rollout)
        reward, info = jax.tree.map(lambda leaf: leaf.reshape(usable.shape), results)
        reward = jnp.where(mask & usable, jnp.where(in_range, reward, jnp.nan), 0)
        info = jax.tree.map(
            lambda leaf: jnp.where(mask, jnp.where(usable & in_range, leaf, jnp.nan), 0), info
        )
        return jax.lax.stop_gradient((dataclasses.replace(state, inner=inner), reward, info))

    def query(state: ScreenedState, items: Any) -> jax.Array:
        items, usable, in_range = sound(state, items, 1, None)
        reward = jnp.where(in_range, score(jax.lax.stop_gradient(state.inner), items), jnp.nan)
        return jax.lax.stop_gradient(jnp.where(usable, reward, 0))

    bonus = with_both_updates(init, update, query)
    return TransitionBonus(*bonus) if reads_transitions else bonus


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
        return _checks.at_least_float32(part)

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
