import inspect

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.bonus import Transition, TransitionBonus, on_transitions
from pseudocount_jax.bonus.diagnostics import scalars_of

KEY, DRAW = jax.random.key(0), np.random.default_rng(0)
STEPS = Transition(
    DRAW.random((5, 3, 2), np.float32),
    DRAW.integers(3, size=(5, 3)),
    DRAW.random((5, 3, 2), np.float32),
)
MASK, FIRST = DRAW.random((5, 3)) < 0.7, DRAW.random((5, 3)) < 0.3


def travelled(fault=None):
    """Pays the action times the distance that this episode has covered."""

    def step(so_far, steps, mask, first):
        distance = abs(steps.next_observation - steps.observation).sum(axis=1)
        learnt = mask.any() if fault == "company" else mask
        so_far = jnp.where(first, 0, so_far) + jnp.where(learnt, distance, 0)
        return so_far, steps.action * so_far, {"longest": so_far.max(), "mask": mask}

    return pc.bonus.from_step(lambda key, example, num_envs: jnp.zeros(num_envs), step)


def expected(mask=MASK):
    so_far, paid = np.zeros(3), np.zeros((5, 3))
    for t, n in np.ndindex(5, 3):
        so_far[n] *= not FIRST[t, n]
        if mask[t, n]:
            so_far[n] += sum(map(abs, STEPS.next_observation[t, n] - STEPS.observation[t, n]))
            paid[t, n] = STEPS.action[t, n] * so_far[n]
    return paid


def paid(bonus, steps=STEPS):
    state = bonus.init(KEY, jax.tree.map(lambda leaf: leaf[0, 0], steps), num_envs=3)
    return bonus.update_many(state, steps, MASK, first=FIRST)


def test_a_step_becomes_a_whole_bonus():
    state, reward, info = paid(travelled())
    np.testing.assert_allclose(reward, expected(), rtol=1e-6)
    assert info["longest"].shape == (5,)
    still = Transition(np.zeros((3, 2)), np.full(3, 2), np.zeros((3, 2)))
    np.testing.assert_allclose(travelled().query(state, still), 2 * state)


def test_a_transition_that_is_not_finite_is_masked():
    t, n = np.argwhere(MASK & (STEPS.action > 0))[0]
    spoilt, mask = STEPS.observation.copy(), MASK.copy()
    spoilt[t, n, 1], mask[t, n] = np.inf, False
    _, reward, info = paid(travelled(), STEPS._replace(observation=spoilt))
    np.testing.assert_array_equal(info["mask"], mask)
    np.testing.assert_allclose(reward, expected(mask), rtol=1e-6)


def test_a_bonus_of_observations_is_given_where_each_action_led():
    bonus = pc.bonus.episodic(pc.bonus.simhash(bits=2, table_size=8))
    chex.assert_trees_all_equal(paid(on_transitions(bonus)), paid(bonus, STEPS.next_observation))
    own = travelled()
    assert on_transitions(own) is own
    assert type(own._replace(query=None)) is TransitionBonus
    assert pc.bonus.Bonus._fields == TransitionBonus._fields


COMBINED = {
    "select": lambda bonus: pc.bonus.select(bonus, lambda seen: 2 * seen),
    "sum": lambda bonus: pc.bonus.weighted_sum([pc.bonus.none(), bonus], [1, 2]),
    "scheduled": lambda bonus: pc.bonus.scheduled(bonus, lambda count: 2),
    "episodic": pc.bonus.episodic,
    "normalised": pc.bonus.normalised,
}


@pytest.mark.parametrize("name", COMBINED)
def test_a_combinator_keeps_the_kind_that_it_is_given(name):
    assert type(COMBINED[name](pc.bonus.none())) is pc.bonus.Bonus
    bonus = COMBINED[name](travelled())
    assert type(bonus) is TransitionBonus
    if name != "normalised":
        factor = 1 if name == "episodic" else 2
        np.testing.assert_allclose(paid(bonus)[1], factor * expected(), rtol=1e-6)


def test_the_contract_takes_either_kind_and_sees_what_leaks_through_a_mask():
    inner = pc.bonus.normalised(pc.bonus.episodic(travelled()))
    pc.testing.check_bonus(pc.bonus.weighted_sum([inner, pc.bonus.simhash(table_size=8)]), STEPS)
    pc.testing.check_bonus(pc.bonus.none(), STEPS)
    with pytest.raises(AssertionError, match="masked transition holds must not matter"):
        pc.testing.check_bonus(travelled("company"), STEPS)


def test_the_wrong_kind_of_item_is_refused():
    with pytest.raises(pc.InputError, match=r"pc\.bonus\.on_transitions"):
        paid(pc.bonus.simhash())
    for bonus in (travelled(), on_transitions(pc.bonus.simhash())):
        with pytest.raises(pc.InputError, match=r"Give it pc\.bonus\.Transition"):
            paid(bonus, STEPS.observation)
    with pytest.raises(pc.InputError, match="Every part"):
        paid(travelled(), STEPS._replace(action=STEPS.action[:, :2]))


@pytest.mark.parametrize("make", [pc.bonus.none, pc.bonus.simhash, travelled])
def test_the_updates_have_the_documented_signature(make):
    for update in (make().update, make().update_many):
        assert list(inspect.signature(update).parameters) == [
            "state", "observations", "mask", "first"
        ]  # fmt: skip


def test_what_is_logged_of_an_info():
    ours = pc.bonus.RNDInfo(error=jnp.ones((2, 3)))
    info = {"=Loss, 1": jnp.array([1, 2]), "rate": 0.5, "wide": jnp.ones((2, 3, 4)), "rnd": ours}
    logged = scalars_of(pc.bonus.SumInfo(rewards=(jnp.eye(2, 3),), infos=(info,)), (2, 3))
    assert {name: values.tolist() for name, values in logged.items()} == {
        "rewards_0": np.eye(2, 3).tolist(),
        "_loss_1": [[1, 1, 1], [2, 2, 2]],
        "rate": [[0.5] * 3] * 2,
    }
    terms = pc.bonus.SumInfo(rewards=(), infos=({"loss": 1, "coverage": 2}, {"loss": 3}))
    assert list(scalars_of(terms, (2, 3))) == ["coverage", "infos_0_loss", "infos_1_loss"]
    with pytest.raises(pc.InputError, match="Rename one"):
        scalars_of({"Loss": 1.0, "loss": 2.0}, (2, 3))
