import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents.policy_losses import log_barrier

# The third row is a reset step, with numbers that would swamp the others.
LOGITS = jnp.log(jnp.array([[0.75, 0.25], [0.75, 0.25], [0.5, 0.5]]))
VALUES = jnp.array([1.0, 2, 1000])
BATCH = pc.agents.Batch(
    action=jnp.array([0, 0, 1]),
    log_prob=jnp.log(jnp.array([0.5, 0.5, 0.001])),
    advantage=jnp.array([3.0, -1, 1000]),
    target=jnp.array([2.0, 5, 0]),
    valid=jnp.array([True, True, False]),
)
ENTROPY = -0.75 * np.log(0.75) - 0.25 * np.log(0.25)
A2C = functools.partial(pc.agents.a2c_loss, value_cost=0.25, entropy_cost=0.1)
PPO = functools.partial(pc.agents.ppo_loss, value_cost=0.25, entropy_cost=0.1, ratio_clip=0.2)


@pytest.mark.parametrize(
    ("loss", "policy_loss"),
    [
        (A2C, -np.log(0.75) * (3 - 1) / 2),
        # The advantages normalise to 1 and −1. Both ratios are 1.5, and the first is clipped.
        (PPO, -(1.2 - 1.5) / 2),
    ],
)
def test_worked_by_hand(loss, policy_loss):
    total, parts = loss(LOGITS, VALUES, BATCH)
    assert parts == pytest.approx(
        {"policy_loss": policy_loss, "value_loss": (1 + 9) / 2, "entropy": ENTROPY}, rel=1e-5
    )
    assert total == pytest.approx(policy_loss + 0.25 * 5 - 0.1 * ENTROPY, rel=1e-5)


@pytest.mark.parametrize("loss", [A2C, PPO])
def test_reset_steps_get_no_gradient(loss):
    by_logits, by_values = jax.grad(lambda *x: loss(*x, BATCH)[0], (0, 1))(LOGITS, VALUES)
    np.testing.assert_allclose(by_values, [-0.25, -0.75, 0])
    assert by_logits.any(axis=1).tolist() == [True, True, False]


@pytest.mark.parametrize("loss", [A2C, PPO])
def test_a_batch_of_only_reset_steps_is_harmless(loss):
    batch = pc.agents.Batch(**{**vars(BATCH), "valid": jnp.zeros(3, bool)})
    total, gradient = jax.value_and_grad(lambda logits: loss(logits, VALUES, batch)[0])(LOGITS)
    assert total == 0
    assert not gradient.any()


def test_the_barrier_pulls_on_an_action_that_is_never_taken():
    """Its gradient is π − 1/actions, where the entropy's would vanish with π."""
    logits, valid = jnp.array([[0.0, 0, 0, -200], [5, 5, 5, 5]]), jnp.array([True, True])
    gradient = jax.grad(log_barrier)(logits, valid)
    np.testing.assert_allclose(2 * gradient, [[1 / 12] * 3 + [-1 / 4], [0] * 4], atol=1e-6)
    assert log_barrier(logits[1:], valid[1:]) == pytest.approx(0, abs=1e-6)
