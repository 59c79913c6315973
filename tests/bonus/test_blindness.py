"""No origin, unit, range or dtype may leave a bonus unable to tell states apart."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.pytree import tree_bytes
from pseudocount_jax.bonus import Transition
from pseudocount_jax.bonus.sketch import Sketch, widened
from pseudocount_jax.runs.training.config import configure

KEY, RANDOM = jax.random.key(0), np.random.default_rng(0)
SHAPE = 12, 4
FIRST = np.broadcast_to(np.arange(SHAPE[0])[:, None] % 6 == 0, SHAPE)
# Eighths, so that float32 holds the shifted values exactly. The last coordinate never moves.
WALK = (RANDOM.integers(-8, 9, (SHAPE[0] + 1, SHAPE[1], 3)) / 8 * [1, 1, 0]).cumsum(axis=0)
ACTIONS = RANDOM.uniform(-1, 1, (*SHAPE, 2))
SMALL = {"batch_size": 8, "encoder": pc.bonus.Encoder(size=4, hidden=(8,))}
LEARNED = {
    **{
        name: getattr(pc.bonus, name)(action_size=2, hidden=8, **SMALL)
        for name in ("icm", "disagreement", "ride", "e3b", "ngu")
    },
    "noveld": pc.bonus.noveld(**SMALL),
    "coin_flip": pc.bonus.coin_flip(memory_size=32, replays=2, **SMALL),
    "re3": pc.bonus.re3(memory_size=32),
    "rnd": pc.bonus.rnd(),
}


def paying(bonus):
    bonus = pc.bonus.on_transitions(bonus)

    @jax.jit
    def paid(walk, actions):
        steps = Transition(walk[:-1], actions, walk[1:])
        state = bonus.init(KEY, jax.tree.map(lambda leaf: leaf[0, 0], steps), num_envs=SHAPE[1])
        state, rewards, _ = bonus.update_many(state, steps, first=FIRST)
        return jnp.vstack([rewards, bonus.query(state, jax.tree.map(lambda x: x[3], steps))])

    return paid


@pytest.mark.parametrize("name", LEARNED)
def test_origins_and_units_change_no_learned_bonus(name):
    paid = paying(LEARNED[name])
    plain = paid(WALK, ACTIONS)
    assert len(np.unique(plain)) > 20
    for walk, actions in [
        (WALK + 300, ACTIONS),
        (WALK * 1e-4, ACTIONS),
        ((WALK - 7) * [2**-30, 2**20, 0.3], ACTIONS),
        (WALK, 100 * ACTIONS + 50),
    ]:
        np.testing.assert_allclose(paid(walk, actions), plain, rtol=0.02, atol=2e-3 * plain.max())


def test_nor_does_a_frames_dtype():
    frames = RANDOM.integers(200, size=(SHAPE[0] + 1, SHAPE[1], 44, 44, 2), dtype=np.uint8)
    paid = paying(pc.bonus.re3(memory_size=32))
    for same in (frames / 255, frames.astype(np.int64) - 1000):
        np.testing.assert_allclose(paid(same, ACTIONS), paid(frames, ACTIONS), rtol=0.01)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("name", ["coin_flip", "ngu"])
def test_frames_of_any_dtype_take_the_memory_of_bytes(name, dtype):
    bonus = pc.bonus.ngu(num_actions=4) if name == "ngu" else pc.bonus.coin_flip()
    bonus = pc.bonus.on_transitions(bonus)

    def size(dtype):
        frame = np.zeros((84, 84, 4), dtype)
        return tree_bytes(
            jax.eval_shape(lambda: bonus.init(KEY, Transition(frame, 0, frame), num_envs=8))
        )

    assert size(dtype) == pytest.approx(size(np.uint8), rel=0.002)
    assert size(dtype) < 150e6


@pytest.mark.parametrize("name", ["cts", "pixelcnn", "binned"])
def test_values_beyond_the_bins_are_told_apart(name):
    config = configure(env="tests.lab:corridor", bonus=name)
    still = lambda key, *_: (0, jnp.zeros(2), 0.0, False)  # noqa: E731
    env = pc.envs.from_functions(
        lambda key: still(key)[:2], still, 1, num_actions=2, max_episode_steps=9
    )
    bonus = config.build_bonus(env)
    familiar = np.float32([[2, 0], [300.05, 0], [-5, 0]])
    new = np.float32([[1e6, 0], [3, 0], [300.5, 0], [-300.05, 0], [-1e30, 0]])
    state, _, _ = jax.jit(bonus.update_many)(
        bonus.init(KEY, familiar[0]), np.tile(familiar, (50, 1, 1))
    )
    paid = jax.jit(bonus.query)(state, np.vstack([familiar, new]))
    assert paid[3:].min() > 5 * paid[:3].max()


def test_beyond_the_bins_a_count_is_that_of_the_product_of_its_tables():
    bonus, seen = pc.bonus.binned(bounds=([0], [1]), bins=2), [0.2, 7.1, 7.2, 0.2, 100, 7.1]
    _, _, info = bonus.update(bonus.init(KEY, np.zeros(1)), np.float32(seen)[:, None])
    # The last finds 3 of 5 in its bin, and 2 of those 3 at its magnitude and at its place.
    before, after = 3.5 / 6 * ((2 + 1 / 256) / 4) ** 2, 4.5 / 7 * ((3 + 1 / 256) / 5) ** 2
    assert info.pseudo_count[-1] == pytest.approx(before * (1 - after) / (after - before), 1e-4)
    assert info.pseudo_count[3] == pytest.approx(1.5)


@pytest.mark.parametrize("make", [pc.bonus.cts, pc.bonus.pixelcnn])
def test_a_grid_of_categories_is_refused_whatever_the_example_and_under_jit(make):
    bonus, grids = make(shape=(4, 4)), RANDOM.integers(11, size=(3, 4, 4), dtype=np.uint8)
    grids[1] *= 20  # a picture
    state = bonus.init(KEY, np.zeros((4, 4), np.uint8))
    with pytest.raises(pc.InputError, match="look like categories"):
        bonus.update(state, grids)
    _, rewards, info = jax.jit(bonus.update)(state, grids, np.array([True, True, False]))
    assert np.isnan(rewards).tolist() == np.isnan(info.gain).tolist() == [True, False, False]
    assert np.isnan(jax.jit(bonus.query)(state, grids)).tolist() == [True, False, True]


def test_whole_numbers_beyond_32_bits_are_counted_apart():
    names = np.array([5, 2**32 + 5, 2**40 + 5, 2**40 + 6, 2**40 + 5, 5])
    bonus = pc.bonus.simhash(table_size=1024)
    assert bonus.update(bonus.init(KEY, 2**40), names)[2].pseudo_count.tolist() == [
        1,
        1,
        1,
        1,
        2,
        2,
    ]
    bonus, first = pc.bonus.first_visit(), np.arange(6)[:, None] == 0
    _, rewards, _ = bonus.update_many(bonus.init(KEY, 0, num_envs=1), names[:, None], first=first)
    assert rewards.ravel().tolist() == [1, 1, 1, 1, 0, 0]
    bonus = pc.bonus.binned(bounds=([0], [2**41]), bins=4)
    counts = bonus.update(bonus.init(KEY, names[:1]), names[:, None])[2].pseudo_count
    np.testing.assert_allclose(counts, 0.25 + np.array([0, 1, 0, 1, 2, 2]), rtol=1e-4)


def test_a_run_sizes_simhashs_table_and_a_wider_table_keeps_its_counts():
    def size(**settings):
        return configure(**{"bonus": "simhash"} | settings).values["simhash_table_size"]

    assert [size(frames=frames) for frames in ("1k", "500k", "10M")] == [2**18, 2**20, 2**25]
    assert size(bonus="episodic(simhash)", frames="10M") == 2**18
    sketch = Sketch.empty(KEY, 1, 64)
    hashes = sketch.hash_values(RANDOM.integers(40, size=(99, 1)))
    sketch, _ = sketch.add(hashes, np.ones(99, bool))
    wider = Sketch(cells=jnp.asarray(widened(np.asarray(sketch.cells), 1024)), salts=sketch.salts)
    assert len(wider.cells) == 1024
    np.testing.assert_array_equal(wider.counts(hashes), sketch.counts(hashes))


def test_a_large_deep_sea_is_not_blurred():
    pytest.importorskip("gymnax")
    config = configure(env="DeepSea-bsuite", deep_sea_size=90, bonus="pixelcnn", gain_decay=1e-4)
    bonus, seen = config.build_bonus(config.build_env(1, [0], None)), np.zeros((2, 90, 90))
    seen[0, 40, 40] = 1
    lit, dark = jax.jit(lambda: bonus.query(bonus.init(KEY, seen[0]), seen))()
    assert lit != dark
