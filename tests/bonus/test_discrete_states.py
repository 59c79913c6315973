import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)
# Like MiniGrid's views: one room, with a thing of some kind and colour in some cell.
ROOM = np.zeros((7, 7, 3), np.uint8) + np.uint8([1, 0, 0])
ROOM[0] = 2, 5, 0
VIEWS = np.repeat(ROOM[None], 200, axis=0)
VIEWS[np.arange(200), *RANDOM.integers(1, 7, (2, 200)), :2] = RANDOM.integers(3, 6, (200, 2))


def counts_of(bonus, states):
    state = bonus.init(KEY, states[0])
    return jax.jit(bonus.update)(state, states)[2].pseudo_count.tolist()


@pytest.mark.parametrize(
    ("states", "options"),
    [
        *(
            (np.tile(np.arange(1, 41), 2).astype(kind), {})
            for kind in ("i4", "u1", "f4", jnp.bfloat16)
        ),
        (np.array([0.0, -0.0, 1, -1]), {"bits": 2}),
        (2**30 + np.array([0, 1, 2, 1]), {}),
        (np.array([[1, 2], [2, 1], [2, 4], [1, 2]]), {"bounds": (0, 1000)}),
        (RANDOM.random((50, 4)) < 0.5, {}),
        (VIEWS, {"layout": "vector", "bounds": (0, 255)}),
        (VIEWS.astype(np.float32), {"layout": "vector"}),
        (VIEWS, {"layout": "rgb_last"}),
        (VIEWS[..., 0], {}),
        (VIEWS / 255, {"layout": "vector", "exact": True}),
    ],
)
def test_simhash_gives_discrete_states_their_true_counts(states, options):
    seen, expected = collections.Counter(), []
    for state in states:
        seen[name := tuple(np.ravel(state).tolist())] += 1
        expected.append(seen[name])
    assert counts_of(pc.bonus.simhash(**options), states) == expected


def test_all_64_bits_tell_states_apart():
    states = np.array([1, 2**32 + 1, 2**62 + 1, 2**62 + 2**32 + 1, 1])
    with jax.enable_x64():
        assert counts_of(pc.bonus.simhash(), states) == [1, 1, 1, 1, 2]
    bonus = pc.bonus.simhash()
    info = bonus.update(bonus.init(KEY, states[0]), states)[2]
    assert info.pseudo_count.tolist() == [1, 1, 1, 1, 2]


def test_a_state_is_the_same_as_an_integer_and_as_a_float():
    bonus = pc.bonus.simhash(1.0)
    state, *_ = bonus.update(bonus.init(KEY, 0), np.array([3, 3, 3]))
    assert bonus.query(state, np.array([3.0, 4.0])).tolist() == [0.5, 1]


def test_similar_states_still_share_a_code_if_asked_or_if_they_are_pictures():
    assert counts_of(pc.bonus.simhash(exact=False), np.arange(1, 5)) == [1, 2, 3, 4]
    pictures = np.full((2, 7, 7), 200, np.uint8)
    pictures[1, 0, 0] = 201
    assert counts_of(pc.bonus.simhash(bits=16), pictures) == [1, 2]


@pytest.mark.parametrize(
    ("bonus", "example"),
    [
        (pc.bonus.cts(shape=(7, 7), layout="rgb_last"), ROOM),
        (pc.bonus.cts(shape=(7, 7)), ROOM[..., 0]),
        (pc.bonus.pixelcnn(layout="stack_last"), ROOM),
        (pc.bonus.rnd(layout="rgb_last"), ROOM),
        (pc.bonus.binned(bounds=(np.zeros(147), np.full(147, 255))), ROOM.ravel()),
    ],
)
def test_a_bonus_that_would_merge_categories_names_one_that_does_not(bonus, example):
    with pytest.raises(pc.InputError, match=r"pc\.bonus\.simhash\(layout='vector'\)"):
        bonus.init(KEY, example)
    bonus.init(KEY, example * 50)
    bonus.init(KEY, example * 0)


def test_a_dark_frame_and_a_bonus_that_keeps_categories_apart_are_not_refused():
    assert pc.bonus.cts(shape=(2, 2)).init(KEY, np.tile(ROOM[..., 0], (12, 12))).model.shape == (
        2,
        2,
    )
    assert pc.bonus.rnd().init(KEY, ROOM[..., 0]).layout == "grey"


def test_a_single_real_number_needs_bounds():
    with pytest.raises(pc.InputError, match=r"only the sign.*binned"):
        pc.bonus.simhash().init(KEY, 0.5)
    assert counts_of(pc.bonus.simhash(bounds=(0, 4)), np.array([0.5, 3.5, 0.5])) == [1, 1, 2]
