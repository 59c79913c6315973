"""The C++ kernel. CI runs these under AddressSanitizer and UBSan too."""

import dataclasses

import chex
import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.density.context_trees import native, reference
from pseudocount_jax.density.context_trees.tables import Tree
from tests.density.cts_cases import HAS_KERNEL, noisy_frames

pytestmark = pytest.mark.skipif(not HAS_KERNEL, reason="needs the kernel")
KEY = jax.random.key(0)
EXTREMES = [-(2**31), -(2**15), -1, 0, 1, 4, 16, 17, 18, 2**15 - 1, 2**31 - 1]


def case(shape, levels=3, count=50, **options):
    state = pc.density.cts(shape, levels, **options).init(KEY)
    return state, noisy_frames(count, shape, levels).astype(np.int32), np.arange(count) % 5 != 1


@pytest.mark.parametrize(
    ("shape", "depth", "max_nodes"),
    [((1, 1), 4, None), ((3, 43), 3, 17), ((64, 1), 2, None), ((2, 130), 1, 2), ((50, 47), 4, 40)],
)
def test_every_instruction_set_agrees_with_the_reference(shape, depth, max_nodes):
    arguments = case(shape, depth=depth, max_nodes=max_nodes)
    expected = reference.learn_frames(*arguments)
    for width in (4, 8, 16):
        got = native.learn_frames(*arguments, vector_width=width)
        chex.assert_trees_all_close(got, expected, rtol=1e-4)


def test_neither_threads_nor_other_seeds_change_a_bit():
    arguments = case((50, 47), count=200, max_nodes=40)
    alone = native.learn_frames(*arguments, threads=1)
    for _ in range(3):
        chex.assert_trees_all_equal(native.learn_frames(*arguments), alone)
    masks = np.stack([~arguments[2], arguments[2], ~arguments[2]])
    together = jax.vmap(native.learn_frames, (None, None, 0))(*arguments[:2], masks)
    chex.assert_trees_all_equal(jax.tree.map(lambda leaf: leaf[1], together), alone)


def test_a_frame_in_which_every_pixel_is_a_great_surprise_does_not_overflow():
    state, frames, _ = case((20, 20), 2, max_nodes=1)
    state, _ = native.learn_frames(state, 0 * frames[:1], np.ones(1, bool))
    state = dataclasses.replace(state, counts=state.counts * 2**30, num_learnt=np.int32(2**30))
    got = native.query_frame(state, 0 * frames[0] + 1)
    assert got.log_prob == pytest.approx(400 * np.log(0.5 / 2**30), rel=1e-5)
    assert got.gain == pytest.approx(400 * np.log(3), rel=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_state_and_wild_symbols_touch_no_other_seed(seed):
    random = np.random.default_rng(seed)
    state, frames, mask = case((5, 27), max_nodes=[17, None][seed % 4 == 3])

    def damaged(table):
        junk = random.choice(EXTREMES, table.shape).astype(table.dtype)
        if table.dtype == np.float32:
            junk = random.choice([np.nan, np.inf, -1, 0, 1e38], table.shape).astype(table.dtype)
        return np.where(random.random(table.shape) < 0.5, junk, table)

    wild = frames.copy()
    wild[::2] = damaged(frames[::2])
    seeds = [jax.tree.map(damaged, state), state, jax.tree.map(damaged, state)]
    states = jax.tree.map(lambda *tables: np.stack(tables), *seeds)
    together = jax.vmap(native.learn_frames, (0, 0, None))(
        states, np.stack([wild, frames, wild]), mask
    )
    alone = native.learn_frames(state, frames, mask)
    chex.assert_trees_all_equal(jax.tree.map(lambda leaf: leaf[1], together), alone)
    assert np.isnan(together[1].log_prob[0, ::2]).all()
    assert np.isnan(native.query_frame(seeds[0], wild[0]).gain)
    jax.block_until_ready(native.query_frame(seeds[0], frames[0]))


def test_a_query_writes_nothing():
    state, frames, _ = case((5, 27), max_nodes=17)
    before = jax.tree.map(np.array, state)
    jax.block_until_ready(jax.vmap(native.query_frame, (None, 0))(state, frames))
    chex.assert_trees_all_equal(state, before)


@pytest.mark.parametrize(
    "changes",
    [
        *(
            {name: lambda table: table[:-1]}
            for name in ("counts", "totals", "odds", "root_odds", "links", "rows_used")
        ),
        {"num_learnt": lambda count: count.repeat(2)},
        {"shape": lambda _: (5, 5)},
        {"shape": lambda _: (-4, -5)},
        {"shape": lambda _: (2**62, 2**62)},
        *(
            {"tree": lambda _, t=tree: Tree(*t)}
            for tree in [(3, 5, 17), (3, 0, 17), (2**40, 4, 17)]
        ),
    ],
)
def test_tables_that_do_not_fit_are_refused(changes):
    state, frames, mask = case((4, 5), max_nodes=17)
    state = dataclasses.replace(state, **{k: f(getattr(state, k)) for k, f in changes.items()})
    for call in (
        lambda: native.learn_frames(state, frames, mask),
        lambda: native.query_frame(state, frames[0]),
    ):
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="do not fit"):
            jax.block_until_ready(call())
