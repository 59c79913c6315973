import numpy as np
import pytest

from experiments import stopping_rule
from experiments.stopping_rule import SHARES, by_gap, conversions, orders


@pytest.fixture(autouse=True)
def fewer_looks(monkeypatch):
    monkeypatch.setattr(stopping_rule, "GROWTH", 0.05)
    monkeypatch.setattr(stopping_rule, "GAPS", (2, 4, 10))


@pytest.mark.parametrize(
    ("draw", "rate", "arms"),
    [
        (conversions, 0.5, "2 equal"),
        (conversions, 0.001, "1 to 100"),
        (conversions, 0.1, "5 unequal"),
        (orders, 0.02, "2 equal"),
    ],
)
def test_the_mean_loss_is_within_the_tolerance_at_each_gap(draw, rate, arms):
    assert 0.2 < by_gap(draw, rate, SHARES[arms], None, 800, seed=1).mean_loss.max() < 1


def test_it_does_not_get_safe_by_never_stopping():
    rates = np.random.default_rng(0).beta(100, 900, (2000, 2))
    assert np.median(stopping_rule.tested(conversions, rates, (1, 1), 0.001, 1).trials) < 3800
