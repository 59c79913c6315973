"""Reports of other measures than the score, and of other programs' results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.report import compare
from tests.report.folders import write_run

HEADER = ["game", "method", "seed", "frame", "return"]


@pytest.fixture
def runs(tmp_path):
    """Episodes end at frames 5, 10, 15 and 20. One seed's never do."""
    write_run(tmp_path / "runs/a", [[0, 2, 4, 2], [0, 0, 0, 0], []], frames=20, label="slow")
    write_run(tmp_path / "runs/b", [[1, 1, 1, 1], [3, 0, 0, 0]], frames=20, label="fast", beta=2)
    return tmp_path / "runs"


def test_a_seed_that_never_gets_a_reward_is_counted_and_sooner_is_better(runs, tmp_path):
    assert main(["report", str(runs), "--metric=First reward", f"--out={tmp_path}/out"]) == 0
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert summary[["seeds", "never"]].to_numpy().tolist() == [[3, 2], [2, 0]]
    assert_allclose(summary["score"], [(10 + 20 + 20) / 3, 5])
    pairs = pd.read_csv(tmp_path / "out/improvement.csv").set_index("method")["probability"]
    assert pairs.to_dict() == {"fast": 1, "slow": 0}
    assert "(2 never)" in (tmp_path / "out/summary.tex").read_text()
    assert "# Frames to the first reward at 20" in (tmp_path / "out/report.md").read_text()
    assert (tmp_path / "out/iqm.pdf").exists()


def test_a_reward_at_the_very_last_frame_is_one(tmp_path):
    run = write_run(tmp_path / "run", [[0, 1]], frames=10)
    assert compare(run, metric="first_reward").summary["never"].tolist() == [0]


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        # The curves are 0, 1, 2, 2 and 3, 1.5, 1, 0.75, and the first value holds from frame 0.
        ({"metric": "auc"}, [(5 + 10) / 20, 0, 1, (30 + 7.5 + 5) / 20]),
        ({"metric": "auc", "frames": 12}, [2 / 12, 0, 1, (30 + 3) / 12]),
        ({"metric": "solved", "solved_at": 1}, [1, 0, 0, 1, 0]),
        ({"metric": "length"}, [5] * 4),
        ({"metric": "loss"}, [0.5] * 5),
    ],
)
def test_each_metric_by_hand(runs, options, wanted):
    assert_allclose(compare(runs, **options).scores["score"], wanted)


def test_a_runs_last_row_counts_though_it_passes_the_frames(tmp_path):
    run = write_run(tmp_path / "run", [1], frames=20, reached=[25])
    assert compare(run, metric="bonus").summary["score"].tolist() == [0.1]


def test_the_best_setting_is_the_soonest(tmp_path):
    for beta, returns in ((1, [0, 0, 1]), (2, [0, 1, 1])):
        write_run(tmp_path / str(beta), [returns] * 3, frames=15, beta=beta)
    best = compare(tmp_path, metric="first_reward").best
    assert best[["setting", "score"]].to_numpy().tolist() == [["beta=2", 10]]


def test_the_crafter_score_is_of_rates_over_episodes():
    table = pd.DataFrame([["Craftax", "m", 0, frame, 1] for frame in (1, 2, 3, 4)], columns=HEADER)
    table = table.assign(**{"achievement/wood": [1, 1, 0, 0], "achievement/iron": 0})
    assert_allclose(compare(table, metric="crafter_score").summary["score"], np.sqrt(51) - 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "lenght"}, "Unknown metric 'lenght'.*length"),
        ({"metric": "solved"}, "`solved_at`"),
        ({"metric": "monitor"}, "has logged no monitor"),
    ],
)
def test_a_metric_that_cannot_be_had_is_refused(runs, options, message):
    with pytest.raises(pc.InputError, match=message):
        compare(runs, **options)


def test_a_monitor_makes_no_other_method_but_two_are_no_one_yardstick(tmp_path):
    for seed, beta in enumerate((1, 2)):
        run = write_run(
            tmp_path / str(seed), [1], first_seed=seed, monitor="rnd", monitor_beta=beta
        )
        pd.read_csv(run / "metrics.csv").assign(monitor=1).to_csv(run / "metrics.csv", index=False)
    assert compare(tmp_path).summary["seeds"].tolist() == [2]
    with pytest.raises(pc.InputError, match="different monitors"):
        compare(tmp_path, metric="monitor")


@pytest.mark.parametrize("metric", ["score", "auc", "first_reward"])
def test_our_own_episodes_as_a_table_give_our_own_numbers(tmp_path, metric):
    returns = np.random.default_rng(0).integers(-9, 3, (3, 200)).tolist()
    run = write_run(tmp_path / "run", returns, env="MontezumaRevenge", label="ours")
    table = pd.read_csv(run / "episodes.csv").sample(frac=1, random_state=0).sort_values("seed")
    table = table.assign(game="ALE/montezuma_revenge-v5", method="theirs", steps=3, reward=7)
    ours, theirs = compare(run, table, metric=metric).summary.to_dict("records")
    assert ours | {"method": "theirs", "rooms": 0} == pytest.approx(
        theirs | {"rooms": 0}, nan_ok=True
    )


def test_a_file_as_a_spreadsheet_saves_it_and_a_curve_that_is_already_averaged(tmp_path):
    path = tmp_path / "results.csv"
    rows = ["Env;Algorithm;Seed;Frames;Score;Note", "Pong;=A;s1;10;1,5;x", "pong;=A;s1;20;2,5;"]
    path.write_text("\r\n".join([*rows, "Pong;=A;s2;20;4,5;y"]), "utf-16")
    assert main(["report", str(path), f"--out={tmp_path}"]) == 0
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary[["method", "seeds", "score"]].to_numpy().tolist() == [["'=A", 2, 3.5]]
    with pytest.raises(pc.InputError, match="would overwrite"):
        compare(path.rename(tmp_path / "scores.csv"), out=tmp_path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("game,method,seed,step,timestep,return\nPong,a,0,1,4,1", "could be the frame"),
        ("game,method,frame,return\nPong,a,1,1", "no column 'seed'"),
        ("game,method,seed,frame,return\nPong,a,0,1,1\nPong,a,0,2,", "row 3 has no return"),
        ("game,method,seed,frame,return\nPong,a,0,1,high", "in row 2"),
        ("game,method,seed,frame,return\nPong,a,0,0.5,1", "frame of row 2 is no whole number"),
        ("game,method,seed,frame,score\nPong,a,0,1,1\nPong,a,0,1,2", "second score"),
    ],
)
def test_a_table_that_is_unclear_is_refused(tmp_path, rows, message):
    (tmp_path / "results.csv").write_text(rows)
    with pytest.raises(pc.InputError, match=message):
        compare(tmp_path / "results.csv")
