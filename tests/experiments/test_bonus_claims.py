import numpy as np
import pandas as pd
import pytest

from experiments.bonus_claims import trials
from experiments.bonus_claims.with_agents import CLAIMS
from pseudocount_jax.runs.training.config import configure


def test_a_target_is_reached_where_three_successive_points_begin():
    scores = {"lucky": [0.9, 0.1, 0.9, 0.9, 0.2], "steady": [0.9, 0.1, 0.7, 0.8, 0.75]}
    curves = pd.concat(
        pd.DataFrame({"method": method, "seed": 0, "frame": [1, 2, 3, 4, 5], "score": own})
        for method, own in scores.items()
    )
    found = trials.outcomes(curves, 0.7)
    np.testing.assert_array_equal(found, [[np.nan, 5, 0.2], [3, 5, 0.75]])


def test_every_method_has_valid_settings():
    pytest.importorskip("envpool")
    for claim in CLAIMS.values():
        for settings in claim.methods.values():
            assert configure(**claim.settings | settings).run.agent == "ppo"
