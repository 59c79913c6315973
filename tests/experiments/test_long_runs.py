from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pseudocount_jax as pc
from experiments import long_run_tables, long_runs
from experiments.long_run_tables import SEED, merged, shipped, tabulate
from tests.report.folders import write_run

MANUAL = (Path(__file__).parents[2] / "docs/results.md").read_text("utf-8")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Writes a run whose seeds, from 300, have these scores and rooms."""
    monkeypatch.setattr(long_run_tables, "EVERY", 400)

    def write(label, scores, rooms, env="MontezumaRevenge", **more):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        write_run(folder, scores, label=label, env=env, first_seed=300, **more)
        for seed, own in enumerate(rooms, 300):
            (pictures := folder / "rooms" / str(seed)).mkdir(parents=True)
            for room in own:
                np.save(pictures / f"{room}.npy", np.zeros((2, 2), np.uint8))
        return pc.runs.load(folder)

    return write


def rows(table):
    return table.drop(columns="game").to_numpy().tolist()


def test_each_seed_keeps_its_own_curve_as_far_as_it_has_come(run):
    runs = [
        run("PPO with CTS", [1, 2], [[1, 2, 6], [1, 0]], reached=[1000, 700]),
        run("DQN", [9], [[1]]),
    ]
    tables = tabulate(runs)
    assert rows(tables.curves) == [
        ["PPO with CTS", 300, 400, 1, 2],
        ["PPO with CTS", 300, 800, 1, 3],
        ["PPO with CTS", 301, 400, 2, 2],
        ["DQN", 300, 400, 9, 2],
        ["DQN", 300, 800, 9, 3],
    ]
    other_game = run("PPO with CTS", [30], [], env="Freeway")
    assert long_runs.best_seed([*runs, other_game]) == (runs[0].folder, 301)

    ours, dqn, _, scores = long_runs.figure_3(*tables, list(long_runs.METHODS)).axes
    lines, labels = scores.get_legend_handles_labels()
    assert labels[:2] == ["PPO with CTS", "DQN"]
    assert [line.get_ydata()[-1] for line in lines] == [1, 9, 2461]
    assert [(text.get_position(), text.get_text()) for text in ours.texts] == [
        ((-1, 0.5), "1"),
        ((0, 0.5), "2"),
        ((1, 0.5), "1"),
        ((1, 1.5), "1"),
    ]
    assert ours.get_title() == "PPO with CTS\n3 and 2 rooms"
    assert dqn.get_title() == "DQN\n1 room"


def test_a_seed_is_replaced_whole_and_only_by_a_run_that_went_as_far(run):
    old = [
        run("PPO", [1, 2], [[0], [1]], reached=[400, 800]),
        run("DQN", [3], [[2]], reached=[400]),
    ]
    new = [run("PPO", [4, 5, 6], [[3], [4], [5]], reached=[800, 400, 400])]
    curves, rooms = merged(tabulate(old), tabulate(new))
    assert [row[:4] for row in rows(curves)] == [
        ["DQN", 300, 400, 3],
        ["PPO", 300, 400, 4],
        ["PPO", 300, 800, 4],
        ["PPO", 301, 400, 2],
        ["PPO", 301, 800, 2],
        ["PPO", 302, 400, 6],
    ]
    assert rows(rooms) == [["DQN", 300, 2], ["PPO", 300, 3], ["PPO", 301, 1], ["PPO", 302, 5]]


def test_the_shipped_plans_have_as_many_rooms_as_the_shipped_curves():
    curves, rooms = shipped()
    planned = rooms.groupby(SEED).size()
    counted = curves.groupby(SEED)["rooms"].last()[planned.index]
    pd.testing.assert_series_equal(planned, counted.astype(int), check_names=False)


def test_the_manual_says_how_far_each_shipped_seed_has_come():
    for row in shipped().curves.groupby(SEED).tail(1).itertuples():
        rooms = "" if pd.isna(row.rooms) else f" {row.rooms}"
        cells = f"{row.game} | {row.method} | {row.seed} | {row.frame / 1e6:g}M | {row.score:,.1f}"
        assert f"| {cells} |{rooms} |" in MANUAL
