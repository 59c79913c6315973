"""A learned bonus pays in a wrapper what it pays when it is given the same steps by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc

SMALL = {"encoder": pc.bonus.Encoder(size=4, hidden=())}
ACTING = ("icm", "disagreement", "ride", "e3b", "ngu")
pytestmark = [
    pytest.mark.usefixtures("broadcasting"),
    pytest.mark.parametrize(
        "name",
        [
            pytest.param(name, marks=[pytest.mark.slow] * (name != "ride"))
            for name in (*ACTING, "noveld", "re3", "coin_flip")
        ],
    ),
]


def made(name, **actions):
    options = (
        SMALL | (actions if name in ACTING else {}) | ({} if name == "re3" else {"batch_size": 4})
    )
    return getattr(pc.bonus, name)(**options)


def check(bonus, state, history):
    update, first, paid = jax.jit(pc.bonus.on_transitions(bonus).update), np.ones(2, bool), []
    for before, action, after, ended, got in history:
        state, reward, _ = update(state, pc.bonus.Transition(before, action, after), first=first)
        np.testing.assert_allclose(got, reward, rtol=1e-3, atol=1e-6)
        first, paid = ended, [*paid, got]
    assert np.ptp(paid) > 0
    assert any(ended.any() for *_, ended, _ in history[:-1])


def test_gymnax_with_discrete_actions(name):
    env, params = pytest.importorskip("gymnax").make("CartPole-v1")
    envs = pc.wrappers.gymnax(env, bonus := made(name, num_actions=2), 2)
    seen, state = envs.reset(jax.random.key(0), params)
    start, step, history, actions = state.bonus_state, jax.jit(envs.step), [], jnp.array([0, 1])
    for index in range(14):
        after, state, _, terminated, _, info = step(jax.random.key(index), state, actions, params)
        history.append((seen, actions, info["final_observation"], terminated, info["bonus"]))
        seen = after
    check(bonus, start, history)


def test_gymnasium_with_continuous_actions(name):
    inner = pytest.importorskip("gymnasium").make_vec(
        "Pendulum-v1", 2, max_episode_steps=5, vector_kwargs={"autoreset_mode": "SameStep"}
    )
    envs = pc.wrappers.gymnasium(inner, bonus := made(name, action_size=1))
    (seen, _), history = envs.reset(seed=0), []
    start = jax.tree.map(jnp.copy, envs.bonus_state)
    for actions in np.random.default_rng(0).uniform(-1, 1, (12, 2, 1)).astype(np.float32):
        after, _, _, truncated, info = envs.step(actions)
        last = np.stack(info["final_obs"]) if truncated.all() else after
        history.append((seen, actions, last, truncated, info["bonus"]))
        seen = after
    check(bonus, start, history)
