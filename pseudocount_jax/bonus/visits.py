"""Exact counts of an episode's visits to each observation, and the bonuses weighted by them."""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._common.readers import choice
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.combinators import product
from pseudocount_jax.bonus.memory import Memory, one_for_each
from pseudocount_jax.bonus.on_trees import on_trees
from pseudocount_jax.bonus.sketch import hash_values
from pseudocount_jax.bonus.transitions import on_count_keys
from pseudocount_jax.bonus.wrapping import (
    Answer,
    Result,
    ask_of,
    check_bonus_type,
    combined,
    reads_transitions,
    update_of,
)

MEMORY_SIZE = 4096
OBSERVATION, KEY = "observation", "key"
CountBy = Annotated[str, choice((OBSERVATION, KEY))]


@pytree_dataclass
class VisitInfo:
    """What lay behind each reward of `first_visit`, `noveld` or `ride`.

    Attributes:
        visits: this episode's visits to the observation, this one included.
        memory_full: 1 where the episode has filled its memory, and so forgets its oldest steps.
        inner: the info of the bonus that was weighted, if there is one.
    """

    visits: jax.Array
    memory_full: jax.Array
    inner: PyTree = None


def first_visit(
    bonus: Bonus | None = None,
    beta: float | jax.Array = 1.0,
    *,
    memory_size: int = MEMORY_SIZE,
    count_by: CountBy = OBSERVATION,
) -> Bonus:
    """β times `bonus` on an episode's first visit to an observation, and 0 on any later one.

    With no `bonus`, a first visit earns β. Observations are the same only if all their numbers are,
    so where they are continuous or noisy, every visit is a first. If `bonus` reads transitions,
    the observation that the episode began with counts as visited. `init` needs `num_envs`,
    `update` needs `first`, and `info` is a `VisitInfo`.

    >>> bonus = first_visit()
    >>> state = bonus.init(jax.random.key(0), 0, num_envs=1)
    >>> walk, first = jnp.array([[5], [6], [5], [5]]), jnp.array([[1], [0], [0], [1]]) == 1
    >>> bonus.update_many(state, walk, first=first)[1].ravel().tolist()
    [1.0, 1.0, 0.0, 1.0]

    Args:
        bonus: any bonus. It learns from every visit.
        beta: the scale β.
        memory_size: the steps of each environment that are remembered, at 8 bytes each. A longer
            episode forgets its oldest.
        count_by: "observation", or "key" for the environment's count key, which the agent does
            not see. It then takes transitions that have one.
    """
    checks.check_non_negative("beta", beta)
    return weighted_by_visits(
        "first_visit", bonus, lambda n: beta * (n == 1), memory_size, count_by
    )


def weighted_by_visits(
    name: str,
    bonus: Bonus | None,
    weight: Callable[[jax.Array], Any],
    memory_size: int,
    count_by: str,
) -> Bonus:
    """`bonus` times `weight(n)`, where n counts this episode's visits."""
    checks.check_choice("count_by", count_by, (OBSERVATION, KEY))
    visits = _visits(name, weight, memory_size, count_by == KEY or reads_transitions(bonus))
    visits = on_count_keys(visits) if count_by == KEY else visits
    if bonus is None:
        return visits
    check_bonus_type(bonus)
    both = product([visits, bonus])

    def learn(rank: int, state: PyTree, items: PyTree, mask: Any, first: Any) -> Result:
        state, *answer = update_of(both, rank)(state, items, mask, first=first)
        return state, *nested(*answer)

    def nested(reward: jax.Array, info: Any) -> Answer:
        own, inner = info.infos
        return reward, dataclasses.replace(own, inner=inner)

    return combined([both], both.init, learn, lambda *asked: nested(*ask_of(both)(*asked)))


def fingerprints(observations: PyTree) -> jax.Array:
    """[n, ...] -> uint32 [n, 2]. Two observations that differ share one with chance 2⁻⁶⁴."""
    leaves = jax.tree.leaves(observations)
    salts = np.random.RandomState(0).randint(2**32, size=(len(leaves), 2), dtype=np.uint32)
    rows = [leaf.reshape(len(leaf), -1) for leaf in leaves]
    return jnp.stack(list(map(hash_values, rows, salts))).sum(axis=0, dtype=jnp.uint32)


def visit(
    memory: Memory, before: jax.Array | None, after: jax.Array, mask: jax.Array, first: jax.Array
) -> tuple[Memory, jax.Array]:
    """One environment's step, from fingerprints. Returns the visits to `after`."""
    memory = memory.cleared(first)
    if before is not None:
        memory = memory.add(tuple(before[:, None]), (mask & (memory.size == 0))[None])
    memory = memory.add(tuple(after[:, None]), mask[None])
    low, high = memory.entries
    matches = memory.is_used & (low == after[0]) & (high == after[1])
    return memory, matches.sum(dtype=jnp.float32)


def _visits(
    name: str, weight: Callable[[jax.Array], Any], memory_size: int, of_transitions: bool
) -> Bonus:
    capacity = checks.check_size("memory_size", memory_size, 2)

    def start(key: jax.Array, example: PyTree, num_envs: int) -> Memory:
        word = jnp.zeros(1, jnp.uint32)
        return one_for_each(num_envs, Memory.empty((word, word), capacity))

    def learn(memories: Memory, items: Any, mask: jax.Array, first: jax.Array) -> Result:
        def step(memories: Memory, row: tuple) -> tuple[Memory, VisitInfo]:
            memories, visits = jax.vmap(visit)(memories, *row)
            return memories, VisitInfo(visits=visits, memory_full=jnp.float32(memories.is_full))

        of_steps = jax.vmap(fingerprints)
        before = of_steps(items.observation) if of_transitions else None
        after = of_steps(items.next_observation if of_transitions else items)
        memories, info = jax.lax.scan(step, memories, (before, after, mask, first))
        return memories, jnp.float32(weight(info.visits)), info

    def score(memories: Memory, items: Any) -> Answer:
        everywhere = jnp.ones((1, len(memories.size)), bool)
        rollout = jax.tree.map(lambda leaf: leaf[None], items)
        answer = learn(memories, rollout, everywhere, ~everywhere)[1:]
        return jax.tree.map(lambda leaf: leaf[0], answer)

    return on_trees(name, start, learn, score, reads_transitions=of_transitions, is_episodic=True)
