"""No count wraps around, and no index is cut short."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.tally import Tally
from pseudocount_jax.agents import replay
from tests.density.cts_cases import BACKENDS

KEY = jax.random.key(0)
MOST = 2**31 - 1
MODELS = {
    "empirical": (pc.density.empirical(3), np.int64(1)),
    "dirichlet": (pc.density.dirichlet([1, 1, 1]), np.int64(1)),
    "step_size": (pc.density.step_size(3, lambda n: 1 / n), np.int64(1)),
    "factored": (pc.density.factored([2, 2], [[], [0]], prior=0.5), np.array([1, 1])),
} | {
    f"cts, {name}": (pc.density.cts((1, 2), 2, depth=2, backend=name), np.array([[1, 1]]))
    for name in BACKENDS
}


def nearly_full(state):
    """After one visit: each count of that visit is raised to one short of the most."""

    def raised(leaf):
        if not jnp.issubdtype(leaf.dtype, jnp.integer):
            return leaf
        return jnp.where(leaf == 1, np.array(jnp.iinfo(leaf.dtype).max - 1, leaf.dtype), leaf)

    return jax.tree.map(raised, state)


@pytest.mark.parametrize(("model", "x"), MODELS.values(), ids=MODELS)
def test_a_state_seen_two_billion_times_stays_familiar(model, x):
    state = nearly_full(model.update(model.init(KEY), x)[0])
    state, recodings = model.update_many(state, np.stack([x] * 4))
    counts = np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(state) if leaf.dtype == "i4"])
    assert set(counts.tolist()) <= {0, MOST}
    assert (pc.pseudo_count(recodings) > 1e8).all()


def test_a_full_table_still_counts_its_other_states():
    model = pc.density.dirichlet([1, 1, 1])
    state = nearly_full(model.update(model.init(KEY), 1)[0])
    state, _ = model.update_many(state, np.array([2] * 4))
    assert pc.pseudo_count(model.query(state, 2)) == pytest.approx(5, rel=1e-3)


def test_simhash_stops_at_its_most():
    bonus, seen = pc.bonus.simhash(table_size=64), np.full((4, 3), 0.5)
    state = nearly_full(bonus.update(bonus.init(KEY, seen[0]), seen[:1])[0])
    for _ in range(2):
        state, _, info = bonus.update(state, seen)
        assert info.pseudo_count.tolist() == [2.0**32] * 4


def test_a_full_arm_keeps_its_mean_and_arms_may_together_pass_the_most():
    tally = Tally(
        pulls=jnp.array([MOST, MOST, 10]), total=jnp.array([2.0**30, 2.0**29, 4]), lost=jnp.zeros(3)
    )
    after = tally.add(0, 1e6)
    assert (after.pulls[0], after.total[0]) == (MOST, 2.0**30)
    assert pc.bandits.ucb1(3).select(tally, KEY) == 2
    assert pc.bandits.ocucb(3, 2**40).select(tally, KEY) == 2


def test_mdp_agents_stop_counting_a_full_pair():
    step = pc.mdp.History(state=0, action=0, reward=1.0, next_state=1)
    agent, prior = pc.mdp.mbie_eb(2, 2), pc.mdp.dirichlet_prior(2, 2)
    for state, update in ((agent.init(KEY), agent.update), (prior, type(prior).observe)):
        state = dataclasses.replace(state, arrivals=state.arrivals.at[0, 0, 0].set(MOST - 1))
        assert update(update(state, step), step).arrivals[0, 0].tolist() == [MOST - 1, 1]


def test_an_endless_episode_stays_open_in_the_replay():
    memory = replay.empty_replay(4, 1, (1,))
    step = jax.tree.map(lambda table: table[:1], memory.steps)
    memory = dataclasses.replace(memory, open_rows=jnp.array([MOST]))
    step = dataclasses.replace(step, valid=jnp.array([[True]]))
    assert replay.add(memory, step, jnp.zeros((1, 1)), 0.5).open_rows == MOST


@pytest.mark.parametrize("shift", [np.int64(2**32), np.int64(-(2**32)), np.uint64(2**63)])
@pytest.mark.parametrize(("model", "x"), MODELS.values(), ids=MODELS)
def test_a_traced_64_bit_index_is_not_taken_for_its_lower_half(model, x, shift):
    with jax.enable_x64():
        start = model.init(KEY)
        state, recoding = jax.jit(model.update)(start, x.astype(shift.dtype) + shift)
        assert np.isnan(recoding.log_prob)
        jax.tree.map(np.testing.assert_array_equal, state, start)
