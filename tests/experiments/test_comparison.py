import numpy as np
import pandas as pd
import pytest

from experiments.comparison import __main__ as comparison
from experiments.comparison import figure, suite
from pseudocount_jax.runs.training.config import configure


def test_beta_is_chosen_on_tuning_seeds_and_reported_on_others(monkeypatch):
    def trial(out, task, bonus, beta, seeds, frames):
        return pd.DataFrame({"beta": beta, "seed": seeds, "mean_of_curve": -abs(beta - 0.4)})

    monkeypatch.setattr(comparison, "trial", trial)
    rows = comparison.piece(None, "maze", "cts", suite.Size(1, 2, 3))
    assert rows[rows.seed >= 100][["beta", "seed"]].to_numpy().tolist() == [
        [0.5, seed] for seed in (100, 101, 102)
    ]
    assert sorted(rows[rows.seed < 100].beta) == sorted(2 * suite.BETAS)


def test_the_summary_leaves_out_tuning_seeds_and_bonuses_that_lack_a_task(tmp_path):
    for number, (task, about) in enumerate(suite.TASKS.items()):
        shares = np.array([9, 0.2, 0.4, 1, 1])
        table = {"bonus": ["cts"] * 3 + ["rnd"] * 2, "seed": [0, 100, 101, 100, 101]}
        rows = pd.DataFrame(table | {"score": shares * about.solved, "legacy": task == "maze"})
        rows.head(3 if number else 5).to_csv(tmp_path / f"{task}.csv")
    summary = figure.summarise(tmp_path).set_index(["bonus", "task"])
    assert summary.loc["cts"].score.tolist() == pytest.approx([0.3] * (len(suite.TASKS) + 1))
    assert summary.loc["rnd"].score.tolist() == [1]
    assert summary[summary.legacy].index.tolist() == [("cts", "maze"), ("cts", figure.ALL)]


@pytest.mark.parametrize("task", suite.TASKS)
def test_every_run_of_the_suite_has_valid_settings(task):
    pytest.importorskip("envpool")
    pytest.importorskip("gymnax")
    for bonus in suite.BONUSES:
        config = configure(**suite.settings_of(task, bonus) | {"beta": 0.25})
        assert config.values.get("beta") == (None if bonus == "none" else 0.25)
