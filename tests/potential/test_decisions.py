import jax
import numpy as np
import pytest
from scipy import stats

import pseudocount_jax as pc
from tests.potential import bandit_oracles as oracles

pytestmark = pytest.mark.usefixtures("optimised")

DECISIONS = {
    "bernoulli": (pc.potential.bernoulli_probability_best, pc.potential.bernoulli_expected_loss),
    "gaussian": (pc.potential.gaussian_probability_best, pc.potential.gaussian_expected_loss),
}


def assert_decides_as_float64(kind, *arms):
    arms = np.float32(arms)
    chances, losses = getattr(oracles, f"{kind}_decisions")(*arms)
    probability_best, expected_loss = DECISIONS[kind]
    np.testing.assert_allclose(probability_best(*arms), chances, rtol=0, atol=1e-5)
    np.testing.assert_allclose(expected_loss(*arms), losses, 5e-5, atol=1e-9 * losses.max())


@pytest.mark.parametrize("rate", [1e-6, 1e-3, 0.1, 0.5, 0.9, 1 - 1e-6])
@pytest.mark.parametrize("fewest", [1, 8e6])
def test_arms_of_one_rate_with_up_to_ten_million_trials(rate, fewest):
    rng = np.random.default_rng(0)
    for _ in range(4):
        trials = np.exp(rng.uniform(np.log(fewest), np.log(1e7), 3)).astype(int)
        successes = rng.binomial(trials, rate)
        assert_decides_as_float64("bernoulli", 1 + successes, 1 + trials - successes)


@pytest.mark.parametrize(
    ("alpha", "beta"),
    [
        ([1, 1, 1], [1, 1, 1]),
        ([0.5, 0.5, 1e7], [0.5, 1e7, 0.5]),
        ([101, 11, 1], [901, 991, 1]),
        ([1e6, 1_000_700, 2], [9e6, 9e6, 5]),
        ([5e6, 500, 3], [5e6, 480, 4]),
    ],
)
def test_hard_betas(alpha, beta):
    assert_decides_as_float64("bernoulli", alpha, beta)


@pytest.mark.parametrize("seed", range(4))
def test_gaussians_of_very_unequal_widths(seed):
    rng = np.random.default_rng(seed)
    std = 10 ** rng.uniform(-4, 0, 3)
    assert_decides_as_float64("gaussian", rng.normal(0, std), std)


@pytest.mark.parametrize("z", [0, 1, 3, 5])
def test_two_gaussians_have_a_closed_form_even_where_the_loss_is_tiny(z):
    mean, std = [7 + 5 * z, 7, -1e3], [3, 4, 1]
    loss = 5 * (stats.norm.pdf(z) - z * stats.norm.sf(z))
    chances = pc.potential.gaussian_probability_best(mean, std)
    np.testing.assert_allclose(chances[:2], stats.norm.cdf([z, -z]), rtol=1e-3, atol=0)
    losses = pc.potential.gaussian_expected_loss(mean, std)
    np.testing.assert_allclose(losses[:2], [loss, loss + 5 * z], rtol=1e-4)


def test_the_loss_tells_a_decided_test_from_a_dead_heat_and_the_potential_does_not():
    decided, heat = ([101, 11], [901, 991]), ([1001, 1001], [9001, 9001])
    assert round(float(pc.potential.bernoulli(*decided)), 4) == 0.0076
    assert round(float(pc.potential.bernoulli(*heat)), 4) == 0.0024
    assert 0 <= pc.potential.bernoulli_expected_loss(*decided).min() < 1e-12
    assert round(float(pc.potential.bernoulli_expected_loss(*heat).min()), 4) == 0.0017


@pytest.mark.parametrize("function", [each for pair in DECISIONS.values() for each in pair])
def test_a_batch_equals_its_rows_and_a_bad_row_is_nan(function):
    first, second = np.float32(
        [[[2, 3, 4], [9, 1, 1], [1, 1, 1]], [[3, 2, 1], [5, 5, 5], [1, 0, 1]]]
    )
    batch = jax.jit(jax.vmap(function))(first, second)
    np.testing.assert_allclose(batch[:2], [function(first[n], second[n]) for n in (0, 1)], 1e-4)
    assert np.isnan(batch[2]).all()
    with pytest.raises(pc.InputError, match="above 0"):
        function(first[2], second[2])
