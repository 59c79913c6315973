"""The back ends are one model, and the right one is chosen."""

import dataclasses

import chex
import jax
import jax.export
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.density.context_trees import backends, native
from tests.density.cts_cases import BACKENDS, HAS_KERNEL, noisy_frames
from tests.oracles import PlainCTS
from tests.processes import run_python

KEY = jax.random.key(0)


def assert_same_state(state, other):
    for name, table in vars(state).items():
        if isinstance(table, jax.Array):
            tolerance = 1e-4 if table.dtype == np.float32 else 0
            np.testing.assert_allclose(table, getattr(other, name), tolerance, err_msg=name)


@pytest.mark.parametrize("seed", range(5))
def test_any_model_frames_and_mask_give_the_same_recodings_and_state(seed):
    random = np.random.default_rng(seed)
    # Wider and narrower than the kernel's block, and longer and shorter than a parallel chunk.
    shape = [(2, 70), (23, 3), (9, 15), (1, 65), (8, 8)][seed]
    count = [1, 129, 40, 257, 128][seed]
    options = {"depth": 4 - seed % 4, "max_nodes": [None, 30, 9, 3, 60][seed]}
    levels = int(random.integers(3, 6))
    films = noisy_frames(3 * count, shape, levels, seed).astype(np.int32)
    films[random.random(len(films)) < 0.05, -1, -1] = levels
    masks = random.random(len(films)) < 0.8
    calls = list(zip(np.split(films, 3), np.split(masks, 3), strict=True))
    models = [pc.density.cts(shape, levels, backend=name, **options) for name in BACKENDS]
    learners = [jax.jit(model.update_many) for model in models]

    state = models[0].init(KEY)
    for turn, call in enumerate(calls):
        states, recodings = zip(*(learn(state, *call) for learn in learners), strict=True)
        for other, recoding in zip(states[1:], recodings[1:], strict=True):
            assert_same_state(other, states[0])
            jax.tree.map(
                lambda *pair: np.testing.assert_allclose(*pair, 1e-4), recoding, recodings[0]
            )
        state = states[-1 - turn % len(states)]  # each takes up what another left


@pytest.mark.parametrize("backend", BACKENDS)
def test_masked_frames_among_those_that_fill_the_pool_match_float64(backend):
    frames = np.random.default_rng(1).integers(3, size=(40, 2, 3))
    frames[1::4] = frames[::4]  # a masked frame's new nodes are claimed by the next
    mask = np.arange(40) % 4 != 0
    model, plain = pc.density.cts((2, 3), 3, max_nodes=17, backend=backend), PlainCTS(3, 4, 1, 13)
    _, got = model.update_many(model.init(KEY), frames, mask)
    log_prob, gain = np.transpose(
        [(plain.update if kept else plain.query)(x) for x, kept in zip(frames, mask, strict=True)]
    )
    np.testing.assert_allclose([got.log_prob, got.gain], [log_prob, gain * mask], rtol=1e-4)
    assert got.overflow[-1] > 0


@pytest.mark.parametrize("backend", ["auto", "reference"])
def test_queries_nest_in_any_order_and_copy_no_state(backend):
    model = pc.density.cts((4, 5), 3, max_nodes=17, backend=backend)
    films = noisy_frames(24).reshape(2, 12, 4, 5)
    states = jax.vmap(lambda film: model.update_many(model.init(KEY), film)[0])(films)
    frames = noisy_frames(3, seed=1)
    expected = [
        [model.query(jax.tree.map(lambda x, s=seed: x[s], states), x).gain for x in frames]
        for seed in range(2)
    ]
    by_seed = jax.vmap(jax.vmap(model.query, (None, 0)), (0, None))(states, frames)
    by_frame = jax.vmap(jax.vmap(model.query, (0, None)), (None, 0))(states, frames)
    np.testing.assert_allclose([by_seed.gain, by_frame.gain.T], [expected] * 2, rtol=1e-5)

    large = pc.density.cts(backend=backend)
    state = jax.eval_shape(large.init, KEY)
    asked = jax.jit(jax.vmap(large.query, (None, 0))).lower(state, np.zeros((2, 42, 42), np.int32))
    assert asked.compile().memory_analysis().temp_size_in_bytes < 4 * state.odds.size


def test_seeds_may_be_sharded_over_devices():
    run_python(
        """
import jax, numpy as np, pseudocount_jax as pc
from tests.density.cts_cases import BACKENDS, noisy_frames
mesh, seeds = jax.sharding.Mesh(jax.devices(), "seeds"), jax.P("seeds")
films = noisy_frames(40).reshape(4, 10, 4, 5)
for name in BACKENDS:
    model = pc.density.cts((4, 5), 3, max_nodes=17, backend=name)
    learn = jax.vmap(model.update_many)
    states = jax.vmap(model.init)(jax.random.split(jax.random.key(0), 4))
    expected = learn(states, films)[1].gain
    placed = jax.device_put((states, films), jax.NamedSharding(mesh, seeds))
    by_hand = jax.shard_map(learn, mesh=mesh, in_specs=seeds, out_specs=seeds, check_vma=False)
    checked = jax.shard_map(learn, mesh=mesh, in_specs=seeds, out_specs=seeds)
    for sharded in (learn, by_hand, *[checked] * (name == "native")):
        np.testing.assert_allclose(jax.jit(sharded)(*placed)[1].gain, expected, rtol=1e-5)
""",
        JAX_NUM_CPU_DEVICES="2",
        JAX_PLATFORMS="cpu",
    )


def lowered(model, platform):
    traced = jax.jit(model.update_many).trace(model.init(KEY), noisy_frames(3))
    return traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.skipif(not HAS_KERNEL, reason="needs the kernel")
def test_the_default_follows_the_platform_that_a_call_is_compiled_for():
    model = pc.density.cts((4, 5), 3)
    assert "cts_learn" in lowered(model, "cpu")
    assert "cts_learn" not in lowered(model, "cuda")
    assert "take_along_axis" in lowered(model, "cuda")
    with pytest.raises(pc.InputError, match="only on a CPU"):
        lowered(pc.density.cts((4, 5), 3, backend="native"), "cuda")


def test_the_default_can_be_exported_differentiated_and_run_without_jit():
    model, frames = pc.density.cts((4, 5), 3), noisy_frames(3)
    state = model.init(KEY)

    def gains(root_odds):
        return model.update_many(dataclasses.replace(state, root_odds=root_odds), frames)[1].gain

    expected = gains(state.root_odds)
    exported = jax.export.export(jax.jit(gains))(state.root_odds)
    np.testing.assert_allclose(exported.call(state.root_odds), expected, rtol=1e-4)
    assert not jax.jacrev(gains)(state.root_odds).any()
    with jax.disable_jit():
        np.testing.assert_allclose(gains(state.root_odds), expected, rtol=1e-6)


def test_without_the_kernel_it_says_once_how_to_get_it(monkeypatch, caplog):
    monkeypatch.setattr(native, "_LIBRARY", "_never_built")
    monkeypatch.setattr(native, "why_unavailable", native.why_unavailable.__wrapped__)
    backends.advise_native.cache_clear()
    with pytest.raises(pc.InputError, match=r"not built .* Install a C\+\+ compiler"):
        pc.bonus.cts(backend="native")
    model, plain = (pc.density.cts((4, 5), 3, backend=name) for name in ("auto", "reference"))
    lowered(model, "cuda")
    assert not caplog.messages
    for count in (2, 3):
        chex.assert_trees_all_equal(
            *(each.update_many(model.init(KEY), noisy_frames(count)) for each in (model, plain))
        )
    (advice,) = caplog.messages
    assert "Install a C++ compiler" in advice


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_full_node_stops_in_the_middle_of_a_call(backend):
    model = pc.density.cts((1, 1), 2, depth=1, backend=backend)
    state, _ = model.update(model.init(KEY), np.zeros((1, 1), int))
    state = dataclasses.replace(state, totals=state.totals * (2**31 - 3))
    state, _ = model.update_many(state, np.array([1, 0, 1, 1]).reshape(4, 1, 1))
    assert state.counts.tolist() == [2, 3, 2, 1, 0, 0]
    assert state.totals.tolist() == [0, 2**31 - 1, 0]
