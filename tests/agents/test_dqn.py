import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.pytree import tree_bytes
from pseudocount_jax.agents.optimism import optimistic_rewards
from pseudocount_jax.agents.q_learning import epsilon_greedy
from pseudocount_jax.agents.rollout import start_actor
from pseudocount_jax.runs.training.config import configure
from tests.agents.scripted import collect, scripted_env, tenth_of_the_observation

KEY = jax.random.key(0)
TINY = {"network": "mlp", "batch_size": 2, "update_every": 2, "rollout_steps": 2, "replay_size": 16}


def test_the_loss_worked_by_hand():
    """The errors are 0.5, in the Huber loss's square part, and −3. The last row is a reset step."""

    def loss(q, target):
        valid = jnp.array([True, True, False])
        return pc.agents.dqn_loss(q, action=jnp.array([1, 0, 0]), target=target, valid=valid)

    q, target = jnp.array([[9, 2.5], [1, 9], [100, 100]]), jnp.array([2, 4, jnp.nan])
    (value, parts), (by_q, by_target) = jax.value_and_grad(loss, (0, 1), has_aux=True)(q, target)
    assert (value, parts["q_value"]) == ((0.125 + 2.5) / 2, 1.75)
    assert by_q.tolist() == [[0, 0.25], [-0.5, 0], [0, 0]]
    assert not by_target.any()


def test_epsilon_greedy_takes_each_action_as_often_as_it_should():
    actions = epsilon_greedy(KEY, jnp.tile(jnp.array([1.0, 3, 2]), (20_000, 1)), 0.3)
    np.testing.assert_allclose(np.bincount(actions) / 20_000, [0.1, 0.8, 0.1], atol=0.01)


def test_it_acts_at_the_scheduled_epsilon_and_once_trained_at_the_final_one():
    config = pc.agents.DQNConfig(
        network="mlp", rollout_steps=1, update_every=4000, epsilon_steps=8000, final_epsilon=0.2,
        learning_starts=10_000,
    )  # fmt: skip
    agent = pc.agents.dqn(config, pc.envs.maze(4000), pc.bonus.none())
    state = agent.init(KEY)
    halfway = dataclasses.replace(state, num_steps=jnp.int32(1))
    for actions, epsilon in [
        (agent.act(halfway)[1].action[0], 0.6),
        (agent.policy(state.params, KEY, state.actor.observation), 0.2),
    ]:
        assert np.bincount(actions).max() / 4000 == pytest.approx(1 - 0.75 * epsilon, abs=0.03)


def test_learning_starts_and_the_target_follows_on_schedule():
    config = pc.agents.DQNConfig(**TINY, learning_starts=3, target_every=6)
    agent = pc.agents.dqn(config, scripted_env([1] * 9), pc.bonus.none())
    step, states, learnt = jax.jit(agent.step), [agent.init(KEY)], []
    for _ in range(4):
        state, metrics = step(states[-1])
        states.append(state)
        learnt.append(bool(metrics.learnt))
    assert learnt == [False, True, True, True]
    assert len({str(jax.random.key_data(state.key)) for state in states}) == 5
    biases = np.array([state.params["params"]["Dense_0"]["bias"].sum() for state in states])
    assert (np.diff(biases) > 0).tolist() == learnt
    for state, source in zip(states, [0, 0, 0, 3, 3], strict=True):
        chex.assert_trees_all_equal(state.target_params, states[source].params)


@pytest.mark.parametrize(
    ("optimistic", "ending"),
    [(False, "terminated_at"), (True, "terminated_at"), (True, "truncated_at")],
)
def test_the_replay_gets_returns_with_the_bonus_in_them(optimistic, ending):
    config = pc.agents.DQNConfig(**TINY, discount=0.5, learning_starts=9, optimistic=optimistic)
    env = scripted_env([0, 0, 0, 0], **{ending: [2]})
    agent = pc.agents.dqn(config, env, tenth_of_the_observation())
    state, _ = jax.lax.scan(lambda state, _: agent.step(state), agent.init(KEY), length=2)
    assert state.replay.steps.terminated[1, 0]
    first, last = (0.1 - 0.5, 0.2 - 0.5 + 0.5**3 - 1) if optimistic else (0.1, 0.2)
    np.testing.assert_allclose(state.replay.returns[:2, 0], [first + last / 2, last], rtol=1e-6)


def test_optimistic_rewards_worked_by_hand():
    env, bonus = scripted_env([0, -20, 0, 10, 100, 0], terminated_at=[2]), pc.bonus.none()
    actor = start_actor(env, bonus, KEY)
    _, rollout = collect(env, bonus, lambda *_: (jnp.zeros(1, int), ()), actor, KEY, 6)
    config = pc.agents.DQNConfig(discount=0.9)
    rewards, scale = optimistic_rewards(config, rollout, 0.0, max_episode_steps=4)
    assert scale == 20
    expected = np.array([0, -1 + (0.9**3 - 1), 0.5, 1, 0]) - 0.1
    np.testing.assert_allclose(rewards[rollout.valid], expected, rtol=1e-6)
    assert optimistic_rewards(config, rollout, 5.0, max_episode_steps=4)[1] == 5


def test_a_million_frames_of_replay_fit_7_3_gb():
    pytest.importorskip("envpool")
    _, agent = configure(agent="dqn", env="Freeway", preset="paper").build(range(1))
    replay = jax.eval_shape(agent.init, KEY).replay
    assert replay.steps.frame.shape == (1_000_000, 1, 84, 84)
    assert tree_bytes(replay) < 7.3e9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"replay_size": 40}, "`replay_size` 40 .* at least 48"),
        ({"learning_starts": 10}, "`learning_starts`"),
        ({"update_every": 7}, "`update_every` 7"),
        ({"optimistic": "maybe"}, "true or false"),
    ],
)
def test_bad_sizes_are_refused(settings, message):
    with pytest.raises(pc.InputError, match=message):
        pc.agents.dqn(pc.agents.DQNConfig(**settings), pc.envs.maze(16), pc.bonus.none())
