import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.bonus.preprocess import quantise
from pseudocount_jax.envs.gymnax_names import has_continuous_actions
from pseudocount_jax.envs.names import find_env, suite_of

gymnax = pytest.importorskip("gymnax")
KEY = jax.random.key(0)
CONTINUOUS = {"Pendulum", "MountainCarContinuous", "PointRobot", "Reacher", "Swimmer"}
pytestmark = pytest.mark.usefixtures("broadcasting")


def play(env, actions):
    return jax.lax.scan(env.step, env.reset(KEY)[0], jnp.asarray(actions))[1]


def test_deep_sea_ends_with_its_final_observation_and_then_takes_a_reset_step():
    right = np.diag(gymnax.make("DeepSea-bsuite", size=3)[0].action_mapping)
    env = pc.envs.gymnax("deep sea", 1, pc.envs.GymnaxConfig(deep_sea_size=3))
    got = jax.tree.map(np.squeeze, play(env, np.array([*right, 0, *right])[:, None]))
    lit = [np.flatnonzero(seen).tolist() for seen in got.observation]
    assert lit == [[4], [8], [], [0], [4], [8], []]
    episode = np.array([0, 0, 1]) - 0.01 / 3
    np.testing.assert_allclose(got.reward, [*episode, 0, *episode], rtol=1e-5)
    assert got.terminated.nonzero()[0].tolist() == [2, 6]
    assert got.first.nonzero()[0].tolist() == [3]
    assert not got.truncated.any()


def test_mountain_car_is_scaled_and_truncated_and_a_bad_action_is_nan():
    env = pc.envs.gymnax("MountainCar-v0", 2, pc.envs.GymnaxConfig(max_episode_steps=2))
    state, first = env.reset(KEY)
    raw = np.stack([(state.inner.position + 0.3) / 0.9, state.inner.velocity / 0.07], axis=1)
    np.testing.assert_allclose(first.observation, raw, atol=1e-6)
    got = play(env, [[2, 2], [2, 2], [2, 2], [2, 3]])
    assert got.truncated[:, 0].tolist() == [False, True, False, False]
    np.testing.assert_array_equal(got.reward, [[-1, -1], [-1, -1], [0, 0], [-1, np.nan]])


@pytest.mark.parametrize("name", sorted(set(gymnax.registered_envs) - {"MNISTBandit-bsuite"}))
def test_every_environment_steps(name):
    assert (suite_of(name), find_env(name.lower())) == ("gymnax", name)
    env = pc.envs.gymnax(name, 2)
    assert (
        bool(env.action_size) == (name.split("-")[0] in CONTINUOUS) == has_continuous_actions(name)
    )
    got = jax.eval_shape(lambda: play(env, env.zero_actions(1, 2))).observation
    assert (got.shape, got.dtype) == ((1, 2, *env.observation_shape), np.float32)
    picture = jax.eval_shape(lambda seen: env.picture(seen[0, 0]), got)
    assert (picture.ndim, picture.dtype) == (2, np.uint8)


def test_a_continuous_action_spans_its_bounds_and_an_episode_is_gymnaxs_own():
    env = pc.envs.gymnax("Pendulum", 1, pc.envs.GymnaxConfig(max_episode_steps=4))
    theirs, params = gymnax.make("Pendulum-v1")
    state, rewards = jax.tree.map(lambda leaf: leaf[0], env.reset(KEY)[0].inner), []
    for torque in (-2, 1, 2, 2):
        _, state, reward, *_ = theirs.step(KEY, state, jnp.float32([torque]), params)
        rewards.append(reward)
    got = play(env, np.float32([-1, 0.5, 1, 7, 0, np.nan])[:, None, None])
    np.testing.assert_allclose(got.reward[:, 0], [*rewards, 0, np.nan], rtol=1e-5)
    assert got.truncated[:, 0].tolist().index(True) == 3


@pytest.mark.parametrize("name", ["Breakout-MinAtar", "Seaquest-MinAtar"])
def test_each_plane_has_a_level_of_its_own_in_the_picture(name):
    env = pc.envs.gymnax(name, 1)
    planes = env.observation_shape[2]
    picture = env.picture(jnp.eye(planes + 1)[None, :, 1:])
    assert quantise(picture, env.picture_levels).tolist() == [list(range(planes + 1))]


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" mountain_car ", "MountainCar-v0"),
        ("MinAtar/Breakout", "Breakout-MinAtar"),
        ("DEEPSEA", "DeepSea-bsuite"),
    ],
)
def test_names_as_typed(typed, name):
    assert find_env(typed) == name


def test_refusals_name_the_fix(monkeypatch):
    assert suite_of("Breakout") == "atari"
    with pytest.raises(pc.InputError, match="Did you mean 'Breakout-MinAtar'"):
        find_env("Brekout-MinAtar")
    with pytest.raises(pc.InputError, match="`deep_sea_size`"):
        pc.envs.gymnax("CartPole", 1, pc.envs.GymnaxConfig(deep_sea_size=3))
    monkeypatch.setitem(sys.modules, "gymnax", None)
    with pytest.raises(pc.InputError, match="pip install 'gymnax"):
        pc.runs.train(env="MountainCar-v0")


@pytest.mark.parametrize("name", ["Acrobot", "CartPole", "MountainCar", "Pendulum", "FourRooms"])
def test_the_screen_follows_the_state(name):
    pytest.importorskip("pygame")
    env = pc.envs.gymnax(name, 1)
    start, _ = env.reset(KEY)
    moved, _ = jax.lax.scan(env.step, start, env.zero_actions(6, 1) + 1)
    before, after = env.draw(start), env.draw(moved)
    assert (before.dtype, before.shape[2]) == (np.uint8, 3)
    assert (before != after).any()
