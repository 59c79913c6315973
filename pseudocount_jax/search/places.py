"""A place is a scene at one score. Each has a density model that knows nothing of the others."""

import dataclasses

import jax
import jax.numpy as jnp

from pseudocount_jax._common.numerics import vectorised_log1p
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._xla.turns import in_turn_on_cpu, most_of_any_seed
from pseudocount_jax.bonus.memory import with_rows

LEVELS = 8
_WALKS_OFFSET = 10


@pytree_dataclass
class Places:
    """The leaves are [n, ...]."""

    scene: jax.Array  # int32; −1 marks an empty row
    score: jax.Array  # float32
    starts: jax.Array  # int32, the walks that were drawn from it
    visits: jax.Array  # int32, the walks that had a step in it
    stay: jax.Array  # float32, the sum over those of the share of their steps that were in it
    counts: jax.Array  # [n, LEVELS × pixels] int32
    total: jax.Array  # int32, the pictures that it has counted


def unvisited(scene: jax.Array, score: jax.Array, pixels: int) -> Places:
    zeros = jnp.zeros(len(scene), jnp.int32)
    counts = jnp.zeros((len(scene), LEVELS * pixels), jnp.int32)
    tallies = {"starts": zeros, "visits": zeros, "stay": jnp.float32(zeros), "total": zeros}
    return Places(scene=scene, score=score, counts=counts, **tallies)


def prediction_gain(counts: jax.Array, total: jax.Array) -> jax.Array:
    """Of a picture whose pixels' greys were seen `counts` [..., pixels] times in `total` [...].

    The pixels are independent, each with ρ = (count + 1/8)/(total + 1).
    """
    total = total[..., None]
    rise = (total - counts + (1 - 1 / LEVELS)) / ((counts + 1 / LEVELS) * (total + 2.0))  # ρ′/ρ − 1
    return vectorised_log1p(rise).sum(axis=-1)


def score_ranks(places: Places) -> jax.Array:
    """1 for the highest score of each scene, 2 for the next, and so on."""
    is_above = places.score[None] > places.score[:, None]
    return 1 + (is_above & _in_one_scene(places)).sum(axis=1)


def weights(places: Places) -> jax.Array:
    """The chances of the next start, up to a factor. They favour a scene's high scores, and the
    places and scenes that have had few walks.

    A room that flashes is several scenes, which each walk passes through. Weighed by how long walks
    stay, they count as one.
    """
    walks = jnp.maximum(places.starts, places.visits)
    of_scene = jnp.where(_in_one_scene(places), walks[None], 0).sum(axis=1)
    effort = (walks + _WALKS_OFFSET) * jnp.sqrt(of_scene + _WALKS_OFFSET)
    stays = (places.stay + _WALKS_OFFSET) / (walks + _WALKS_OFFSET)
    return stays / (effort * score_ranks(places) ** 2)


def locate(
    places: Places, scene: jax.Array, score: jax.Array, mask: jax.Array
) -> tuple[Places, jax.Array, jax.Array]:
    """Finds or opens the place of each unmasked step [n], over the lowest score of some scene if
    need be. Returns their rows, with −1 where there is none, and which rows were emptied."""
    capacity = len(places.scene)
    matches = mask[:, None] & _alike(scene, score, places.scene, places.score)
    is_new = mask & ~matches.any(axis=1)
    first = (_alike(scene, score, scene, score) & is_new[None]).argmax(axis=1)
    opens = is_new & (first == jnp.arange(len(scene)))

    spare = jnp.where(places.scene < 0, capacity + 1, score_ranks(places))
    spare = jnp.where(matches.any(axis=0), 0, spare)
    spare, vacant = jax.lax.top_k(spare, min(len(scene), capacity))
    turn = jnp.cumsum(opens) - 1
    opens &= (turn < len(vacant)) & (spare[turn] > 0)
    opened = jnp.where(opens, vacant[turn], -1)

    order = jnp.argsort(~opens)

    def open_one(index: jax.Array, places: Places) -> Places:
        at = order[index][None]
        fresh = unvisited(scene[at], score[at], places.counts.shape[1] // LEVELS)
        return with_rows(places, opened[at], fresh, opens[at])

    # One at a time, as few open, and a row is long.
    places = jax.lax.fori_loop(0, most_of_any_seed(opens.sum()), open_one, places)
    rows = jnp.where(is_new, opened[first], jnp.where(mask, matches.argmax(axis=1), -1))
    emptied = (opened[:, None] == jnp.arange(capacity)[None]).any(axis=0)
    return places, rows.astype(jnp.int32), emptied


def count(places: Places, rows: jax.Array, pictures: jax.Array) -> Places:
    """Each of `pictures` [n, pixels] in its row, unless that is −1."""
    ones = jnp.int32(rows >= 0)
    counts = places.counts.at[rows[:, None], _columns(pictures)].add(ones[:, None])
    return dataclasses.replace(places, counts=counts, total=places.total.at[rows].add(ones))


def visited(places: Places, rows: jax.Array) -> Places:
    """By N walks, whose steps were in `rows` [T, N]."""
    steps = jnp.zeros((len(places.scene), rows.shape[1]), jnp.float32)
    steps = steps.at[rows, jnp.arange(rows.shape[1])[None]].add(jnp.float32(rows >= 0))
    shares = steps / jnp.maximum(steps.sum(axis=0, keepdims=True), 1)
    stay = in_turn_on_cpu(lambda shares: shares.sum(axis=1))(shares)
    visits = (steps > 0).sum(axis=1, dtype=jnp.int32)
    return dataclasses.replace(places, visits=places.visits + visits, stay=places.stay + stay)


def gains(places: Places, rows: jax.Array, pictures: jax.Array) -> jax.Array:
    counts = places.counts[rows[:, None], _columns(pictures)]
    return in_turn_on_cpu(prediction_gain)(counts, places.total[rows])


def _columns(pictures: jax.Array) -> jax.Array:
    pixels = pictures.shape[1]
    levels = pictures.astype(jnp.int32) * LEVELS // 256
    return levels * pixels + jnp.arange(pixels, dtype=jnp.int32)[None]


def _in_one_scene(places: Places) -> jax.Array:
    return places.scene[:, None] == places.scene[None]


def _alike(scene: jax.Array, score: jax.Array, scenes: jax.Array, scores: jax.Array) -> jax.Array:
    return (scene[:, None] == scenes[None]) & (score[:, None] == scores[None])
