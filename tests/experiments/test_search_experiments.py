import pytest

import pseudocount_jax as pc
from experiments import from_route, search

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("broadcasting")]


def test_a_searchs_row_is_the_last_of_its_folder(tmp_path):
    pytest.importorskip("ale_py")
    (row,) = search.progress_of(tmp_path, "Frostbite", "random", 3, 8000).itertuples()
    last = (tmp_path / "Frostbite/random/3/search.csv").read_text().split()[-1].split(",")
    assert (row.frame, row.best_score) == (8000, float(last[2]))
    assert row.best_score > 0


def test_a_policys_row_has_the_routes_score_apart_from_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(from_route, "GAME", "maze")
    (row,) = from_route.scored(tmp_path, 3, 10_000, 2000, 4).itertuples()
    assert (row.route_score, row.policy_mean) == (1, 0)
    assert pc.runs.load(tmp_path / "3/policy").seeds == [3]
