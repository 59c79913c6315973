import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import pseudocount_jax as pc
from pseudocount_jax.agents import Batch, Gaussian
from pseudocount_jax.agents.distributions import sample
from pseudocount_jax.agents.networks import Recall
from pseudocount_jax.agents.policy_updates import whole_sequences
from pseudocount_jax.agents.recurrence import unroll

KEY, DRAW = jax.random.key(0), np.random.default_rng(0)


def test_both_losses_of_a_gaussian_by_hand():
    # The actions lie 1 and 0 deviations from their means, and the second row is a reset step.
    policy = Gaussian(jnp.array([[1.0, 0], [9, 9]]), jnp.log(jnp.array([[2.0, 1], [1, 2]])))
    log_prob, entropy = -0.5 - math.log(4 * math.pi), 1 + math.log(4 * math.pi)
    assert log_prob == pytest.approx(stats.norm.logpdf([3, 0], [1, 0], [2, 1]).sum())
    batch = Batch(
        action=jnp.array([[3.0, 0], [0, 0]]),
        log_prob=jnp.array([log_prob - math.log(1.1), 0]),
        advantage=jnp.array([2.0, -2]),
        target=jnp.array([1.0, 0]),
        valid=jnp.array([True, False]),
    )
    costs = {"value_cost": 0.5, "entropy_cost": 0.1}
    loss, _ = pc.agents.a2c_loss(policy, jnp.zeros(2), batch, **costs)
    assert loss == pytest.approx(-2 * log_prob + 0.5 - 0.1 * entropy)
    # With both rows, the advantages become ±1. The ratios are 1.1, and nearly 0, clipped to 0.8.
    both = dataclasses.replace(batch, valid=jnp.ones(2, bool))
    loss, _ = pc.agents.ppo_loss(policy, jnp.zeros(2), both, ratio_clip=0.2, **costs)
    assert loss == pytest.approx(-(1.1 - 0.8) / 2 + 0.25 - 0.1 * entropy, abs=1e-6)


def test_draws_have_the_gaussians_moments():
    drawn = sample(KEY, Gaussian(jnp.full((20_000, 1), 3.0), jnp.full((20_000, 1), math.log(2))))
    assert (drawn.mean(), drawn.std()) == pytest.approx((3, 2), abs=0.05)


def test_the_gru_is_its_formula_and_forgets_only_after_a_reset_step():
    inputs, kernel, start = (DRAW.normal(size=shape) for shape in ((5, 2, 9), (3, 9), (2, 3)))
    is_reset, wanted = np.arange(10).reshape(5, 2) == 4, np.zeros((5, 2, 3))
    for env, hidden in enumerate(start):
        for t, x in enumerate(inputs[:, env]):
            r, z = special.expit(x[:6] + hidden @ kernel[:, :6]).reshape(2, 3)
            wanted[t, env] = (1 - z) * np.tanh(x[6:] + r * (hidden @ kernel[:, 6:])) + z * hidden
            hidden = wanted[t, env] * (not is_reset[t, env])
    got = unroll(*map(jnp.asarray, (start, inputs, is_reset, kernel)))
    np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_a_minibatch_holds_whole_sequences():
    recall = Recall(jnp.arange(4)[:, None], jnp.arange(12).reshape(3, 4) == 7)
    rows, own = whole_sequences(jnp.array([3, 0]), recall)
    assert rows.tolist() == [3, 0, 7, 4, 11, 8]
    assert (own.hidden.tolist(), np.argwhere(own.is_reset).tolist()) == ([[3], [0]], [[1, 0]])


def drifting(num_envs):
    def step(key, place, action):
        place += action + 1
        return place, 100 * place, 50 * action[0], jax.random.bernoulli(key, 0.3)

    start = lambda key: (jnp.zeros(2), jnp.zeros(2))  # noqa: E731
    return pc.envs.from_functions(start, step, num_envs, action_size=2, max_episode_steps=4)


@pytest.fixture(scope="module")
def rollouts():
    """Of an agent with every part, which learns next to nothing."""
    config = pc.agents.PPOConfig(
        network="mlp", recurrent=True, gru_size=5, rollout_steps=7, epochs=1, minibatches=2,
        learning_rate=1e-30, discount=0.5, reward_clip=0, trace_decay=0,
    )  # fmt: skip
    paid = pc.bonus.from_step(lambda *_: (), lambda state, t, *_: (state, t.action[:, 1], ()))
    agent, found = pc.agents.ppo(config, drifting(4), paid), []
    state, act, learn = jax.jit(agent.init)(KEY), jax.jit(agent.act), jax.jit(agent.learn)
    for _ in range(3):
        state, played = act(state)
        state, metrics = learn(state, played)
        found.append((played, metrics, state))
    return agent, found


def test_the_memory_carries_over_rollouts_and_starts_each_episode_empty(rollouts):
    agent, found = rollouts
    played = jax.tree.map(lambda *leaves: np.concatenate(leaves), *(each for each, _, _ in found))
    np.testing.assert_array_equal(
        played.hidden[1:], played.extras.hidden[:-1] * played.valid[:-1, :, None]
    )
    assert not played.valid.all()
    (_, _, state), (played, _, _) = found[:2]
    _, hidden = agent.policy(state.params, KEY, played.observation[0], played.hidden[0])
    np.testing.assert_allclose(hidden, played.extras.hidden[0], atol=1e-6)
    with pytest.raises(pc.InputError, match="Give hidden"):
        agent.policy(state.params, KEY, played.observation[0])


def test_learning_sees_each_step_as_acting_did(rollouts):
    """Every ratio is then 1, so the gain is the mean of standardised advantages."""
    for _, metrics, _ in rollouts[1]:
        assert abs(metrics.losses["policy_loss"]) < 1e-6


def test_the_scales_are_those_of_all_that_was_seen_and_the_logs_are_not_scaled(rollouts):
    _, found = rollouts
    seen = np.concatenate([played.outcome.observation for played, _, _ in found]).reshape(-1, 2)
    scales = found[-1][2].params["scales"]
    np.testing.assert_allclose(
        [scales["mean"], scales["variance"]], [seen.mean(0), seen.var(0)], 1e-4
    )
    running, sums = np.zeros(4), []
    for played, metrics, _ in found:
        np.testing.assert_allclose(metrics.bonus, played.action[..., 1].clip(-1, 1) * played.valid)
        for reward, valid in zip(played.outcome.reward + metrics.bonus, played.valid, strict=True):
            running = np.where(valid, 0.5 * running + reward, 0)
            sums += running[valid].tolist()
    assert found[-1][2].reward_scale.moments.variance == pytest.approx(np.var(sums), 1e-4)
    assert metrics.losses["value_loss"] < 10 < abs(metrics.log.score).max()


def test_values_learn_scaled_rewards_and_the_last_one_is_read_with_the_memory(rollouts):
    agent, ((_, _, before), (played, metrics, after), _) = rollouts
    following = jax.jit(agent.act)(dataclasses.replace(after, params=before.params))[1]
    values = np.concatenate([played.extras.values.reward, following.extras.values.reward[:1]])
    rewards = (played.outcome.reward + metrics.bonus) / after.reward_scale.moments.variance**0.5
    errors = (rewards + 0.5 * values[1:] * ~played.outcome.terminated - values[:-1]) ** 2
    halves = [np.isin(range(4), [0, other]) for other in (1, 2, 3)]  # the minibatches, somehow
    wanted = [
        np.mean([errors[played.valid & envs[None]].mean() for envs in (half, ~half)])
        for half in halves
    ]
    assert any(metrics.losses["value_loss"] == pytest.approx(each, 1e-5) for each in wanted)


@pytest.mark.parametrize(
    ("build", "config", "message"),
    [
        (pc.agents.dqn, pc.agents.DQNConfig(), "DQN needs discrete actions"),
        (pc.agents.a2c, pc.agents.A2CConfig(imitation=1, bonus_head=True), "`imitation=0`"),
        (pc.agents.ppo, pc.agents.PPOConfig(barrier_cost=0.1), "`barrier_cost=0`"),
        (pc.agents.ppo, pc.agents.PPOConfig(recurrent=True, minibatches=8), "whole environments"),
    ],
)
def test_what_does_not_go_together_is_refused(build, config, message):
    with pytest.raises(pc.InputError, match=message):
        build(config, drifting(4), pc.bonus.none())


def test_a_memory_solves_what_needs_one_through_a_stop_and_in_evaluate(tmp_path, optimised):
    def recall(num_envs):
        def reset(key):
            bit = jax.random.bernoulli(key).astype(int)
            return (bit, 0), jnp.array([2.0 * bit - 1])

        def step(key, state, action):
            bit, time = state
            return (bit, time + 1), jnp.zeros(1), (time == 2) & (action == bit), time == 2

        return pc.envs.from_functions(reset, step, num_envs, num_actions=2, max_episode_steps=3)

    settings = {"env": recall, "agent": "a2c", "bonus": "none", "recurrent": True, "gru_size": 8}
    for frames in (3000, 30_000):
        pc.runs.train(out=tmp_path, frames=frames, progress=False, **settings)
    assert (
        pc.runs.evaluate(pc.runs.load_seed(tmp_path, env=recall), episodes=100).scores.mean() > 0.9
    )
