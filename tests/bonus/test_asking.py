import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pseudocount_jax as pc
from pseudocount_jax.bonus import Transition
from pseudocount_jax.bonus.actions import Actions

KEY = jax.random.key(0)
COUNTS = pc.bonus.from_density(pc.density.empirical(3), beta=1.0)
SEEN = jax.random.normal(KEY, (3, 4))
STEPS = Transition(SEEN, jnp.array([0, 1, 1]), SEEN[::-1])


def first(items):
    return jax.tree.map(lambda leaf: leaf[0], items)


@pytest.mark.parametrize(
    "bonus",
    [
        pc.bonus.binned(bounds=(-np.ones(4), np.ones(4))),
        pc.bonus.scheduled(pc.bonus.select(pc.bonus.simhash(table_size=64), jnp.sin), lambda n: 2),
        pc.bonus.weighted_sum([pc.bonus.rnd(), pc.bonus.none()], [2, 3]),
        pc.bonus.first_visit(pc.bonus.episodic(pc.bonus.simhash(table_size=64))),
    ],
)
def test_the_info_is_what_an_update_would_give(bonus):
    @jax.jit
    def both(key):
        state = bonus.init(key, SEEN[0], num_envs=1)
        state = bonus.update_many(state, SEEN[:, None], first=jnp.zeros((3, 1), bool))[0]
        learnt = bonus.update(state, SEEN[:1], first=jnp.zeros(1, bool))[1:]
        return pc.bonus.query_info(bonus, state, SEEN[:1]), learnt

    jax.tree.map(lambda *pair: assert_allclose(*pair, 1e-5), *both(KEY))


def test_every_action_has_its_own_count():
    bonus = pc.bonus.per_action(COUNTS, 2)
    data = Transition(jnp.array([0, 0, 0, 1, 2, 2, 1]), jnp.array([1, 1, 0, 1, 0, 0, 0]), None)
    state = bonus.update(bonus.init(KEY, first(data)), data, jnp.arange(7) < 6)[0]
    reward, info = pc.bonus.query_actions(bonus, state, jnp.arange(3), 2)
    assert_allclose(info.pseudo_count, counts := np.array([[1, 2], [0, 1], [2, 0]]), atol=1e-5)
    assert_allclose(reward, (counts + 0.01) ** -0.5, 1e-5)
    outside = Transition(jnp.zeros(2, int), jnp.array([-1, 2]), None)
    assert np.isnan(jax.jit(bonus.query)(state, outside)).all()


def test_per_action_keeps_the_promises_of_a_bonus():
    steps = jax.tree.map(lambda leaf: jnp.stack([leaf, leaf[::-1]]), STEPS)
    pc.testing.check_bonus(pc.bonus.per_action(pc.bonus.simhash(table_size=64), 2), steps)


def test_a_bonus_of_outcomes_needs_them_for_each_action():
    state = COUNTS.update(COUNTS.init(KEY, 0), jnp.array([0, 0, 0, 1, 1, 2]))[0]
    after = jnp.array([[2, 0], [1, 1]])
    _, info = pc.bonus.query_actions(COUNTS, state, jnp.zeros(2, int), 2, next_observations=after)
    assert_allclose(info.pseudo_count, [[1, 3], [2, 2]], 1e-5)
    icm = pc.bonus.icm(num_actions=2)
    for bonus, own in ((COUNTS, state), (icm, jax.eval_shape(icm.init, KEY, first(STEPS)))):
        seen = SEEN if bonus is icm else jnp.zeros(3, int)
        with pytest.raises(pc.InputError, match="scores where an action leads"):
            jax.eval_shape(lambda own: pc.bonus.query_actions(bonus, own, seen, 2), own)  # noqa: B023


def test_disagreement_needs_no_outcome():
    bonus = pc.bonus.disagreement(num_actions=2, hidden=8)

    @jax.jit
    def both(key):
        state = bonus.init(key, first(STEPS))
        return pc.bonus.query_actions(bonus, state, SEEN, 2)[0], bonus.query(state, STEPS)

    every, taken = both(KEY)
    assert_allclose(every[np.arange(3), STEPS.action], taken, 1e-5)
    assert (every[:, 0] != every[:, 1]).all()


@pytest.mark.parametrize(
    "bonus",
    [pc.bonus.first_visit(), pc.bonus.e3b(num_actions=2), pc.bonus.episodic(pc.bonus.rnd())],
)
def test_an_episodic_bonus_says_that_it_cannot_be_asked_later(bonus):
    bonus = pc.bonus.on_transitions(bonus)
    state = jax.eval_shape(lambda: bonus.init(KEY, first(STEPS), num_envs=8))
    with pytest.raises(pc.InputError, match="is episodic, so it cannot be asked later"):
        jax.eval_shape(bonus.query, state, STEPS)


def test_a_selected_part_keeps_the_other_fields_and_extras_may_be_infinite():
    def step(state, steps, mask, first):
        return state, steps.reward + jnp.exp(steps.extras) + steps.next_observation, None

    bonus = pc.bonus.select(pc.bonus.from_step(lambda *_: (), step), "x")
    seen = {"x": jnp.array([10.0, 20])}
    steps = Transition(
        seen, None, seen, reward=jnp.array([1.0, 2]), extras=jnp.array([0, -jnp.inf])
    )
    assert bonus.update((), steps)[1].tolist() == [12, 22]


def test_a_multi_discrete_action_is_one_hot_and_scored_part_by_part():
    actions, taken = Actions.of(np.array([3, 2]), None), jnp.array([[2, 0]])
    assert actions.as_inputs(taken).tolist() == [[0, 0, 1, 1, 0]]
    assert_allclose(actions.loss(jnp.log(jnp.array([[1.0, 1, 2, 1, 4]])), taken), np.log(10), 1e-6)
    bonus = pc.bonus.icm(num_actions=(3, 2), hidden=8)
    steps = STEPS._replace(action=jnp.array([[2, 1], [0, 2], [0, 0]]))
    reward = jax.jit(lambda steps: bonus.update(bonus.init(KEY, first(steps)), steps)[1])(steps)
    assert np.isnan(reward).tolist() == [False, True, False]
