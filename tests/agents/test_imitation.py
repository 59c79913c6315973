import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents import imitation
from pseudocount_jax.agents.policy_updates import ActOutput, Values
from pseudocount_jax.agents.rollout import start_actor
from tests.agents.scripted import collect, scripted_env, tenth_of_the_observation

KEY = jax.random.key(0)
CONFIG = pc.agents.PPOConfig(bonus_head=True, imitation=1, discount=0.5, imitation_steps=8)


def drawn(rewards, expected, size=8, ends=(3, 7)):
    """Step 4 is a reset step. The observation after t steps is t."""
    env, bonus = scripted_env(rewards, terminated_at=ends), tenth_of_the_observation()
    config = dataclasses.replace(CONFIG, imitation_steps=size)

    def policy(key, observations):
        time = observations.ravel().astype(jnp.int32)
        return time % 2, ActOutput(jnp.zeros(1), Values(jnp.array(expected)[time], 9.0 + time))

    _, rollout = collect(env, bonus, policy, start_actor(env, bonus, KEY), KEY, len(rewards))
    memory = imitation.remember(config, env, imitation.empty_memory(config, env), rollout)
    return imitation.draw(memory, env, KEY, (40, 100))


def test_steps_are_drawn_by_how_far_the_games_return_passed_what_was_expected():
    examples = drawn([0, 50, 0, 0, 0, 1, 0, 0], expected=[0, 0.75, 0, 0, 0.6, -1, -1, -1])
    times = examples.observation.ravel()
    # Returns, clipped and without the bonus, stop at the episode's end.
    np.testing.assert_allclose(examples.earned.ravel(), np.array([0.5, 1, 0, 0, 0.5, 1, 0])[times])
    excess = np.array([0.5, 0.25, 0, 0, 0, 1, 0])
    shares = np.bincount(times, minlength=7) / times.size
    np.testing.assert_allclose(shares, excess / excess.sum(), atol=0.02)
    assert not shares[excess == 0].any()
    np.testing.assert_array_equal(examples.action.ravel(), times % 2)
    assert examples.valid.all()


@pytest.mark.parametrize(("rewards", "size"), [([0, 0, -1, 0, 0], 8), ([1, 0, 0, 0, 0], 4)])
def test_with_no_reward_in_memory_nothing_is_imitated(rewards, size):
    assert not drawn(rewards, expected=[-1.0] * 5, size=size).valid.any()


def test_an_episode_under_way_is_not_imitated():
    """Its reward of 1 may yet be followed by a loss."""
    examples = drawn([0, 1, 0, 0, 0, 1, 0], expected=[0.0] * 7, ends=[3])
    assert set(examples.observation.ravel().tolist()) == {0, 1}
    assert not drawn([0, 1, 0], expected=[0.0] * 3, ends=[]).valid.any()


def test_the_loss_worked_by_hand():
    examples = imitation.Examples(
        observation=None,
        action=jnp.array([0, 1, 0]),
        earned=jnp.array([1.0, 0.2, 5.0]),
        valid=jnp.array([True, True, False]),
    )
    logits, values = jnp.log(jnp.array([[0.25, 0.75]] * 3)), jnp.array([0.4, 0.3, 0.0])
    loss, gradient = jax.value_and_grad(imitation.imitation_loss, 1)(logits, values, examples)
    assert loss == pytest.approx((0.6 * np.log(4) + 0.01 * 0.36) / 3)
    np.testing.assert_allclose(gradient, [-0.02 * 0.6 / 3, 0, 0], rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"), [({"bonus_head": False}, "`bonus_head"), ({}, "at least 132")]
)
def test_settings_that_cannot_imitate_are_refused(change, message):
    with pytest.raises(pc.InputError, match=message):
        pc.agents.ppo(dataclasses.replace(CONFIG, **change), pc.envs.maze(4), pc.bonus.none())
