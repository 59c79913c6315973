import dataclasses
import itertools
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from experiments.comparison import protocol
from experiments.comparison.__main__ import STORED, main
from experiments.comparison.summary import ALL, as_markdown, overlaid, summarise
from experiments.comparison.tasks import TASKS
from pseudocount_jax.agents import PPOConfig
from pseudocount_jax.runs.training.config import configure

ROOT = Path(__file__).parents[2]


def rows_of(bonus, task, scores, seeds=(100, 101)):
    columns = {"task": task, "bonus": bonus, "seed": seeds, "score": scores, "coverage": 0.5}
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def stored():
    return summarise(pd.read_csv(STORED))


@pytest.mark.parametrize(
    ("task", "curves", "tried", "chosen"),
    [
        ("fixed-world", {0.3: 0.2, 3.0: 0.1}, 4, 0.3),
        ("fixed-world", {}, 4, 3.0),
        ("no-reward", {}, 0, 1.0),
    ],
)
def test_beta_is_chosen_on_some_seeds_and_reported_on_others(
    monkeypatch, task, curves, tried, chosen
):
    def trial(out, task, bonus, beta, seeds):
        measures = {"mean_of_curve": curves.get(beta, 0), "coverage": beta / 3}
        return pd.DataFrame({"beta": beta, "seed": seeds} | measures)

    monkeypatch.setattr(protocol, "trial", trial)
    rows = protocol.tuned_and_measured(None, task, "cts")
    reported = rows[rows.seed >= 100]
    assert reported[["beta", "seed"]].to_numpy().tolist() == [[chosen, s] for s in range(100, 108)]
    assert rows[rows.seed < 100].groupby("beta").seed.apply(list).tolist() == [[0, 1]] * tried


def test_the_summary_leaves_out_tuning_seeds_and_means_that_lack_a_task():
    tables = [rows_of("cts", task, [9, 0.2, 0.4], [0, 100, 101]) for task in list(TASKS)[:-1]]
    tables += [rows_of("cts", "no-reward", 0), rows_of("a", "fixed-world", 1)]
    assert as_markdown(summarise(pd.concat(tables))).splitlines()[2:] == [
        "| `cts` |" + " 0.30 (50%) |" * 5 + " (50%) | 0.30 (50%) |",
        "| `a` | 1.00 (50%) |" + "  |" * 6,
    ]


def test_new_rows_replace_only_those_of_their_own_bonus_and_task():
    old = pd.concat(rows_of(bonus, task, 0) for bonus in "ab" for task in "xy")
    rows = overlaid([old, rows_of("b", "x", [1], [100])])
    assert rows.groupby(["bonus", "task"]).score.apply(list).to_dict() == {
        ("a", "x"): [0, 0],
        ("a", "y"): [0, 0],
        ("b", "x"): [1],
        ("b", "y"): [0, 0],
    }


def test_every_run_has_the_same_agent_and_a_normalised_bonus():
    agents = set()
    for task, bonus in itertools.product(TASKS, protocol.BONUSES):
        values = configure(**protocol.settings_of(task, bonus), beta=0.25).values
        agents.add(tuple(values.get(field.name) for field in dataclasses.fields(PPOConfig)))
        is_wrapped = protocol.normalised(bonus) != bonus
        is_own = bool(values.get("bonus_normalise") or values.get("rnd_normalise"))
        assert is_wrapped + is_own == (bonus != "none")
    assert len(agents) == 1


def test_the_stored_table_is_whole_and_is_the_one_in_the_docs(stored):
    table = pd.read_csv(STORED)
    seeds = table[table.seed >= 100].groupby(["task", "bonus"]).seed.apply(list).to_dict()
    assert seeds == {key: [*range(100, 108)] for key in itertools.product(TASKS, protocol.BONUSES)}
    assert as_markdown(stored) in (ROOT / "docs/comparison.md").read_text("utf-8")


@pytest.mark.parametrize("task", TASKS)
def test_each_task_tells_the_bonuses_apart(stored, task):
    measure = "score" if TASKS[task].has_reward else "coverage"
    own = stored[(stored.task == task) & (stored.measure == measure) & (stored.bonus != "none")]
    assert (own.low > own.high.min()).sum() >= 3
    assert (own.high < own.low.max()).sum() >= 3


def test_an_unknown_bonus_is_refused_before_anything_is_trained(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(sys, "argv", ["", "--out", str(tmp_path), "--bonus", "cts", "ctz"])
    with pytest.raises(SystemExit):
        main()
    assert "ctz" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_one_flag_adds_a_bonus_beside_the_stored_results(tmp_path, monkeypatch):
    (tmp_path / "mylab.py").write_text(
        "import pseudocount_jax as pc\n"
        "def exact(env, *, beta=1.0):\n"
        "    return pc.bonus.simhash(beta, exact=True, layout='vector')\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-m", "experiments.comparison", "--tasks", "fixed-world"]
    printed = subprocess.check_output([*command, "--bonus", "mylab:exact"], cwd=tmp_path, text=True)
    assert "| `cts` |" in printed
    assert "| `mylab:exact` |" in printed
    own = summarise(pd.read_csv(tmp_path / "runs/comparison/comparison.csv"))
    assert ALL not in set(own.task)
    assert own[own.measure == "coverage"]["mean"].item() > 0.8
    assert (tmp_path / "runs/comparison/bonuses.png").exists()
