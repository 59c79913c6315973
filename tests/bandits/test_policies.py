import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.tally import Tally
from pseudocount_jax.runs.bandit.config import POLICIES, configure_bandits
from tests.potential import bandit_oracles as oracles

KEY = jax.random.key(0)
KEYS = jax.random.split(KEY, 3000)


def tally(pulls, total):
    return dataclasses.replace(
        Tally.empty(len(pulls)), pulls=jnp.int32(pulls), total=jnp.float32(total)
    )


def shares(policy, state):
    chosen = jax.vmap(policy.select, (None, 0))(state, KEYS)
    return np.bincount(chosen, minlength=policy.num_arms) / len(KEYS)


def build(name, **settings):
    return configure_bandits(algorithms=name, **settings).simulators()[name].policy


@pytest.mark.parametrize("rewards", ["bernoulli", "gaussian"])
@pytest.mark.parametrize("name", POLICIES)
def test_equal_arms_are_chosen_equally(name, rewards):
    policy = build(name, arms=[0.5] * 3, rewards=rewards)
    for state in (policy.init(KEY), tally([9] * 3, [4] * 3)):
        np.testing.assert_allclose(shares(policy, state), 1 / 3, atol=0.04)


@pytest.mark.parametrize("name", POLICIES)
def test_bad_feedback_raises_or_spoils_the_policy(name):
    policy = build(name, arms=[0.6, 0.5])
    for arm, reward in [(2, 1.0), (-1, 1.0), (0, np.nan)]:
        with pytest.raises(pc.InputError):
            policy.update(policy.init(KEY), arm, reward)
        assert policy.select(jax.jit(policy.update)(policy.init(KEY), arm, reward), KEY) == -1


@pytest.mark.parametrize("name", ["ucb1", "ocucb", "epsilon_greedy"])
def test_empirical_policies_try_every_arm_first(name):
    assert shares(build(name, epsilon=1), tally([1, 1, 0, 1], [1, 1, 0, 1]))[2] == 1


@pytest.mark.parametrize(
    ("policy", "width"),
    [
        (pc.bandits.ucb1(2), 2 * np.log(125)),
        (pc.bandits.ocucb(2, 1000), 3 * np.log(2000 / 126)),
        (pc.bandits.ocucb(2, 1000, variance=0.25), 0.75 * np.log(2000 / 126)),
        (pc.bandits.ocucb(2, 10), 0),
    ],
)
def test_upper_bounds_cross_where_the_formula_says(policy, width):
    lead = np.sqrt(width) * (1 / 5 - 1 / 10)
    assert policy.select(tally([100, 25], [100 * (lead + 1e-5), 0]), KEY) == 0
    assert policy.select(tally([100, 25], [100 * (lead - 1e-5), 0]), KEY) == 1


def test_epsilon_greedy_explores_over_all_arms():
    found = shares(pc.bandits.epsilon_greedy(2, epsilon=0.4), tally([5, 5], [1, 4]))
    np.testing.assert_allclose(found, [0.2, 0.8], atol=0.03)


def test_thompson_pulls_an_arm_as_often_as_it_is_best():
    # Beta(2, 1) beats Beta(1, 2) with probability 5/6.
    found = shares(pc.bandits.thompson(pc.bandits.beta_prior(2)), tally([1, 1], [1, 0]))
    np.testing.assert_allclose(found, [5 / 6, 1 / 6], atol=0.03)
    # Normal(1, ½) beats Normal(0, ½) with probability Φ(1).
    found = shares(pc.bandits.thompson(pc.bandits.gaussian_prior(2)), tally([1, 1], [2, 0]))
    np.testing.assert_allclose(found, [0.841, 0.159], atol=0.03)


@pytest.mark.parametrize("share", [0.0, 0.7])
def test_top_two_thompson_pulls_as_drawing_again_would(share):
    draws = np.random.default_rng(0).beta([9, 4, 2], [3, 4, 5], (2, 400_000, 3)).argmax(axis=2)
    chances, (leaders, others) = np.bincount(draws[0]) / draws.shape[1], draws
    expected = share * chances
    for leader, chance in enumerate(chances):
        rivals = others[(leaders == leader) & (others != leader)]
        expected += (1 - share) * chance * np.bincount(rivals, minlength=3) / len(rivals)
    policy = pc.bandits.top_two_thompson(pc.bandits.beta_prior(3), leader_share=share)
    np.testing.assert_allclose(shares(policy, tally([10, 6, 5], [8, 3, 1])), expected, atol=0.025)


def test_top_two_thompson_keeps_its_share_once_the_best_arm_is_certain():
    policy = pc.bandits.top_two_thompson(pc.bandits.beta_prior(3))
    found = shares(policy, tally([10**6] * 3, [9e5, 5e5, 1e5]))
    np.testing.assert_allclose(found[0], 0.5, atol=0.03)


@pytest.mark.parametrize(
    ("horizon", "steps", "expected"),
    [
        (90, 30, [6, 6, 6, 6, 6]),  # three rounds, of 5, 3 and 2 arms
        (90, 60, [16, 6, 16, 6, 16]),
        (90, 90, [31, 6, 16, 6, 31]),
        (90, 100, [36, 6, 16, 6, 36]),
        (2, 10, [3, 1, 2, 1, 3]),
    ],
)
def test_successive_halving_worked_by_hand(horizon, steps, expected):
    means = jnp.array([0.9, 0.1, 0.5, 0.2, 0.7])
    policy = pc.bandits.successive_halving(5, horizon)
    state = policy.init(KEY)
    for key in KEYS[:steps]:
        arm = policy.select(state, key)
        state = policy.update(state, arm, means[arm])
    assert state.pulls.tolist() == expected


def test_successive_halving_never_takes_back_a_dropped_arm():
    # In the last round, whose two arms have since fallen below the dropped ones.
    found = shares(pc.bandits.successive_halving(4, 80), tally([10, 21, 10, 20], [4, 5, 4, 5]))
    assert found.tolist() == [0, 0, 0, 1]
    # As the third round starts.
    state = tally([30] * 4 + [10] * 4, [3, 4, 2, 1] + [5] * 4)
    assert shares(pc.bandits.successive_halving(8, 240), state)[1] == 1


@pytest.mark.parametrize("seed", range(6))
def test_minep_pulls_the_arm_of_the_definition(seed):
    rng = np.random.default_rng(seed)
    pulls = (10 ** rng.uniform(0, 4, 4)).astype(int)
    wins = rng.binomial(pulls, [0.6, 0.5, 0.4, 0.4])
    expected = oracles.bernoulli(wins + 0.5, pulls - wins + 0.5)[2].argmin()
    policy = pc.bandits.minep(pc.bandits.beta_prior(4, 0.5, 0.5))
    assert policy.select(tally(pulls, wins), KEY) == expected


def test_a_fraction_counts_as_part_of_a_success_and_more_than_one_is_refused():
    prior = pc.bandits.beta_prior(1)
    policy = pc.bandits.thompson(prior)
    np.testing.assert_allclose(
        prior.posterior(policy.update(policy.init(KEY), 0, 0.25)), [[1.25], [1.75]]
    )
    with pytest.raises(pc.InputError, match=r"in \[0, 1\]"):
        policy.update(policy.init(KEY), 0, 1.5)


def test_the_gaussian_posterior_worked_by_hand():
    prior = pc.bandits.gaussian_prior(1, 1, 2, noise_std=4)
    # Precisions 1/4 and 12/16 add up to 1.
    np.testing.assert_allclose(prior.posterior(tally([12], [24])), [[1 / 4 + 24 / 16], [1]])


def test_a_tally_goes_on_counting_beyond_float32():
    start = tally([2**25], [2**25])
    end = jax.lax.fori_loop(0, 1001, lambda _, seen: seen.add(jnp.int32(0), 0.75), start)
    assert end.failures[0] == 1001 * 0.25
