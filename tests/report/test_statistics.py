import numpy as np
import pytest
import scipy.stats

from pseudocount_jax.report.statistics import interquartile_mean, mean, probability_of_improvement


def arrays(*games):
    return [np.array(game, float) for game in games]


def test_the_interquartile_mean_by_hand():
    assert interquartile_mean(arrays([100, 0, 1, 2], [3, -50, 4, 9])).value == (1 + 2 + 3 + 4) / 4
    assert interquartile_mean(arrays([1, 2, 6], [7, 100])).value == 5  # a quarter of 5 is 1


def test_games_are_never_resampled():
    assert interquartile_mean(arrays([0, 0], [1, 1], [5, 5], [9, 9])) == (3, 3, 3)


def test_the_intervals_of_cases_small_enough_to_count():
    # Four draws of (0, 0, 0, 1) hold three 1s or more 5.1% of the time, and four 0.4%.
    assert mean(np.array([0.0, 0, 0, 1])) == (0.25, 0, 0.75)
    assert interquartile_mean(arrays([0, 0, 0, 1])) == (0, 0, 1)
    assert probability_of_improvement(arrays([0, 0, 0, 1]), arrays([0.5])) == (0.25, 0, 0.75)


def test_one_seed_gives_no_interval():
    np.testing.assert_equal(tuple(interquartile_mean(arrays([1], [3]))), (2, np.nan, np.nan))


def test_the_probability_of_improvement_by_hand():
    # 1 + 1.5 of 4 pairs in one game, and all in the other. Games weigh alike.
    ours, theirs = arrays([1, 2], [9, 9, 9]), arrays([0, 2], [1])
    assert probability_of_improvement(ours, theirs).value == (2.5 / 4 + 1) / 2
    assert probability_of_improvement(theirs, ours).value == (1.5 / 4) / 2


@pytest.mark.parametrize("seed", range(3))
def test_they_agree_with_scipy(seed):
    chance = np.random.default_rng(seed)
    ours, theirs = (
        [chance.poisson(3 + game, size) + 0.0 for game, size in enumerate(sizes)]
        for sizes in ((5, 9, 7), (6, 6, 8))
    )

    def iqm(*games, axis):
        return scipy.stats.trim_mean(np.concatenate(games, axis), 0.25, axis)

    def improvement(*games, axis):
        shares = [
            scipy.stats.mannwhitneyu(x, y, axis=axis, method="asymptotic").statistic
            / (x.shape[axis] * y.shape[axis])
            for x, y in zip(games[:3], games[3:], strict=True)
        ]
        return np.mean(shares, axis=0)

    for got, oracle, data, tolerance in (
        (interquartile_mean(ours), iqm, ours, 0.1),
        (probability_of_improvement(ours, theirs), improvement, ours + theirs, 0.015),
    ):
        interval = scipy.stats.bootstrap(data, oracle, method="percentile", rng=chance)
        assert got.value == pytest.approx(oracle(*data, axis=0))
        assert got[1:] == pytest.approx(tuple(interval.confidence_interval), abs=tolerance)
