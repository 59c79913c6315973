"""The formulas by which a search by novelty picks, keeps and chooses states."""

import jax
import jax.numpy as jnp

_RANK_OFFSET, _RANK_POWER = 2, 1.3


def priority(novelty: jax.Array, times_chosen: jax.Array) -> jax.Array:
    """A start that has led nowhere gives way. A negative novelty sinks likewise."""
    return jnp.where(novelty < 0, novelty * (1 + times_chosen), novelty / (1 + times_chosen))


def by_priority(priorities: jax.Array, lengths: jax.Array) -> jax.Array:
    """The slots from best to worst. The shorter route wins a tie, and empty slots come last."""
    falling = jnp.where(lengths < 0, jnp.inf, -jnp.nan_to_num(priorities))
    return jnp.lexsort((lengths, falling)).astype(jnp.int32)


def draw_ranks(key: jax.Array, size: int, available: jax.Array, draws: int) -> jax.Array:
    """Ranks r below `available`, which is at most `size`, with chances ∝ (r + 2)^−1.3."""
    ranks = jnp.arange(size, dtype=jnp.float32)
    weights = jnp.where(ranks < available, (ranks + _RANK_OFFSET) ** -_RANK_POWER, 0)
    return jnp.minimum(jax.random.choice(key, size, (draws,), p=weights), available - 1)


def within_groups(groups: jax.Array, priorities: jax.Array, lengths: jax.Array) -> jax.Array:
    """Each slot's rank among those of its own group, from 0, as `by_priority` orders them."""
    order = by_priority(priorities, lengths)
    groups, order = jax.lax.sort((groups[order], order), num_keys=1)
    places = jnp.arange(len(order), dtype=jnp.int32)
    opens = jnp.append(True, groups[1:] != groups[:-1])
    within = places - jax.lax.cummax(jnp.where(opens, places, 0))
    return jnp.zeros_like(places).at[order].set(within, unique_indices=True)


def are_copies(names: jax.Array, scores: jax.Array, is_used: jax.Array) -> jax.Array:
    """For entries in order of priority: whether one that looks the same has a higher score, or as
    high a one and comes earlier."""
    places = jnp.arange(len(names), dtype=jnp.int32)
    names, _, order = jax.lax.sort(
        (names, jnp.where(is_used, -scores, jnp.inf), places), num_keys=2
    )
    repeats = jnp.append(False, names[1:] == names[:-1])
    return jnp.zeros_like(repeats).at[order].set(repeats, unique_indices=True)


def standing(names: jax.Array, scores: jax.Array, is_used: jax.Array) -> jax.Array:
    """For entries in order of priority, a number of which the highest leave the archive first:
    empty slots, then copies, and then the rest from the worst up."""
    ranks = jnp.arange(len(scores)) + len(scores) * are_copies(names, scores, is_used)
    return jnp.where(is_used, ranks, jnp.inf)


def most_novel_steps(
    novelty: jax.Array, rewards: jax.Array, is_safe: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Of each half of each walk [T, N], the most novel safe step since its last safe reward.

    Returns the steps [2, N], and whether that half had any safe step.
    """
    steps = jnp.arange(len(novelty))[None, :, None]
    halves = (steps < len(novelty) // 2) == jnp.array([True, False])[:, None, None]
    allowed = halves & is_safe[None]
    allowed &= steps >= jnp.where(allowed & (rewards > 0)[None], steps, 0).max(1, keepdims=True)
    lowest = jnp.finfo(jnp.float32).min
    values = jnp.where(allowed, jnp.maximum(novelty, lowest)[None], -jnp.inf)
    return values.argmax(axis=1), allowed.any(axis=1)
