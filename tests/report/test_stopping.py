"""The rule by which `pseudocount potential` stops."""

import numpy as np
import pandas as pd
import pytest

from pseudocount_jax import potential
from tests.report.test_reading_logs import TOTALS, decide  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize("settings", [{}, {"prior": "1 1"}])
@pytest.mark.parametrize("rival", ["0,0", "5,0", "3,3", "60,9"])
def test_an_arm_with_next_to_no_trials_is_never_chosen(decide, rival, settings):
    found = decide(TOTALS + f"old,50000,600\nnew,{rival}\n", **settings)
    assert (found.choice, found.may_stop) == ("old", False)
    assert "'new'" in found.verdict


def test_a_stray_arm_that_holds_a_test_up_is_named(decide):
    log = TOTALS + "old,50000,1000\nnew,50000,1250\n(not set),1,0\n"
    assert "'(not set)' (1). The others are decided" in decide(log).verdict
    assert decide(log, arms=["old", "new"]).verdict.startswith("You may stop, and choose 'new'")


def test_a_risk_worked_by_hand(decide):
    # The smoothed rates are 0.2, 0.1 and 0.2, so both rivals' variance is the leader's 0.16.
    found, variance = decide(TOTALS + "A,998,199\nB,998,99\nC,998,199\n"), 2 * 0.16 / 998
    assert found.loss == pytest.approx(0.21 * variance / 0.1 + 0.3 * variance**0.5)


def test_lower_is_better_is_the_same_test_with_its_outcomes_swapped(decide):
    lower = decide(TOTALS + "A,900,90\nB,700,50\n", lower_is_better=True, prior="2 9")
    swapped = decide(TOTALS + "A,900,810\nB,700,650\n", prior="9 2")
    assert (lower.choice, lower.loss, lower.tolerance) == ("B", swapped.loss, swapped.tolerance)
    np.testing.assert_allclose(lower.arms.estimate, 1 - swapped.arms.estimate)
    times = decide("arm,n,mean,std\nA,500,9,1\nB,500,7,1\n", lower_is_better=True)
    assert (times.choice, times.may_stop, times.arms.estimate.tolist()) == ("B", True, [9, 7])


@pytest.mark.parametrize(("lead", "may_stop"), [(0.01, False), (1, True)])
def test_the_unit_of_the_rewards_changes_no_decision(decide, lead, may_stop):
    def in_units(unit):
        log = pd.DataFrame(
            {"arm": ["A", "B"], "n": [200, 3000], "mean": [4 + lead, 4], "std": [1, 0.3]}
        )
        return decide(log.assign(**unit * log[["mean", "std"]]))

    errors, noise = np.array([1, 0.3]) / np.sqrt([200, 3000]), np.array([1, 0.3])
    wanted = np.argmin(potential.gaussian_lookahead([lead, 0], errors, noise))
    for unit in (1e-6, 1, 1e6):
        found = in_units(unit)
        assert (found.may_stop, found.next_arm) == (may_stop, "AB"[wanted])
        assert found.loss / unit == pytest.approx(in_units(1).loss)


def test_minep_weighs_each_arms_noise_in_the_unit_of_its_posterior(decide):
    for unit in (1e-6, 1e6):
        log = pd.DataFrame(
            {"arm": ["A", "B"], "n": [40_000, 25], "mean": 0, "std": [400 * unit, 5 * unit]}
        )
        assert decide(log).next_arm == "B"


def test_the_default_tolerance_is_no_large_share_of_a_rare_rate(decide):
    assert decide(TOTALS + "A,4999,499\nB,4999,500\n").tolerance == 0.001
    assert decide(TOTALS + "A,4999,4\nB,4999,5\n").tolerance == pytest.approx(0.0001)


def test_a_few_orders_decide_nothing(decide):
    revenue = np.zeros(2000)
    revenue[[0, 2, 4]] = 50, 60, 70
    found = decide(pd.DataFrame({"arm": ["A", "B"] * 1000, "revenue": revenue}), tolerance=0.05)
    assert not found.may_stop
