import numpy as np

from experiments import stopping_rule
from experiments.tabular import seed_keys


def test_under_the_right_prior_the_rule_loses_what_it_states(monkeypatch):
    monkeypatch.setattr(stopping_rule, "LOOKS", np.array([2.0, 5, 10, 40]))
    monkeypatch.setattr(stopping_rule, "TOLERANCES", [0.03])
    scenario = stopping_rule.Scenario(truth=(2, 3), prior=(2, 3))
    (row,) = stopping_rule.outcomes(scenario, seed_keys(range(2000))).itertuples()
    assert abs(row.mean_loss - row.mean_stated) < 3 * row.its_standard_error < row.mean_stated / 3
