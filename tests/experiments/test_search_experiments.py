from pathlib import Path

import pandas as pd
import pytest

import pseudocount_jax as pc
from experiments import from_route, search

pytestmark = pytest.mark.usefixtures("broadcasting")
ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/results.md").read_text("utf-8")


def cells(*values):
    return " | ".join(f"{value:,.0f}" for value in values)


def test_the_manuals_tables_of_searches_are_those_of_the_kept_results():
    last = pd.read_csv(ROOT / "experiments/results/searches.csv").query("frame == frames")
    manual = MANUAL.replace("**", "")
    for (method, frames), rows in last.query("game == 'MontezumaRevenge'").groupby(
        ["method", "frames"]
    ):
        for column in rows.sort_values("seed")[["rooms", "best_score"]].to_numpy().T:
            name = f"`{method}` | {frames // 10**6}M"
            assert f"{name} | {cells(*column, pd.Series(column).median())} |" in manual
    for game, rows in last.query("game != 'MontezumaRevenge'").groupby("game"):
        found = rows.groupby("method")[["best_score", "rooms"]].median()
        found = found.loc[["default", "one-life", "cells", "random"]].dropna(axis=1)
        for name, column in found.rename(columns={"best_score": "score"}).items():
            assert f"| {game}, {name} | {cells(*column)} |" in manual


def test_the_manuals_table_of_policies_is_that_of_the_kept_results():
    for row in pd.read_csv(ROOT / "experiments/results/from_route.csv").itertuples():
        mean = f"{cells(row.policy_mean)} ± {cells(row.policy_error)}"
        assert f"| {row.seed} | {row.past_death:g} | {cells(row.route_score)} | {mean} |" in MANUAL


@pytest.mark.slow
def test_a_searchs_row_is_the_last_of_its_folder(tmp_path):
    pytest.importorskip("ale_py")
    (row,) = search.progress_of(tmp_path, "Frostbite", "random", 3, 8000).itertuples()
    last = (tmp_path / "Frostbite/random/3/search.csv").read_text().split()[-1].split(",")
    assert (row.frame, row.best_score) == (8000, float(last[2]))
    assert row.best_score > 0


@pytest.mark.slow
def test_a_policys_row_has_the_routes_score_apart_from_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(from_route, "GAME", "maze")
    (row,) = from_route.scored(tmp_path, 3, 10_000, 2000, 4).itertuples()
    assert (row.route_score, row.policy_mean) == (1, 0)
    assert pc.runs.load(tmp_path / "3/policy").seeds == [3]
