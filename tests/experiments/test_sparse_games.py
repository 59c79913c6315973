from pathlib import Path

import pandas as pd

import pseudocount_jax as pc
from experiments import sparse_games
from tests.report.folders import write_run


def test_each_seed_of_each_job_keeps_its_own_curve(tmp_path):
    def job(name, scores, first_seed):
        return pc.runs.load(write_run(tmp_path / name, scores, first_seed=first_seed))

    runs = {"cts": [job("a", [1, 2], 200), job("b", [9], 202)], "none": [job("c", [0, 5, 7], 200)]}
    table = sparse_games.tabulate("Pong", runs, 1000)
    last = table[table["frame"] == 1000]
    assert last[["bonus", "seed", "score"]].to_numpy().tolist() == [
        ["cts", 200, 1],
        ["cts", 201, 2],
        ["cts", 202, 9],
        ["none", 200, 0],
        ["none", 201, 5],
        ["none", 202, 7],
    ]
    assert set(table["rooms"][table["frame"] == 400]) == {2}
    medians = sparse_games.draw(table).axes[1].get_legend_handles_labels()
    assert [(line.get_ydata()[-1], label) for line, label in zip(*medians, strict=True)] == [
        (2, "CTS bonus"),
        (5, "No bonus"),
    ]


def test_the_manuals_table_is_that_of_the_kept_results():
    root = Path(__file__).parents[2]
    manual = (root / "docs" / "results.md").read_text(encoding="utf-8")
    table = pd.read_csv(root / "experiments" / "results" / "MontezumaRevenge-2M.csv")
    for bonus, label in {"cts": "with the bonus", "none": "without"}.items():
        for column in ("rooms", "score"):
            last = table[column][(table["bonus"] == bonus) & (table["frame"] == 2_000_000)]
            cells = " | ".join(f"{value:.0f}" for value in [*last, last.median()])
            assert f"| {column.capitalize()}, {label} | {cells} |" in manual
    long = pd.read_csv(root / "experiments" / "results" / "MontezumaRevenge-20M.csv")
    for millions in (10, 20):
        (row,) = long[long["frame"] == millions * 10**6].itertuples()
        assert f"| {millions}M | {row.rooms} | {row.score:,.0f} |" in manual
