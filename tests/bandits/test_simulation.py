import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.runs.bandit.config import POLICIES, configure_bandits
from tests.potential import bandit_oracles as oracles

KEY = jax.random.key(0)
MEANS = [0.6, 0.5, 0.4, 0.4]


def over_seeds(arms, policy, steps, prior, seeds=32):
    def run(key):
        return pc.bandits.simulate(arms, policy, key, steps, prior=prior, at=[steps // 16, steps])

    return jax.jit(jax.vmap(run))(jax.random.split(KEY, seeds))[1]


def logging_policy(steps):
    """Pulls arms 0, 1, 1, 0, 1, 1, ... and keeps its rewards."""
    return pc.bandits.Policy(
        init=lambda key: (0, jnp.zeros(steps)),
        select=lambda state, key: jnp.minimum(state[0] % 3, 1),
        update=lambda state, arm, reward: (state[0] + 1, state[1].at[state[0]].set(reward)),
        num_arms=2,
    )


def test_a_users_policy_gets_the_records_of_its_own_log():
    prior, arms = pc.bandits.beta_prior(2, 0.5, 0.5), pc.bandits.bernoulli_arms([0.9, 0.2])
    (_, rewards), record = pc.bandits.simulate(arms, logging_policy(900), KEY, 900, prior=prior)
    pulled = np.minimum(np.arange(900) % 3, 1)
    wins = np.bincount(pulled, rewards)
    np.testing.assert_allclose(wins, [270, 120], atol=30)
    assert record.step[-1] == 900
    assert {1, 10, 100} < set(record.step.tolist())
    np.testing.assert_allclose(record.regret, 0.7 * pulled.cumsum()[record.step - 1], rtol=1e-6)
    expected = oracles.bernoulli(wins + 0.5, np.array([300, 600]) - wins + 0.5)[0]
    np.testing.assert_allclose(record.potential[-1], expected, rtol=1e-5)
    curve = pc.bandits.potential_curve(prior, pulled, rewards)
    np.testing.assert_allclose(curve.potential, record.potential, rtol=1e-5)


def test_gaussian_rewards_and_steps_after_the_last_record():
    arms, prior = pc.bandits.gaussian_arms([3, -1], [2, 0.5]), pc.bandits.gaussian_prior(2)
    (steps, rewards), record = pc.bandits.simulate(
        arms, logging_policy(6000), KEY, 6000, prior=prior, at=[0]
    )
    assert steps == 6000
    assert record.potential[0] == pytest.approx(np.sqrt(2 / np.pi), rel=1e-5)
    rounds = rewards.reshape(-1, 3)
    np.testing.assert_allclose(rounds.mean(axis=0), [3, -1, -1], atol=0.15)
    np.testing.assert_allclose(rounds.std(axis=0), [2, 0.5, 0.5], rtol=0.06)


@pytest.mark.parametrize("name", POLICIES)
def test_one_arm_has_no_regret(name):
    parts = configure_bandits(arms=0.3, algorithms=name).simulators()[name]
    record = pc.bandits.simulate(parts.arms, parts.policy, KEY, 5, prior=parts.prior)[1]
    assert record.pulls[-1].tolist() == [5]
    assert record.regret[-1] == 0
    assert 0 < record.potential[-1] < 0.25


@pytest.mark.usefixtures("optimised")
def test_potential_vanishes_under_thompson_and_stalls_under_the_optimal_arm():
    arms, prior = pc.bandits.bernoulli_arms(MEANS), pc.bandits.beta_prior(4)
    early, late = over_seeds(arms, pc.bandits.thompson(prior), 8000, prior).potential.mean(axis=0)
    assert late < 0.4 * early
    # Three untried arms: the best is above 0.6 by a known amount, ∫ 3x²(x − ½) from 0.6 to 1.
    stalled = over_seeds(arms, pc.bandits.optimal(MEANS), 8000, prior).potential[:, -1].mean()
    assert stalled == pytest.approx(0.75 * (1 - 0.6**4) - 0.5 * (1 - 0.6**3), abs=0.005)


@pytest.mark.usefixtures("optimised")
def test_information_gain_keeps_pulling_a_bad_arm_and_minep_does_not():
    arms, prior = pc.bandits.gaussian_arms([0.6, 0.5, -1]), pc.bandits.gaussian_prior(3)
    bad_pulls = [
        over_seeds(arms, policy(prior), 960, prior, seeds=8).pulls[:, -1, 2]
        for policy in (pc.bandits.information_gain, pc.bandits.minep)
    ]
    assert (bad_pulls[0] == 320).all()
    assert (bad_pulls[1] < 40).all()


def test_what_is_out_of_range_when_traced_gives_nan():
    prior, policy = pc.bandits.beta_prior(2), logging_policy(8)

    def last(arms, policy):
        record = pc.bandits.simulate(arms, policy, KEY, 8, prior=prior)[1]
        return record.regret[-1], record.potential[-1]

    with_means = jax.jit(lambda means: last(pc.bandits.bernoulli_arms(means), policy))
    assert np.isnan(with_means(jnp.array([0.5, 1.2]))).all()
    astray = policy._replace(select=lambda *_: 2)
    assert np.isnan(last(pc.bandits.bernoulli_arms([0.5, 0.2]), astray)).all()
    assert np.isnan(last(pc.bandits.gaussian_arms([5, 5]), policy)[1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pc.bandits.bernoulli_arms([0.5, 1.1]), r"in \[0, 1\]"),
        (lambda: pc.bandits.bernoulli_arms([]), "one or more arms"),
        (lambda: pc.bandits.gaussian_arms([0], 0), "above 0"),
        (lambda: pc.bandits.beta_prior(2, 0), "above 0"),
        (lambda: pc.bandits.epsilon_greedy(2, epsilon=2), "epsilon"),
        (lambda: pc.bandits.potential_curve(pc.bandits.beta_prior(2), [2], [1]), "0 to 1"),
        (lambda: pc.bandits.potential_curve(pc.bandits.beta_prior(2), [0, 1], [1]), "shape"),
        (lambda: pc.bandits.potential_curve(pc.bandits.beta_prior(2), [], []), "one or more"),
        (lambda: pc.bandits.potential_curve(pc.bandits.beta_prior(2), [0], [1], at=[2]), "rising"),
        (
            lambda: pc.bandits.simulate(
                pc.bandits.bernoulli_arms(MEANS),
                pc.bandits.ucb1(3),
                KEY,
                5,
                prior=pc.bandits.beta_prior(4),
            ),
            "Make them equal",
        ),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(pc.InputError, match=message):
        make()
