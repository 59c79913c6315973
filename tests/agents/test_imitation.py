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


def drawn(rewards, expected, size=8, ends=(3, 7), waits=True):
    """Step 4 is a reset step. The observation after t steps is t."""
    env, bonus = scripted_env(rewards, terminated_at=ends), tenth_of_the_observation()
    config = dataclasses.replace(CONFIG, imitation_steps=size, imitation_waits=waits)

    def policy(key, observations):
        time = observations.ravel().astype(jnp.int32)
        return time % 2, ActOutput(jnp.zeros(1), Values(jnp.array(expected)[time], 9.0 + time))

    _, rollout = collect(env, bonus, policy, start_actor(env, bonus, KEY), KEY, len(rewards))
    memory = imitation.remember(config, env, imitation.empty_memory(config, env), rollout)
    return imitation.draw(config, env, memory, KEY, (40, 100))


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


def test_without_waiting_an_episode_longer_than_the_memory_is_imitated():
    examples = drawn([0, 0, 0, 0, 1, 0, 1], expected=[0.0] * 7, size=4, ends=[], waits=False)
    earned = dict(
        zip(*(x.ravel().tolist() for x in (examples.observation, examples.earned)), strict=True)
    )
    assert earned == {3: 0.625, 4: 1.25, 5: 0.5, 6: 1}


def test_the_archive_outlasts_any_time_without_a_reward_and_then_gives_way():
    config = dataclasses.replace(CONFIG, imitation_archive=6)
    memory = imitation.empty_memory(config, scripted_env([0]))
    with_archived = jax.jit(imitation.with_archived)

    def offer(memory, first, valid):
        """Examples that are numbered from `first`."""
        numbers = first + jnp.arange(2000, dtype=jnp.int32).reshape(2, 1000)
        seen = numbers.astype(jnp.uint8)[..., None, None, None]
        fresh = imitation.Examples(
            observation=seen, action=numbers, earned=numbers / 2, valid=jnp.full((2, 1000), valid)
        )
        memory, mixed = with_archived(memory, fresh, KEY)
        np.testing.assert_array_equal(mixed.earned, mixed.action / 2)
        np.testing.assert_array_equal(mixed.observation.ravel(), mixed.action.ravel() % 256)
        return memory, mixed, np.asarray(mixed.action[mixed.action != numbers])

    memory, mixed, _ = offer(memory, 5000, False)
    assert not mixed.valid.any()
    memory, _, archived = offer(memory, 100, True)
    assert set(archived) == {100, 101, 102, 103}
    assert len(archived) == pytest.approx(500, abs=60)
    for _ in range(3):
        memory, mixed, archived = offer(memory, 5000, False)
    assert mixed.valid.all()
    assert set(archived) == {100, 101, 102, 103}
    memory, _, _ = offer(memory, 200, True)
    assert set(offer(memory, 5000, False)[2]) == {102, 103, 200, 201, 202, 203}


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
