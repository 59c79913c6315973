"""An archive of states, ranked by a bonus that learns from the walks that it is shown."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.bonus import Bonus, Transition, TransitionBonus
from pseudocount_jax.bonus.diagnostics import fullness_of
from pseudocount_jax.bonus.memory import with_rows
from pseudocount_jax.bonus.sketch import hash_values
from pseudocount_jax.search import ranking
from pseudocount_jax.search.base import Entries, Plan, Walks, reached, taken, transitions_of


@pytree_dataclass
class Ranked:
    """Entries, with what their ranks need. The leaves are [n, ...]."""

    entries: Entries
    name: jax.Array  # uint32, a hash of the observation
    item: PyTree  # what the bonus reads, so that it can be asked again
    novelty: jax.Array  # float32, as last asked
    times_chosen: jax.Array  # int32


@pytree_dataclass
class Archive:
    slots: Ranked
    order: jax.Array  # the slots from best to worst, when it last learnt
    bonus: PyTree
    rounds: jax.Array  # [] int32
    # [2] the most `overflow` and `memory_full` that the bonus has reported
    fullness: jax.Array


def items_for(bonus: Bonus, steps: Transition) -> PyTree:
    return steps if isinstance(bonus, TransitionBonus) else steps.next_observation


def only(root: Entries, item: PyTree, capacity: int) -> Ranked:
    """Slots that are empty but for the one entry of `root` and `item`."""
    return Ranked(
        entries=root.padded(capacity),
        name=jnp.tile(_names(root.observation), capacity),
        item=taken(item, jnp.zeros(capacity, jnp.int32)),
        novelty=jnp.zeros(capacity, jnp.float32),
        times_chosen=jnp.zeros(capacity, jnp.int32),
    )


def picks(plan: Plan, walks: Walks, items: PyTree, novelty: jax.Array) -> tuple[Ranked, jax.Array]:
    """The most novel state of each half of each walk, and whether that half had any."""
    rewards = jnp.diff(walks.score, axis=0, prepend=plan.starts.score[None])
    picked, is_found = ranking.most_novel_steps(novelty, rewards, walks.is_safe)
    where = picked.ravel(), jnp.tile(jnp.arange(picked.shape[1]), 2)
    found = Ranked(
        entries=reached(plan.starts, walks, *where),
        name=_names(walks.observation[where]),
        item=taken(items, *where),
        novelty=novelty[where].astype(jnp.float32),
        times_chosen=jnp.zeros(picked.size, jnp.int32),
    )
    return found, is_found.ravel()


def opened(
    bonus: Bonus, key: jax.Array, root: Entries, item: PyTree, capacity: int, num_walks: int
) -> Archive:
    return Archive(
        fullness=jnp.zeros(2, jnp.float32),
        slots=only(root, item, capacity),
        order=jnp.arange(capacity, dtype=jnp.int32),
        bonus=bonus.init(key, taken(item, 0), num_envs=num_walks),
        rounds=jnp.zeros((), jnp.int32),
    )


def choose(archive: Archive, key: jax.Array, draws: int) -> tuple[Archive, Entries]:
    slots = archive.slots
    used = slots.entries.is_used
    chosen = archive.order[ranking.draw_ranks(key, len(used), used.sum(), draws)]
    slots = dataclasses.replace(slots, times_chosen=slots.times_chosen.at[chosen].add(1))
    archive = dataclasses.replace(archive, slots=slots, rounds=archive.rounds + 1)
    return archive, taken(slots.entries, chosen)


def learn(bonus: Bonus, archive: Archive, plan: Plan, walks: Walks) -> tuple[Archive, jax.Array]:
    """Teaches the bonus the walks, and takes in two states of each. Also says if it met no NaN."""
    steps, num_walks = walks.score.shape
    items = items_for(bonus, transitions_of(plan, walks))
    first = jnp.broadcast_to(jnp.arange(steps)[:, None] == 0, (steps, num_walks))
    state, novelty, info = bonus.update_many(archive.bonus, items, walks.is_taken, first=first)
    fullness = jnp.fmax(archive.fullness, fullness_of(info, walks.is_taken))

    # A stored novelty goes stale. That matters most at the top, and the rest take turns.
    slots, order = archive.slots, archive.order
    leaving = _worst(slots, order, 2 * num_walks)
    slots = with_rows(slots, leaving, *picks(plan, walks, items, novelty))
    in_turn = (archive.rounds % len(order) * num_walks + jnp.arange(num_walks)) % len(order)
    asked = jnp.concatenate([leaving, order[: 2 * num_walks], in_turn]).reshape(-1, num_walks)
    fresh = jax.vmap(bonus.query, (None, 0))(state, taken(slots.item, asked)).astype(jnp.float32)
    # A slot may be asked twice, and an episodic bonus then answers differently.
    renewed = slots.novelty.at[asked].min(-jnp.inf).at[asked].max(fresh)
    slots = dataclasses.replace(slots, novelty=renewed)
    priorities = ranking.priority(renewed, slots.times_chosen)
    order = ranking.by_priority(priorities, slots.entries.length)
    is_sound = ~(jnp.isnan(novelty) & walks.is_taken).any() & ~jnp.isnan(fresh).any()
    archive = dataclasses.replace(archive, slots=slots, order=order, bonus=state, fullness=fullness)
    return archive, is_sound


def _worst(slots: Ranked, order: jax.Array, count: int) -> jax.Array:
    standing = ranking.standing(
        *taken((slots.name, slots.entries.score, slots.entries.is_used), order)
    )
    return order[jax.lax.top_k(standing, count)[1]]


def _names(observations: jax.Array) -> jax.Array:
    return hash_values(observations.reshape(len(observations), -1), np.ones(1, np.uint32))[:, 0]
