import collections
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pseudocount_jax.search import place_archive, places, scenes
from pseudocount_jax.search.base import Entries, Plan, Walks, taken

KEY = jax.random.key(0)


def some_places(scene, score, starts=None):
    known = places.unvisited(jnp.array(scene), jnp.array(score, float), 2)
    return dataclasses.replace(known, starts=known.starts if starts is None else jnp.array(starts))


@pytest.mark.parametrize("total", [0, 3, 10**7])
def test_the_gain_is_that_of_the_probabilities_before_and_after(total):
    counts = np.array([0, min(1, total), total // 2, total, total])
    before, after = (counts + 1 / 8) / (total + 1), (counts + 9 / 8) / (total + 2)
    for part in (slice(None), slice(2, None)):
        got = places.prediction_gain(jnp.array(counts[part]), jnp.int32(total))
        assert float(got) == pytest.approx(np.log(after / before)[part].sum(), rel=1e-5)


def test_a_place_counts_only_its_own_pictures():
    pictures = jnp.array([[0, 255], [31, 32], [0, 255], [90, 90]], jnp.uint8)
    known = places.count(some_places([0, 0], [0, 1]), jnp.array([0, 0, 1, -1]), pictures)
    assert known.total.tolist() == [2, 1]
    expected = places.prediction_gain(jnp.array([[2, 1], [1, 0], [0, 0]]), jnp.array([2, 1, 1]))
    got = places.gains(known, jnp.array([0, 1, 1]), pictures[jnp.array([0, 1, 3])])
    np.testing.assert_allclose(got, expected, rtol=1e-6)


def test_weights_by_hand():
    known = some_places([0, 0, 1, -1], [100, 400, 0, 900], [6, 0, 2, 0])
    known = dataclasses.replace(
        known, visits=jnp.array([6, 0, 90, 0]), stay=jnp.array([6.0, 0, 15, 0])
    )
    assert places.score_ranks(known)[:3].tolist() == [2, 1, 1]
    expected = [1 / (16 * 4 * 2**2), 1 / (10 * 4), 0.25 / (100 * 10)]
    np.testing.assert_allclose(places.weights(known)[:3], expected, rtol=1e-6)


def test_a_walk_visits_each_place_once_and_shares_its_stay_among_them():
    rows = jnp.array([[0, 1, 0, 0], [1, 1, -1, -1]]).T
    known = places.visited(some_places([0, 1, 2], [0, 0, 0]), rows)
    assert (known.visits.tolist(), known.stay.tolist()) == ([1, 2, 0], [0.75, 1.25, 0])


def test_a_new_place_takes_an_empty_row_and_then_a_scenes_lowest_score_that_is_not_in_use():
    known = some_places([0, 0, 0, 0, -1], [1, 2, 3, 4, 0], [7] * 5)
    scene, score = jnp.array([0, 1, 1, 1, 0, 2]), jnp.array([1.0, 5, 6, 5, 4, 0])
    after, rows, emptied = places.locate(known, scene, score, jnp.arange(6) < 5)
    assert rows.tolist() == [0, 4, 1, 4, 3, -1]
    assert emptied.tolist() == [False, True, False, False, True]
    assert (after.score.tolist(), after.starts.tolist()) == ([1, 6, 3, 4, 5], [7, 0, 7, 7, 0])


def test_a_step_gets_no_place_if_all_are_in_use():
    score = jnp.array([7.0, 1, 8, 9, 8])
    after, rows, _ = places.locate(some_places([0, 0], [1, 2]), jnp.zeros(5, int), score, score > 0)
    assert (rows.tolist(), after.score.tolist()) == ([1, 0, -1, -1, -1], [1, 7])


@pytest.mark.parametrize("capacity", [3, 12])
def test_scenes_are_those_of_a_plain_version(capacity):
    random = np.random.default_rng(0)
    pictures = random.integers(256, size=(6, 200), dtype=np.uint8)[random.integers(6, size=40)]
    pictures[:, :10] = random.integers(256, size=(40, 10))  # 5% move
    pictures[-1, 10:16] ^= 128  # and here 8%
    mask, looks = np.arange(40) % 7 != 1, [pictures[0] // 8]
    for look in pictures[mask] // 8:
        if len(looks) < capacity and (look != np.array(looks)).mean(axis=1).min() > 0.06:
            looks.append(look)
    first = scenes.first_scene(pictures[0], capacity)
    after, got = jax.jit(scenes.sort_into)(first, pictures, mask)
    assert after.size == len(looks) == min(capacity, 7)
    nearest = (pictures[:, None] // 8 != np.array(looks)[None]).sum(axis=2).argmin(axis=1)
    np.testing.assert_array_equal(got, nearest)


def at(columns):
    """A dot on a wide screen, which is all one scene."""
    return 255 * jax.nn.one_hot(jnp.asarray(columns), 50, dtype=jnp.uint8)


@jax.jit
def learnt(archive, columns, scores, lengths):
    """Two walks of two steps, from starts that have these scores and lengths."""
    starts = taken(archive.slots.entries, jnp.zeros(2, int))
    starts = dataclasses.replace(starts, score=1.0 * jnp.array(scores), length=jnp.array(lengths))
    yes, zeros = jnp.ones((2, 2), bool), jnp.zeros((2, 2), jnp.uint8)
    walks = Walks(
        **{"state": jnp.array(columns), "observation": at(columns), "move": zeros, "room": zeros},
        **{"score": jnp.tile(starts.score, (2, 1)), "is_taken": yes, "is_safe": yes},
        is_last=~yes,
    )
    plan = Plan(starts=starts, actions=zeros, key=KEY)
    return place_archive.learn(jnp.asarray, archive, plan, walks)


def opened():
    zero, route = jnp.zeros(1, jnp.int32), jnp.zeros((1, 99), jnp.uint8)
    root = Entries(state=zero, observation=at([0]), route=route, length=zero, score=jnp.zeros(1))
    return place_archive.opened(jnp.asarray, root, 12)


def held(archive):
    entries = jax.device_get(archive.slots.entries)
    rows = zip(entries.score.tolist(), entries.state.tolist(), entries.length.tolist(), strict=True)
    return sorted(row for row in rows if row[2] >= 0)


def test_a_look_is_kept_once_for_each_score_by_its_shortest_route():
    archive = learnt(opened(), [[1, 1], [2, 3]], [0, 0], [10, 20])
    assert held(archive) == [(0, 0, 0), (0, 1, 11), (0, 2, 12), (0, 3, 22)]
    archive = learnt(archive, [[2, 2], [3, 3]], [0, 5], [15, 30])
    assert held(archive) == [(0, 0, 0), (0, 1, 11), (0, 2, 12), (0, 3, 17), (5, 2, 31), (5, 3, 32)]


def test_a_full_archive_keeps_its_higher_scores_and_no_entry_of_a_forgotten_place():
    archive = opened()
    for turn in range(8):
        archive = learnt(archive, 4 * turn + np.array([[1, 2], [3, 4]]), [1, 2], [1, 1])
        archive = learnt(archive, 4 * turn + np.array([[1, 2], [3, 4]]), [3, 3], [1, 1])
    sizes = collections.Counter(score for score, _, _ in held(archive))
    assert sizes[0] == 0 < sizes[1] <= sizes[2] < sizes[3]
    slots = jax.device_get(archive.slots)
    np.testing.assert_array_equal(archive.places.score[slots.item], slots.entries.score)


def test_starts_are_drawn_by_place_and_then_by_their_novelty_there():
    archive = learnt(opened(), [[0, 1], [0, 2]], [0, 5], [1, 1])
    archive = learnt(archive, [[0, 1], [0, 1]], [0, 5], [1, 1])
    after, starts = jax.jit(place_archive.choose, static_argnums=2)(archive, KEY, 20_000)
    best = 2**-1.3 / (2**-1.3 + 3**-1.3)
    shares = np.bincount(starts.state) / 20_000
    np.testing.assert_allclose(shares, [0.2, 0.8 * (1 - best), 0.8 * best], atol=0.01)
    assert after.places.starts.tolist()[:2] == [(starts.score == s).sum() for s in (0, 5)]
    assert after.slots.times_chosen.sum() == 20_000
