import functools
import itertools
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.pytree import tree_bytes
from tests.density.cts_cases import BACKENDS, noisy_frames
from tests.oracles import PlainCTS

KEY = jax.random.key(0)
REFERENCE = np.load(Path(__file__).parents[1] / "data" / "cts_freeway.npz")
SMALL = pc.density.cts((4, 5), 3, max_nodes=17)  # which noisy_frames soon use up


@pytest.fixture(params=BACKENDS)
def cts(request):
    return functools.partial(pc.density.cts, backend=request.param)


@pytest.fixture
def small(cts):
    return cts((4, 5), 3, max_nodes=17)


@pytest.mark.parametrize("options", [{}, {"max_nodes": None}])
@pytest.mark.usefixtures("optimised")
def test_freeway_matches_the_reference_and_is_near_the_authors_tutorial(options, cts):
    model = cts(**options)
    _, got = jax.jit(model.update_many, donate_argnums=0)(model.init(KEY), REFERENCE["frames"])
    assert got.gain.dtype == jnp.float32
    assert not got.overflow.any()
    np.testing.assert_allclose(got.log_prob, REFERENCE["log_prob"], rtol=1e-5)
    np.testing.assert_allclose(got.gain, REFERENCE["gain"], rtol=1e-5)
    after = REFERENCE["log_prob"] + REFERENCE["gain"]
    np.testing.assert_allclose(got.log_prob_after, after, rtol=1e-5)
    assert np.median(abs(got.gain / REFERENCE["tutorial_gain"] - 1)) < 0.002


@pytest.mark.parametrize(
    ("shape", "levels", "depth"),
    [((1, 1), 2, 4), ((1, 6), 4, 4), ((6, 1), 3, 4), ((5, 7), 5, 4), ((3, 3), 16, 4),
     ((4, 3), 256, 1), ((4, 4), 3, 2)],
)  # fmt: skip
def test_matches_plain_float64(shape, levels, depth, cts):
    frames = noisy_frames(150, shape, levels)
    model, plain = cts(shape, levels, depth=depth), PlainCTS(levels, depth)
    _, got = model.update_many(model.init(KEY), frames)
    log_prob, gain = np.transpose([plain.update(frame) for frame in frames])
    np.testing.assert_allclose(got.log_prob, log_prob, rtol=1e-4)
    np.testing.assert_allclose(got.gain, gain, rtol=1e-4)


def test_held_weights_give_the_gain_of_the_counts_alone_and_learn_as_before(cts):
    frames = noisy_frames(150, (5, 7), 5)
    model, plain = cts((5, 7), 5, hold_weights_after=70), PlainCTS(5)
    state, got = model.update_many(model.init(KEY), frames[:-1])
    log_prob, gain = np.transpose(
        [plain.update(x, hold_weights=t >= 70) for t, x in enumerate(frames)]
    )
    np.testing.assert_allclose(got.log_prob, log_prob[:-1], rtol=1e-4)
    np.testing.assert_allclose(got.gain, gain[:-1], rtol=1e-4)
    assert model.query(state, frames[-1]).gain == pytest.approx(gain[-1], rel=1e-4)
    with pytest.raises(pc.InputError, match="other options"):
        cts((5, 7), 5).query(state, frames[-1])


# The whole tree has 1 + 3 + 9 + 27 + 81 nodes.
@pytest.mark.parametrize(
    ("max_nodes", "free_depth", "pool"), [(1, 0, 0), (6, 0, 5), (17, 1, 13), (52, 2, 39)]
)
def test_a_pool_is_exact_until_it_runs_out_and_then_cuts_contexts_short(
    max_nodes, free_depth, pool, cts
):
    frames = np.random.default_rng(0).integers(3, size=(60, 4, 5))
    model = cts((4, 5), 3, max_nodes=max_nodes)
    _, got = model.update_many(model.init(KEY), frames)
    plain, whole = PlainCTS(3, free_depth=free_depth, pool=pool), PlainCTS(3)
    expected = np.array([(*plain.update(frame), plain.overflow) for frame in frames])
    np.testing.assert_allclose([got.log_prob, got.gain, got.overflow], expected.T, rtol=1e-4)
    exact = np.isclose(got.gain, [whole.update(frame)[1] for frame in frames], rtol=1e-4)
    first = np.flatnonzero(got.overflow)[0]
    assert exact[:first].all()
    assert not exact[first:].all()


def test_the_default_state_is_within_64_mb():
    assert tree_bytes(jax.eval_shape(pc.density.cts().init, KEY)) <= 64e6


def test_overflow_shows_through_a_bonus_and_a_mixture():
    frames = noisy_frames(30)
    expected = SMALL.update_many(SMALL.init(KEY), frames)[1].overflow
    assert expected[0] == 0 < expected[-10:].max()
    mixed = pc.density.mixture([pc.density.cts((4, 5), 3), SMALL])
    for bonus, shown in [
        (pc.bonus.cts(shape=(4, 5), levels=3, max_nodes=17), frames * 127),
        (pc.bonus.from_density(mixed), frames),
    ]:
        _, _, info = bonus.update(bonus.init(KEY, shown[0]), shown)
        np.testing.assert_allclose(info.overflow, expected)


@pytest.mark.usefixtures("optimised")
def test_one_frame_seen_a_hundred_thousand_times():
    model = pc.density.cts()
    learn = jax.jit(model.update_many, donate_argnums=0)
    state, block = model.init(KEY), jnp.tile(REFERENCE["frames"][:1], (1000, 1, 1))
    counts = []
    for _ in range(100):
        state, recodings = learn(state, block)
        counts.append(pc.pseudo_count(recodings)[-1])
    np.testing.assert_allclose([counts[0], counts[-1]], [509.8, 99_233], rtol=0.002)


@pytest.mark.usefixtures("optimised")
def test_counts_go_on_where_float32_would_stop(cts):
    model = cts((1, 1), 2)
    state, _ = model.update(model.init(KEY), np.zeros((1, 1), int))
    aged = jax.tree.map(lambda leaf: leaf * 2**25 if leaf.dtype == jnp.int32 else leaf, state)
    state, recoding = model.update(aged, np.zeros((1, 1), int))
    assert state.counts.max() == 2**25 + 1
    np.testing.assert_allclose(pc.pseudo_count(recoding), 2**25, rtol=1e-5)


@pytest.mark.parametrize("max_nodes", [None, 8])
def test_probabilities_sum_to_one(max_nodes, cts):
    model = cts((2, 3), 2, max_nodes=max_nodes)
    state, _ = model.update_many(model.init(KEY), noisy_frames(40, (2, 3), 2))
    every_frame = np.array(list(itertools.product(range(2), repeat=6))).reshape(-1, 2, 3)
    recodings = jax.vmap(model.query, (None, 0))(state, every_frame)
    np.testing.assert_allclose(np.exp(recodings.log_prob).sum(), 1, rtol=1e-5)
    assert recodings.overflow.any() == bool(max_nodes)


@pytest.mark.parametrize("count", [1, 8, 19])
def test_update_many_is_one_update_after_another_and_query_agrees(count, small):
    frames, mask = noisy_frames(count), np.arange(count) % 4 != 2
    many_state, many = small.update_many(small.init(KEY), frames, mask)
    state = small.init(KEY)
    for index, frame in enumerate(frames):
        got, asked = jax.tree.map(lambda leaf, i=index: leaf[i], many), small.query(state, frame)
        if mask[index]:
            state, learnt = small.update(state, frame)
            chex.assert_trees_all_close(got, learnt, asked, rtol=1e-5)
        else:
            assert (got.gain, got.log_prob_after) == (0, got.log_prob)
            np.testing.assert_allclose(got.log_prob, asked.log_prob, rtol=1e-5)
    chex.assert_trees_all_close(many_state, state, rtol=1e-5)


def test_no_frames_change_nothing(small):
    state, recodings = small.update_many(small.init(KEY), noisy_frames(0))
    assert recodings.gain.shape == (0,)
    chex.assert_trees_all_equal(state, small.init(KEY))


@pytest.mark.parametrize("batch", [(3,), (2, 2)])
def test_a_vmapped_seed_is_that_seed_alone(batch, small):
    count = np.prod(batch)
    frames = np.stack([noisy_frames(20, seed=seed) for seed in range(count)])
    masks = np.random.default_rng(0).random((count, 20)) < 0.7

    def run(frames, mask):
        state, _ = small.update_many(small.init(KEY), frames[:9], mask[:9])
        return small.update_many(state, frames[9:], mask[9:])

    mapped = jax.vmap(run) if len(batch) == 1 else jax.vmap(jax.vmap(run))
    together = jax.jit(mapped)(frames.reshape(*batch, 20, 4, 5), masks.reshape(*batch, 20))
    for seed, place in enumerate(np.ndindex(batch)):
        got = jax.tree.map(lambda leaf, place=place: leaf[place], together)
        chex.assert_trees_all_close(got, run(frames[seed], masks[seed]), rtol=1e-5)


@pytest.mark.parametrize("seeds", [None, 300])
@pytest.mark.parametrize("method", ["update", "update_many"])
@pytest.mark.parametrize("backend", ["auto", "reference", "parallel"])
@pytest.mark.usefixtures("optimised")
def test_no_table_is_copied(backend, method, seeds):
    model = pc.density.cts(backend=backend)

    def steps(state, frames):
        return jax.lax.scan(getattr(model, method), state, frames)

    batch = () if seeds is None else (seeds,)
    state = jax.eval_shape(model.init, KEY)
    states = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(batch + leaf.shape, leaf.dtype), state)
    frames = np.zeros(batch + (3,) + (2,) * (method == "update_many") + (42, 42), np.uint8)
    compiled = jax.jit(steps if seeds is None else jax.vmap(steps), donate_argnums=0)
    memory = compiled.lower(states, frames).compile().memory_analysis()
    assert memory.temp_size_in_bytes < tree_bytes(states.odds)
    assert memory.alias_size_in_bytes >= tree_bytes(states)


@pytest.mark.parametrize("symbol", [-1, 3, 255, 2**31 - 1])
def test_a_symbol_out_of_range_is_refused_or_teaches_nothing(symbol, small):
    frames = noisy_frames(6).astype(np.int32)
    frames[2, 1, 1] = symbol
    others = np.arange(6) != 2
    with pytest.raises(pc.InputError, match=f"from 0 to 2; found {symbol}"):
        small.update_many(small.init(KEY), frames)

    state, recodings = jax.jit(small.update_many)(small.init(KEY), frames)
    np.testing.assert_array_equal(np.isnan(pc.pseudo_count(recodings)), ~others)
    assert np.isnan(jax.jit(small.query)(state, frames[2]).gain)
    chex.assert_trees_all_close(state, small.update_many(small.init(KEY), frames[others])[0])
    assert small.update_many(small.init(KEY), frames, others)[1].gain[2] == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda state: SMALL.update(state, jnp.zeros((4, 5))), "integers.*not float32"),
        (lambda state: SMALL.query(state, jnp.zeros((5, 4), int)), r"\[4, 5\], not \[5, 4\]"),
        (lambda state: SMALL.update_many(state, jnp.zeros((4, 5), int)), r"\[n, 4, 5\]"),
        (lambda state: SMALL.update_many(state, noisy_frames(2), jnp.ones(3, bool)), "mask"),
        (lambda state: SMALL.update_many(state, noisy_frames(2), jnp.ones(2)), "boolean"),
        (lambda state: pc.density.cts((4, 5), 4).update(state, noisy_frames(1)[0]), "state"),
    ],
)
def test_wrong_shapes_and_dtypes_raise_while_tracing(call, message):
    with pytest.raises(pc.InputError, match=message):
        jax.eval_shape(call, SMALL.init(KEY))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": (42,)}, "height, width"),
        ({"shape": (0, 3)}, "height"),
        ({"levels": 1}, "at least 2"),
        ({"levels": 256}, "Lower the levels"),
        ({"max_nodes": 0}, "max_nodes"),
        ({"levels": 16, "max_nodes": 40_000}, "or None"),
        ({"depth": 5}, "at most 4"),
        ({"backend": "nativ"}, "Did you mean 'native'"),
    ],
)
def test_impossible_models_are_refused(arguments, message):
    with pytest.raises(pc.InputError, match=message):
        pc.density.cts(**arguments)


def test_pixels_add_up_to_the_frame_and_the_changed_one_is_the_surprise(cts):
    model, frame = cts((3, 4), 2), np.zeros((3, 4), int)
    state, _ = model.update_many(model.init(KEY), np.stack([frame] * 20))
    frame[1, 2] = 1
    pixels = pc.density.cts_by_pixel(state, frame)
    chex.assert_trees_all_close(jax.tree.map(np.sum, pixels), model.query(state, frame), rtol=1e-5)
    assert pixels.log_prob[1, 2] == pytest.approx(np.log(0.5 / 21), rel=1e-5)
    assert pixels.log_prob[0, 0] == pytest.approx(np.log(20.5 / 21), rel=1e-5)
