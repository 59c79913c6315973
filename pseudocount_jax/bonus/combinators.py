"""Bonuses made from others: a part of the observation, a sum, a product and a schedule."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.transitions import map_observations, on_transitions
from pseudocount_jax.bonus.unread import readable
from pseudocount_jax.bonus.wrapping import (
    Answer,
    Result,
    ask_of,
    check_bonus_type,
    combined,
    reads_transitions,
    update_of,
)
from pseudocount_jax.errors import InputError


@pytree_dataclass
class SumInfo:
    """What lay behind each reward of a `weighted_sum` or a `product`, part by part.

    Attributes:
        rewards: before weighting.
        infos: the parts' own.
    """

    rewards: tuple[jax.Array, ...]
    infos: tuple[PyTree, ...]


@pytree_dataclass
class ScheduleState:
    inner: PyTree
    num_seen: jax.Array  # [] int32


def select(bonus: Bonus, part: str | int | tuple | Callable[[PyTree], PyTree]) -> Bonus:
    """`bonus`, given one part of each observation. Its state and info are `bonus`'s own.

    A `TransitionBonus` gets that part of both observations, and the whole action.

    >>> import pseudocount_jax as pc
    >>> bonus = select(pc.bonus.simhash(), "position")
    >>> state = bonus.init(jax.random.key(0), {"position": jnp.zeros(2), "clock": 0})
    >>> bonus.query(state, {"position": jnp.ones((5, 2)), "clock": jnp.arange(5)}).shape
    (5,)

    Args:
        bonus: any bonus.
        part: a key, a field's name or a tuple's index; a tuple of those, to go deeper; or any
            function of one observation.
    """
    check_bonus_type(bonus)
    path = part if isinstance(part, tuple) else (part,)

    def pick(items: PyTree, batch_rank: int) -> PyTree:
        if reads_transitions(bonus):
            return map_observations(lambda observations: part_of(observations, batch_rank), items)
        return part_of(items, batch_rank)

    def part_of(observations: PyTree, batch_rank: int) -> PyTree:
        observations = readable(observations)
        if not callable(part):
            return functools.reduce(_child, path, observations)
        function = part
        for _ in range(batch_rank):
            function = jax.vmap(function)
        return function(observations)

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        return bonus.init(key, pick(observation, 0), num_envs=num_envs)

    def learn(rank: int, state: PyTree, seen: PyTree, mask: Any, first: Any) -> Result:
        return update_of(bonus, rank)(state, pick(seen, rank), mask, first=first)

    return combined([bonus], init, learn, lambda state, seen: ask_of(bonus)(state, pick(seen, 1)))


def weighted_sum(bonuses: Sequence[Bonus], weights: Any = None) -> Bonus:
    """Σ weight × reward. Every part sees every observation, and `info` is a `SumInfo`.

    If any part is a `TransitionBonus`, so is the sum.

    Args:
        bonuses: a list of bonuses.
        weights: a number for each, all 1 by default.
    """
    bonuses = _of_one_kind("weighted_sum", bonuses)
    weights = [1.0] * len(bonuses) if weights is None else weights
    weights = checks.as_numbers("weights", weights, checks.FINITE).astype(jnp.float32)
    checks.check_shape("weights", weights, (len(bonuses),))

    def total(rewards: Sequence[jax.Array]) -> jax.Array:
        terms = [weights[index] * reward for index, reward in enumerate(rewards)]
        return jax.lax.stop_gradient(functools.reduce(jnp.add, terms))

    return _joined(bonuses, total)


def product(bonuses: Sequence[Bonus]) -> Bonus:
    """The product of the rewards, as of a lifelong bonus and an episodic one.

    Every part sees every observation, and `info` is a `SumInfo`. If any part is a
    `TransitionBonus`, so is the product. The βs multiply too, so set all but one to 1.

    >>> import pseudocount_jax as pc
    >>> episodic = pc.bonus.episodic(pc.bonus.simhash(1.0, table_size=1024))
    >>> bonus = product([pc.bonus.simhash(0.02), episodic])

    Args:
        bonuses: a list of bonuses.
    """
    bonuses = _of_one_kind("product", bonuses)
    return _joined(bonuses, lambda rewards: functools.reduce(jnp.multiply, rewards))


def _of_one_kind(name: str, bonuses: Any) -> Sequence[Bonus]:
    if isinstance(bonuses, Bonus) or not isinstance(bonuses, Sequence) or not bonuses:
        raise InputError(f"bonuses must be a list of one or more, as in {name}([a, b]).")
    for bonus in bonuses:
        check_bonus_type(bonus)
    return [on_transitions(bonus) for bonus in bonuses] if reads_transitions(*bonuses) else bonuses


def _joined(bonuses: Sequence[Bonus], total: Callable[[Sequence[jax.Array]], jax.Array]) -> Bonus:
    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        keys = jax.random.split(key, len(bonuses))
        return tuple(
            bonus.init(keys[index], observation, num_envs=num_envs)
            for index, bonus in enumerate(bonuses)
        )

    def learn(rank: int, states: PyTree, seen: PyTree, mask: Any, first: Any) -> Result:
        results = [
            update_of(bonus, rank)(state, seen, mask, first=first)
            for bonus, state in zip(bonuses, states, strict=True)
        ]
        states, rewards, infos = zip(*results, strict=True)
        return states, total(rewards), SumInfo(rewards=rewards, infos=infos)

    def ask(states: PyTree, seen: PyTree) -> Answer:
        answers = (ask_of(bonus)(own, seen) for bonus, own in zip(bonuses, states, strict=True))
        rewards, infos = zip(*answers, strict=True)
        return total(rewards), SumInfo(rewards=rewards, infos=infos)

    return combined(bonuses, init, learn, ask)


def scheduled(bonus: Bonus, schedule: Callable[[jax.Array], Any]) -> Bonus:
    """`bonus` times `schedule(n)`, where n unmasked observations came before this step.

    n is summed over the environments, and stops at 2³¹ − 1. `info` is `bonus`'s own.

    >>> import optax, pseudocount_jax as pc
    >>> fading = scheduled(pc.bonus.simhash(), optax.linear_schedule(1.0, 0.0, 1_000_000))

    Args:
        bonus: any bonus. Its β is multiplied, so give it `beta=1` to schedule β itself.
        schedule: a function of an integer, such as any of optax's schedules.
    """
    check_bonus_type(bonus)
    if not callable(schedule):
        raise InputError(f"schedule must be a function of a count, not {schedule!r}.")

    def factor(num_seen: jax.Array) -> jax.Array:
        value = jnp.asarray(schedule(num_seen), jnp.float32)
        checks.check_shape("What schedule returns", value, ())
        return jax.lax.stop_gradient(value)

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        inner = bonus.init(key, observation, num_envs=num_envs)
        return ScheduleState(inner=inner, num_seen=jnp.zeros((), jnp.int32))

    def learn(rank: int, state: ScheduleState, seen: PyTree, mask: Any, first: Any) -> Result:
        inner, reward, info = update_of(bonus, rank)(state.inner, seen, mask, first=first)
        num_seen, factors = jax.lax.scan(
            lambda so_far, row: (saturating_add(so_far, row.sum()), factor(so_far)),
            state.num_seen,
            jnp.atleast_2d(checks.as_flags("mask", mask, reward.shape)),
        )
        reward = (factors[:, None] * jnp.atleast_2d(reward)).reshape(reward.shape)
        return ScheduleState(inner=inner, num_seen=num_seen), reward, info

    def ask(state: ScheduleState, seen: PyTree) -> Answer:
        reward, info = ask_of(bonus)(state.inner, seen)
        return factor(state.num_seen) * reward, info

    return combined([bonus], init, learn, ask)


def _child(node: PyTree, name: str | int) -> PyTree:
    if isinstance(node, Mapping):
        children = dict(node)
    elif isinstance(node, tuple | list):
        children = dict(enumerate(node)) | dict(
            zip(getattr(node, "_fields", ()), node, strict=False)
        )
    elif hasattr(node, "shape"):
        raise InputError(
            f"An array has no part {name!r}. To pick some of its entries, give select a function"
            " of one observation, such as lambda x: x[:2]."
        )
    else:
        children = getattr(node, "__dict__", {})
    if name not in children:
        raise checks.unknown_name("part of the observation", name, map(str, children))
    return children[name]
