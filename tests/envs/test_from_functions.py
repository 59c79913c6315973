import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.envs.cells import MINIGRID_CELLS

KEY = jax.random.key(0)


def reset(key):
    return 0, jnp.zeros(1)


def step(key, place, action):
    place += action
    return place, place[None], 10 * place, place == 2


def play(env, actions, key=KEY):
    return jax.lax.scan(env.step, env.reset(key)[0], jnp.asarray(actions))[1]


def test_episodes_end_on_their_last_observation_and_then_take_a_reset_step():
    env = pc.envs.from_functions(reset, step, 3, num_actions=2, max_episode_steps=3)
    got = play(env, np.array([[1, 1, 1, 1, 5], [1, 0, 0, 1, 1], [0, 1, 1, 1, 0]]).T)
    assert got.observation[..., 0].T.tolist() == [[1, 2, 0, 1, 1], [1, 1, 1, 0, 1], [0, 1, 2, 0, 0]]
    np.testing.assert_array_equal(got.reward[:, 0], [10, 20, 0, 10, np.nan])
    assert np.argwhere(got.terminated.T).tolist() == [[0, 1], [2, 2]]
    assert np.argwhere(got.truncated.T).tolist() == [[1, 2]]
    assert np.argwhere(got.first.T).tolist() == [[0, 2], [1, 3], [2, 3]]


def test_a_seed_is_the_same_beside_others_and_every_episode_has_a_new_start():
    def start(key):
        return (), jax.random.uniform(key, (1,))

    def move(key, state, action):
        return state, action, 0, False, jax.random.bernoulli(key)

    env = pc.envs.from_functions(start, move, 2, action_size=1, max_episode_steps=9)
    actions, keys = np.full((20, 2, 1), -3.0), jax.random.split(KEY, 3)
    got = jax.vmap(lambda key: play(env, actions, key))(keys)
    chex.assert_trees_all_equal(
        jax.tree.map(lambda leaf: leaf[1], got), play(env, actions, keys[1])
    )
    assert set(got.observation[~got.first].ravel().tolist()) == {-1}
    assert len(np.unique(got.observation[got.first])) == got.first.sum() > 30


@pytest.mark.parametrize(
    ("result", "options", "message"),
    [
        ((0, jnp.zeros(1), 0), {}, "must return"),
        ((0.5, jnp.zeros(1), 0, False), {}, "keep its shapes and dtypes"),
        ((0, jnp.zeros(2), 0, False), {}, "observation of step"),
        ((0, jnp.zeros(1), jnp.zeros(1), False), {}, "reward of step"),
        ((), {"action_size": 1}, "or else action_size"),
    ],
)
def test_faults_are_named(result, options, message):
    options = {"num_actions": 2, "max_episode_steps": 3} | options
    with pytest.raises(pc.InputError, match=message):
        play(pc.envs.from_functions(reset, lambda *_: result, 1, **options), [[0]])


def test_each_category_has_a_plane_and_a_grey_of_its_own():
    view = np.array([[[kind, kind % 6, kind % 3] for kind in range(11)]], np.uint8)
    seen = MINIGRID_CELLS.one_hot(jnp.asarray(view))
    assert np.flatnonzero(seen[0, 8]).tolist() == [8, 11 + 2, 17 + 2]
    levels = pc.bonus.preprocess.quantise(MINIGRID_CELLS.picture(seen), MINIGRID_CELLS.levels)
    assert levels.tolist() == [view[0].T.ravel().tolist()]
