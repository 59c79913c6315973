"""An altered table is refused, and one that was only saved again is not."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pseudocount_jax as pc
from pseudocount_jax.folder.positions import Position, checkpoint_path, write_position
from pseudocount_jax.folder.writer import NewRows, RunWriter

FORMAT_1 = Path(__file__).parents[1] / "data" / "format_1" / "a2c"
SETTINGS = {
    "env": "maze", "agent": "ppo", "bonus": "none", "preset": "quick", "seeds": 2, "first_seed": 0,
    "frames": 15_000,
}  # fmt: skip


@pytest.fixture
def finished(tmp_path):
    """Two seeds of 1,500 episodes with random returns."""
    writer = RunWriter(tmp_path, SETTINGS, diagnostics=[], has_rooms=False, is_shared=False)
    writer.start_from({})
    for seed, returns in enumerate(np.random.default_rng(0).normal(100, 30, (2, 1500))):
        episodes = {"seed": [seed] * 1500, "frame": np.arange(10, 15_001, 10), "return": returns}
        episodes["length"] = [10] * 1500
        metrics = {"seed": seed, "frame": 15_000, "loss": np.nan, "bonus": 0.1234567}
        writer.append([NewRows(seed=seed, episodes=episodes, metrics=metrics, pictures={})])
        position = Position(seed=seed, frame=15_000, episode_rows=1500, metric_rows=1)
        position.recent_scores = returns[-100:].tolist()
        write_position(checkpoint_path(tmp_path, seed, 15_000) / "position.json", position)
    writer.finish()
    return tmp_path


def rewrite(path, change, **options):
    change(pd.read_csv(path)).to_csv(path, index=False, **options)


def with_cell(row, column, value):
    def change(table):
        table.loc[row, column] = value
        return table

    return change


def with_two_returns_swapped(table):
    table.loc[[0, 1], "return"] = table["return"][[1, 0]].to_numpy()
    return table


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"sep": ";"},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"float_format": "%.6g"},
    ],
    ids=str,
)
def test_a_table_that_was_sorted_and_saved_again_scores_the_same(options, finished):
    before = pc.runs.load(finished).final_scores()
    rewrite(finished / "episodes.csv", lambda table: table.sort_values("return"), **options)
    rewrite(finished / "metrics.csv", lambda table: table.iloc[::-1, ::-1], **options)
    np.testing.assert_allclose(pc.runs.load(finished).final_scores(), before, rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[:2250], "750 rows of seed 1, and the run wrote 1500"),
        (lambda table: table[:0], "0 rows of seed 0"),
        (lambda table: table.drop(7), "1499 rows of seed 0"),
        (lambda table: pd.concat([table, table[-1:]]), "1501 rows of seed 1"),
        (with_cell(1700, "return", 0), "'return' between frame 10010 of seed 0 and frame 5000 of"),
        (with_cell(3, "frame", 41), "changed or rounded 'frame'"),
        (lambda table: table.assign(**{"return": np.sort(table["return"])}), "'return'"),
        (with_two_returns_swapped, "'return'"),
        (lambda table: table.round(), "changed or rounded 'return'"),
    ],
)
def test_a_finished_run_knows_what_it_wrote(change, message, finished):
    shutil.rmtree(finished / "checkpoints")
    rewrite(finished / "episodes.csv", change)
    with pytest.raises(pc.InputError, match=rf"episodes\.csv has .*{message}"):
        pc.report.compare(finished)


def test_so_it_does_of_its_metrics(finished):
    rewrite(finished / "metrics.csv", with_cell(0, "bonus", 0.2))
    with pytest.raises(pc.InputError, match=r"metrics\.csv has a changed or rounded 'bonus'"):
        pc.runs.load(finished)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[:2250], "750 rows of seed 1 up to frame 15000, where .* 1500"),
        (with_cell(2990, "return", 0), "among seed 1's last"),
    ],
)
def test_an_unfinished_run_is_held_to_its_checkpoints(change, message, finished):
    (finished / "finished.json").unlink()
    with open(finished / "episodes.csv", "a") as file:
        file.write("0,15010,3,10\n")
    assert len(pc.runs.load(finished).episodes["seed"]) == 3001
    rewrite(finished / "episodes.csv", change)
    with pytest.raises(pc.InputError, match=message):
        pc.runs.load(finished)


@pytest.mark.parametrize("name", ["episodes.csv", "metrics.csv"])
@pytest.mark.parametrize("has_checkpoints", [True, False])
def test_a_cut_table_of_format_1_is_refused(name, has_checkpoints, tmp_path):
    ignored = shutil.ignore_patterns(*["checkpoints"] * (not has_checkpoints))
    folder = shutil.copytree(FORMAT_1, tmp_path / "run", ignore=ignored)
    assert len(pc.runs.load(folder).episodes["seed"]) == 6
    rewrite(folder / name, lambda table: table[:-1])
    with pytest.raises(pc.InputError, match=name):
        pc.runs.load(folder)
