import jax.numpy as jnp
import numpy as np
import pytest

from pseudocount_jax.agents import schedules
from pseudocount_jax.agents.schedules import StepCount


def test_annealing():
    frames = np.array([0, 50, 200, 300.0])
    np.testing.assert_allclose(schedules.annealing_factor(frames, 200), [1, 0.75, 0, 0])
    np.testing.assert_allclose(schedules.annealing_factor(frames, 0), 1)


def test_every_schedule_follows_the_transitions_however_many_steps_reset():
    clock, total = StepCount(jnp.int32(0), jnp.int32(0), 12), 0
    for valid in np.random.default_rng(0).random((40, 3, 4)) < 0.7:
        after, new_total = clock.after(valid), total + valid.sum()
        assert after.transitions == new_total
        due = schedules.updates_due(clock, valid, update_every=4, learning_starts=50)
        assert due == (new_total >= 50) * (new_total // 4 - total // 4)
        copies = schedules.is_target_due(clock, after, target_every=35)  # three rollouts
        assert copies == (new_total // 36 > total // 36)
        epsilon = schedules.exploration_rate(clock, final_epsilon=0.1, epsilon_steps=200)
        assert epsilon == pytest.approx(np.interp(total, [0, 200], [1, 0.1]))
        clock, total = after, new_total


def test_the_clock_goes_past_32_bits_and_never_back():
    clock = StepCount(jnp.int32(2**31 - 2), jnp.int32(0), 4)
    for _ in range(3):
        clock = clock.after(jnp.ones(4, bool))
    assert clock.transitions == pytest.approx(2.0**33)
