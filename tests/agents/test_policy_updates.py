import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents.imitation import Examples
from pseudocount_jax.agents.policy_updates import (
    ActOutput,
    NetworkOutput,
    Samples,
    Values,
    make_samples,
    total_loss,
)
from pseudocount_jax.agents.rollout import start_actor
from tests.agents.scripted import collect, scripted_env, tenth_of_the_observation

KEY = jax.random.key(0)


def rows_of(values, **settings):
    """Step 2 ends an episode, and step 3 resets. The bonuses are 0.1, 0.2, none and 0.4."""
    env, bonus = scripted_env([0, 50, 0, 0], terminated_at=[2]), tenth_of_the_observation()
    values = Values(*(jnp.array([value]) for value in values), *[None] * (2 - len(values)))

    def policy(key, observations):
        return jnp.zeros(1, jnp.int32), ActOutput(jnp.zeros(1), values)

    _, rollout = collect(env, bonus, policy, start_actor(env, bonus, KEY), KEY, 4)
    config = pc.agents.PPOConfig(discount=0.5, trace_decay=1, **settings)
    return make_samples(config, rollout, values)


@pytest.mark.parametrize(("bonus_only", "game"), [(False, [0.5, 1, 1]), (True, [0, 0, 1])])
def test_with_a_bonus_head_each_return_is_clipped_and_valued_alone(bonus_only, game):
    rows = rows_of([2.0, 4.0], bonus_head=True, bonus_only=bonus_only)
    valid, bonus = np.array([0, 1, 3]), [0.1 + 0.5 * 0.2, 0.2, 0.4 + 0.5 * 4]
    np.testing.assert_allclose(rows.batch.target[valid], game, atol=1e-6)
    np.testing.assert_allclose(rows.bonus_target[valid], bonus, atol=1e-6)
    np.testing.assert_allclose(rows.batch.advantage[valid], np.add(game, bonus) - 6, atol=1e-6)
    assert rows.batch.valid.tolist() == [True, True, False, True]


def test_without_one_their_sum_is_clipped():
    rows = rows_of([2.0])
    np.testing.assert_allclose(rows.batch.target[np.array([0, 1, 3])], [0.6, 1, 1.4], atol=1e-6)
    assert rows.bonus_target is None


def test_the_total_loss_worked_by_hand():
    """A transition, a reset step, and then an example to imitate."""
    batch = pc.agents.Batch(
        action=jnp.array([0, 0]), log_prob=None, advantage=None, target=None,
        valid=jnp.array([True, False]),
    )  # fmt: skip
    example = Examples(
        observation=None, action=jnp.array([1]), earned=jnp.array([5.0]), valid=jnp.array([True])
    )
    logits = jnp.log(jnp.array([[0.9, 0.1], [0.999, 0.001], [0.5, 0.5]]))
    total, parts = total_loss(
        NetworkOutput(logits, Values(jnp.array([7.0, 8, 3]), jnp.array([1.0, 9, 9]))),
        Samples(None, batch, bonus_target=jnp.array([4.0, 0])),
        example,
        annealing=0.5,
        policy_loss=lambda logits, values, batch, annealing: (annealing * values.sum(), {}),
        value_cost=0.25,
        imitation_cost=3,
        barrier_cost=10,
    )
    imitation = 2 * np.log(2) + 0.01 * 2**2
    assert parts == pytest.approx({"bonus_value_loss": 9, "imitation_loss": imitation})
    assert total == pytest.approx(7.5 + 0.25 * 9 + 3 * imitation + 10 * np.log(0.5 / 0.3))


def test_an_agents_barrier_cost_reaches_its_loss():
    """The loss of one update is that of the first policy, which is not quite uniform."""
    env = pc.envs.maze(num_envs=2)

    def loss(barrier_cost):
        settings = {"network": "mlp", "rollout_steps": 2, "barrier_cost": barrier_cost}
        agent = pc.agents.a2c(pc.agents.A2CConfig(**settings), env, pc.bonus.none())
        return jax.jit(lambda: agent.step(agent.init(KEY))[1].losses["loss"])()

    assert loss(1e6) > loss(0) + 0.01
