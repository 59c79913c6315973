"""What a round of search passes around: starts, the walks from them, and a method of choosing."""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._common.readers import (
    Fraction,
    count,
)
from pseudocount_jax._common.settings import Settings
from pseudocount_jax.bonus import Transition

WalkSteps = Annotated[int, count(2, 10_000)]
ArchiveSize = Annotated[int, count(2, 10**7)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class WalkConfig(Settings):
    """The settings that every search has.

    Attributes:
        walks: walks in a round.
        walk_steps: the most steps in a walk.
        repeat: the chance that a walk keeps its last action.
        archive_size: the most states that are kept.
    """

    walks: Annotated[int, count(1, 4096)] = 8
    walk_steps: WalkSteps = 24
    repeat: Fraction = 0.88
    archive_size: ArchiveSize = 2048


@pytree_dataclass
class Entries:
    """States that a search can return to. The leaves are [n, ...]."""

    state: PyTree  # the environment's
    observation: jax.Array
    route: jax.Array  # [n, room for steps, ...] how it was reached from the start
    length: jax.Array  # int32, the steps of `route` that count; −1 marks an empty slot
    score: jax.Array  # float32, the sum of the route's rewards

    @property
    def is_used(self) -> jax.Array:
        return self.length >= 0

    def padded(self, capacity: int) -> "Entries":
        def longer(leaf: jax.Array) -> jax.Array:
            return jnp.broadcast_to(leaf, (capacity, *leaf.shape[1:]))

        length = jnp.where(jnp.arange(capacity) == 0, longer(self.length), -1)
        return dataclasses.replace(jax.tree.map(longer, self), length=length)


@pytree_dataclass
class Plan:
    """The N walks of a round, before they are taken."""

    starts: Entries
    actions: jax.Array  # [T, N, ...]
    key: jax.Array  # for whoever takes the walks


@pytree_dataclass
class Walks:
    """What each step of a plan led to. The leaves are [T, N, ...]."""

    state: PyTree
    observation: jax.Array
    move: jax.Array  # what a route records of the step
    score: jax.Array  # since the episode's start
    room: jax.Array  # for reports only
    is_taken: jax.Array  # false once the walk has ended
    is_last: jax.Array  # the episode ended here
    is_safe: jax.Array  # a later walk may start here


class Method(NamedTuple):
    """How a search chooses its starts and what it keeps. `by_novelty` and `by_cells` make one.

    Its fields are for `searcher` alone, and may change.
    """

    init: Callable[[jax.Array, Entries, jax.Array], PyTree]  # (key, start [1], action [1, ...])
    choose: Callable[[Any, jax.Array], tuple[PyTree, Entries]]  # -> (state, starts)
    learn: Callable[[Any, Plan, Walks], tuple[PyTree, jax.Array]]  # -> (state, met no NaN)
    num_walks: int
    config: WalkConfig


def taken(tree: PyTree, *index: Any) -> PyTree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def is_better(
    score: jax.Array, length: jax.Array, old_score: jax.Array, old_length: jax.Array
) -> jax.Array:
    return (score > old_score) | ((score == old_score) & (length < old_length))


def reached(starts: Entries, walks: Walks, steps: jax.Array, which: jax.Array) -> Entries:
    """The entries at `steps` [n] of the walks `which` [n]."""
    before = starts.length[which]
    # A route has room for a whole walk past its longest, and what lies past its length is unread.
    extend = jax.vmap(
        lambda route, moves, at: jax.lax.dynamic_update_slice_in_dim(route, moves, at, 0), (0, 1, 0)
    )
    return Entries(
        state=taken(walks.state, steps, which),
        observation=walks.observation[steps, which],
        route=extend(starts.route[which], walks.move[:, which], before),
        length=before + steps.astype(jnp.int32) + 1,
        score=walks.score[steps, which],
    )


def transitions_of(plan: Plan, walks: Walks) -> Transition:
    before = jnp.concatenate([plan.starts.observation[None], walks.observation[:-1]])
    return Transition(before, plan.actions, walks.observation)
