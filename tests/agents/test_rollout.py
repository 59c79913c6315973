import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents.policy_config import OnPolicyConfig
from pseudocount_jax.agents.policy_updates import ActOutput, Values, make_samples
from pseudocount_jax.agents.rollout import learning_reward, play, start_actor
from tests.agents.scripted import collect, scripted_env, tenth_of_the_observation

KEY = jax.random.key(0)
# Steps 3 and 6 are reset steps.
ENV = scripted_env(
    [0, 50, 0, -0.5, -5, 0, 0], terminated_at=[2], truncated_at=[5], rooms=[0, 4, 0, 4, 7, 0, 0]
)


def value_is_the_observation(key, observations):
    value = observations.ravel().astype(jnp.float32)
    return jnp.zeros(1, jnp.int32), ActOutput(jnp.zeros(1), Values(value, None))


def rollouts(*lengths):
    bonus = tenth_of_the_observation()
    actor, parts = start_actor(ENV, bonus, KEY), []
    for steps in lengths:
        actor, part = collect(ENV, bonus, value_is_the_observation, actor, KEY, steps)
        parts.append(part)
    return actor, jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *parts)


def test_the_bonus_is_paid_to_the_transition_that_arrives_and_never_to_a_reset():
    actor, rollout = rollouts(2, 5)
    assert rollout.observation.ravel().tolist() == [0, 1, 2, 3, 4, 5, 6]
    np.testing.assert_allclose(rollout.bonus.ravel(), [0.1, 0.2, 0, 0.4, 0.5, 0, 0.7], rtol=1e-6)
    assert actor.bonus == 1 + 2 + 4 + 5 + 7


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0.1, 1, 0, -0.1, -1, 0, 0.7]),
        ({"reward_clip": 0}, [0.1, 50.2, 0, -0.1, -4.5, 0, 0.7]),
        ({"bonus_only": True}, [0.1, 0.2, 0, 0.4, 0.5, 0, 0.7]),
    ],
)
def test_reward_and_bonus_are_added_and_then_clipped(settings, expected):
    reward = learning_reward(OnPolicyConfig(**settings), rollouts(7)[1])
    np.testing.assert_allclose(reward.ravel(), expected, rtol=1e-6)


def test_episodes_keep_the_raw_score_across_rollouts():
    log = rollouts(1, 3, 3)[1].log
    assert log.score[log.ended].tolist() == [50, -5.5]
    assert log.length[log.ended].tolist() == [2, 2]
    assert log.rooms.num_seen.tolist() == [1, 2, 2, 2, 3, 3, 3]


def test_a_room_is_pictured_again_only_from_further_into_a_visit():
    rooms = rollouts(7)[1].log.rooms
    assert rooms.pictured.tolist() == [0, 4, -1, -1, 7, -1, 0]
    assert rooms.picture.ravel().tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_targets_bootstrap_from_the_true_last_observation_only_on_truncation():
    config = OnPolicyConfig(discount=0.5, trace_decay=1)
    batch = make_samples(config, rollouts(7)[1], Values(jnp.array([7.0]), None)).batch
    truncated = -1 + 0.5 * 5
    expected = [0.1 + 0.5 * 1, 1, -0.1 + 0.5 * truncated, truncated, 0.7 + 0.5 * 7]
    assert batch.valid.ravel().tolist() == [True, True, False, True, True, False, True]
    np.testing.assert_allclose(batch.target[batch.valid], expected, rtol=1e-6)


def test_a_bonus_gets_the_count_keys_on_both_sides_of_a_step_and_none_of_another_episode():
    env = pc.envs.maze(1, pc.envs.MazeConfig(max_episode_steps=2))
    actor = start_actor(env, pc.bonus.first_visit(count_by="key"), KEY)
    steps = play(env, lambda *_: (jnp.ones(1, jnp.int32), None), actor, KEY, 4)[1].transitions()
    assert steps.count_key[:, 0, 1].tolist() == [1, 2, 1, 1]
    assert steps.next_count_key[:, 0, 1].tolist() == [2, 3, 1, 2]
