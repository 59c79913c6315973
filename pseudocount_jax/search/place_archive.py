"""An archive that shares its walks among places, and ranks states within each by its own model."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.bonus.memory import with_rows
from pseudocount_jax.search import places, ranking, scenes
from pseudocount_jax.search.archive import Ranked, only, picks
from pseudocount_jax.search.base import Entries, Plan, Walks, taken

Picture = Callable[[jax.Array], jax.Array]

_ENTRIES_OF_A_PLACE, _ENTRIES_OF_A_SCENE = 4, 16  # on average, once all are in use
_DEEPEST_RANK = 64
_ASKED_FOR_A_WALK = 8


@pytree_dataclass
class PlaceArchive:
    slots: Ranked  # whose item is the row of its place
    rank: jax.Array  # of each slot within its place, when it last learnt
    scenes: scenes.Scenes
    places: places.Places


def opened(picture: Picture, root: Entries, capacity: int) -> PlaceArchive:
    (seen,), rows = _flat(picture, root.observation), jnp.arange(capacity // _ENTRIES_OF_A_PLACE)
    scene, score = jnp.where(rows == 0, 0, -1).astype(jnp.int32), jnp.tile(root.score, len(rows))
    return PlaceArchive(
        slots=only(root, jnp.zeros(1, jnp.int32), capacity),
        rank=jnp.zeros(capacity, jnp.int32),
        scenes=scenes.first_scene(seen, max(capacity // _ENTRIES_OF_A_SCENE, 1)),
        places=places.unvisited(scene, score, len(seen)),
    )


def choose(archive: PlaceArchive, key: jax.Array, draws: int) -> tuple[PlaceArchive, Entries]:
    """First a place by its weight, and then a state of that place by its rank."""
    place_key, rank_key = jax.random.split(key)
    slots, known = archive.slots, archive.places
    is_used = slots.entries.is_used
    sizes = jnp.zeros_like(known.starts).at[slots.item].add(jnp.int32(is_used))
    weights = jnp.where(sizes > 0, places.weights(known), 0)
    rows = jax.random.categorical(place_key, jnp.log(weights), shape=(draws,))

    def within(key: jax.Array, row: jax.Array) -> jax.Array:
        (rank,) = ranking.draw_ranks(key, _DEEPEST_RANK, sizes[row], 1)
        return (is_used & (slots.item == row) & (archive.rank == rank)).argmax()

    chosen = jax.vmap(within)(jax.random.split(rank_key, draws), rows)
    slots = dataclasses.replace(slots, times_chosen=slots.times_chosen.at[chosen].add(1))
    known = dataclasses.replace(known, starts=known.starts.at[rows].add(1))
    return dataclasses.replace(archive, slots=slots, places=known), taken(slots.entries, chosen)


def learn(picture: Picture, archive: PlaceArchive, plan: Plan, walks: Walks) -> PlaceArchive:
    """Counts each step in its place, and takes in two states of each walk."""
    shape, is_taken = walks.score.shape, walks.is_taken.ravel()
    seen = _flat(picture, jax.lax.collapse(walks.observation, 0, 2))
    looks, scene = scenes.sort_into(archive.scenes, seen, is_taken)
    known, rows, emptied = places.locate(archive.places, scene, walks.score.ravel(), is_taken)
    known = places.visited(places.count(known, rows, seen), rows.reshape(shape))

    novelty, rows = places.gains(known, rows, seen).reshape(shape), rows.reshape(shape)
    placed = dataclasses.replace(walks, is_safe=walks.is_safe & (rows >= 0))
    found, is_found = picks(plan, placed, rows, novelty)
    slots = _with_found(_without(archive.slots, emptied), archive.rank, known, found, is_found)

    # Only the places that were walked in have learnt, and a stale novelty matters most at the top.
    is_stale = slots.entries.is_used & (slots.item[:, None] == rows.ravel()[None]).any(axis=1)
    urgency = jnp.where(is_stale, -_ranks(slots), -len(is_stale))
    asked = jax.lax.top_k(urgency, min(_ASKED_FOR_A_WALK * shape[1], len(urgency)))[1]
    again = _flat(picture, slots.entries.observation[asked])
    novelty = slots.novelty.at[asked].set(places.gains(known, slots.item[asked], again))
    slots = dataclasses.replace(slots, novelty=novelty)
    return PlaceArchive(slots=slots, rank=_ranks(slots), scenes=looks, places=known)


def _without(slots: Ranked, emptied: jax.Array) -> Ranked:
    """The entries of a forgotten place go too. The last of all stays, as a walk needs a start."""
    length = jnp.where(emptied[slots.item], -1, slots.entries.length)
    length = jnp.where((length < 0).all(), slots.entries.length, length)
    return dataclasses.replace(slots, entries=dataclasses.replace(slots.entries, length=length))


def _with_found(
    slots: Ranked, rank: jax.Array, known: places.Places, found: Ranked, is_found: jax.Array
) -> Ranked:
    """A state that looks like one of its place can only shorten that one's route. Others take the
    slots whose rank, times that of their place's score, is the worst."""
    earlier = jnp.tri(len(is_found), k=-1, dtype=bool) & is_found[None]
    is_found &= ~(_alike(found, found) & earlier).any(axis=1)
    matches = _alike(found, slots) & slots.entries.is_used[None] & is_found[:, None]
    is_known, twin = matches.any(axis=1), matches.argmax(axis=1)
    is_shorter = is_known & (found.entries.length < slots.entries.length[twin])
    is_new = is_found & ~is_known

    standing = (rank + 1.0) * places.score_ranks(known)[slots.item]
    standing = jnp.where(slots.entries.is_used, standing, jnp.inf)
    leaving = jax.lax.top_k(jnp.where(matches.any(axis=0), 0, standing), len(is_found))[1]
    rows = jnp.where(is_known, twin, leaving[jnp.cumsum(is_new) - 1])
    times_chosen = jnp.where(is_known, slots.times_chosen[twin], 0)
    found = dataclasses.replace(found, times_chosen=times_chosen)
    return with_rows(slots, rows, found, is_new | is_shorter)


def _ranks(slots: Ranked) -> jax.Array:
    priorities = ranking.priority(slots.novelty, slots.times_chosen)
    return ranking.within_groups(slots.item, priorities, slots.entries.length)


def _alike(some: Ranked, others: Ranked) -> jax.Array:
    return (some.name[:, None] == others.name[None]) & (some.item[:, None] == others.item[None])


def _flat(picture: Picture, observations: jax.Array) -> jax.Array:
    return jax.vmap(picture)(observations).reshape(len(observations), -1)
