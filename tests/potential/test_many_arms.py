"""Past a dozen arms, the panels are no longer cut wherever an arm asks."""

import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from tests.potential import bandit_oracles as oracles

pytestmark = pytest.mark.usefixtures("optimised")

ARMS = 1000
# A few kinds of arm, repeated, keep the oracle quick. The first may stand alone.
CROWDS = {
    "flat": [(1, 1), (1, 1)],
    "rare": [(0.5, 1e6), (0.5, 9e5)],
    "sure": [(1e3, 1), (700, 0.5)],
    "barely tried": [(30, 9), (1, 1), (2, 1), (1, 2)],
    "one narrow leader": [(9e5, 1e5), (1, 5), (30, 70)],
    "a prior of hardly any weight": [(0.02, 0.02), (0.02, 4)],
}


@pytest.mark.parametrize("kinds", CROWDS.values(), ids=CROWDS)
def test_a_thousand_bernoulli_arms_match_the_definition(kinds):
    arms = np.float32([kinds[0], *np.resize(kinds[1:], (ARMS - 1, 2))]).T
    potential, _, lookahead = oracles.bernoulli(*arms)
    chances, losses = oracles.bernoulli_decisions(*arms)
    np.testing.assert_allclose(pc.potential.bernoulli(*arms), potential, rtol=2e-5)
    found = pc.potential.bernoulli_lookahead(*arms)
    np.testing.assert_allclose(found, lookahead, rtol=0, atol=2e-5 * abs(lookahead).max())
    assert abs(pc.potential.bernoulli_probability_best(*arms) - chances).sum() < 2e-5
    np.testing.assert_allclose(pc.potential.bernoulli_expected_loss(*arms), losses, rtol=2e-5)


@pytest.mark.parametrize("decades", [0.1, 2, 6])
@pytest.mark.parametrize("deviations_behind", [0, 3])
def test_distinct_gaussians_of_every_width_match_the_definition(decades, deviations_behind):
    rng = np.random.default_rng(0)
    std = np.float32(10 ** rng.uniform(-decades, 0, 60))
    mean = np.float32(rng.normal(-deviations_behind, 1, 60) * std)
    np.testing.assert_allclose(pc.potential.gaussian(mean, std), oracles.gaussian(mean, std), 2e-5)
    _, losses = oracles.gaussian_decisions(mean, std)
    np.testing.assert_allclose(pc.potential.gaussian_expected_loss(mean, std), losses, rtol=2e-5)


def test_the_greatest_of_many_rare_rates_has_a_closed_form():
    # 1 − θ is U^(1/b), so the least of k has the mean Π i/(i + 1/b).
    b = 1000
    greatest = 1 - np.prod(1 / (1 + 1 / (b * np.arange(1, ARMS + 1))))
    losses = pc.potential.bernoulli_expected_loss(np.ones(ARMS), np.full(ARMS, b))
    np.testing.assert_allclose(losses, greatest - 1 / (1 + b), rtol=1e-6)


def test_one_bad_arm_among_many_makes_all_nan():
    beta = np.ones(ARMS, np.float32)
    alpha = np.r_[np.float32(-1), beta[1:]]
    assert np.isnan(jax.jit(pc.potential.bernoulli_lookahead)(alpha, beta)).all()


def test_a_decision_among_a_thousand_arms_needs_little_memory():
    arms = np.ones((2, ARMS), np.float32)
    compiled = jax.jit(pc.potential.bernoulli_lookahead).lower(*arms).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 100e6
