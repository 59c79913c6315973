import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from tests.wrappers.spy import spy

gymnax = pytest.importorskip("gymnax")
LogWrapper = pytest.importorskip("gymnax.wrappers").LogWrapper
KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("broadcasting")


def play(envs, key, steps, params=None):
    def step(state, key):
        actions = jax.random.randint(key, (envs.num_envs,), 0, 2)
        _, state, *results = envs.step(key, state, actions, params)
        return state, results

    return jax.lax.scan(step, envs.reset(key, params)[1], jax.random.split(key, steps))


def test_64_environments_share_a_model_in_each_of_16_seeds():
    env, params = gymnax.make("DeepSea-bsuite", size=4)
    cell = lambda seen: jnp.where(seen.any(), seen.argmax(), 16)  # noqa: E731
    bonus = pc.bonus.from_density(pc.density.dirichlet(np.ones(17)), cell)
    envs = pc.wrappers.gymnax(env, bonus, 64)
    _, (*_, info) = jax.jit(jax.vmap(lambda key: play(envs, key, 9, params)))(
        jax.random.split(KEY, 16)
    )
    cells = np.asarray(jax.vmap(cell)(info["final_observation"].reshape(-1, 4, 4))).reshape(16, -1)
    visits = np.tril(cells[:, :, None] == cells[:, None]).sum(axis=2)
    np.testing.assert_allclose(info["bonus_info"].pseudo_count.reshape(16, -1), visits, rtol=1e-4)
    assert (cells == 16).sum() == 16 * 64 * 2, "each episode's final observation, which is blank"
    assert len(np.unique(cells, axis=0)) == 16


def test_the_bonus_is_added_to_rewards_and_kept_out_of_logged_returns():
    env, params = gymnax.make("CartPole-v1")
    envs = pc.wrappers.gymnax(LogWrapper(env), spy(), 3)
    state, (reward, terminated, truncated, info) = play(envs, KEY, 60, params)
    ended = np.asarray(terminated | truncated)
    first = np.concatenate([np.ones((1, 3), bool), ended[:-1]])
    expected = info["final_observation"].sum(axis=2) + 1000 * first
    np.testing.assert_allclose(info["bonus"], expected, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(reward, info["extrinsic_reward"] + expected, rtol=1e-5, atol=1e-6)
    assert ended.any()
    assert (info["returned_episode_returns"] == info["returned_episode_lengths"]).all()
    assert state.bonus_state == 180


def test_it_steps_as_a_vmap_of_the_environment_does_and_traces_once():
    env, params = gymnax.make("Pendulum-v1")
    envs, keys = pc.wrappers.gymnax(env, pc.bonus.none(), 3), jax.random.split(KEY, 3)
    chex.clear_trace_counter()
    step = jax.jit(chex.assert_max_traces(lambda *args: envs.step(*args), n=1))
    ours, theirs = envs.reset(keys, params), jax.vmap(env.reset)(keys)
    for _ in range(2):
        ours = step(keys, ours[1], jnp.ones((3, 1)))
        theirs = jax.vmap(env.step)(keys, theirs[1], jnp.ones((3, 1)))
    chex.assert_trees_all_close((ours[0], ours[2]), (theirs[0], theirs[2]), rtol=1e-5)
    assert envs.action_space(params).shape == (1,)


def test_a_vmap_over_environments_and_what_is_no_environment_are_refused():
    envs = pc.wrappers.gymnax(gymnax.make("CartPole-v1")[0], spy(), 3)
    with pytest.raises(pc.InputError, match="over seeds only"):
        envs.step(KEY, envs.reset(jax.random.PRNGKey(0))[1], 1)
    with pytest.raises(pc.InputError, match=r"gymnax\.make"):
        pc.wrappers.gymnax("CartPole-v1", spy(), 3)


def test_an_episode_that_is_cut_short_is_followed_by_a_first_too():
    env, params = gymnax.make("MountainCar-v0")
    envs = pc.wrappers.gymnax(env, spy(), 1)
    _, (_, terminated, _, info) = play(envs, KEY, 5, params.replace(max_steps_in_episode=2))
    assert not terminated.any()
    assert (info["bonus"][:, 0] > 500).tolist() == [True, False, True, False, True]
