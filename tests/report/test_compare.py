import matplotlib
import numpy as np
import pandas as pd
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.folder.positions import Position, failure_path, write_position
from pseudocount_jax.report import paper_figures
from pseudocount_jax.report.baselines import read_baselines
from tests.report.folders import write_run

compare = pc.report.compare


def labels(*folders, **options):
    return compare(*folders, **options).summary["method"].unique().tolist()


def test_games_are_normalised_and_mixed_as_worked_by_hand(tmp_path):
    # Freeway runs from 0 to 29.6, and Boxing from 0.1 to 12.1. Pooyan has no human score.
    write_run(tmp_path / "a", [0, 14.8], env="Freeway", bonus="none")
    write_run(tmp_path / "b", [3.1, 120.1], env="Boxing", bonus="none")
    write_run(tmp_path / "c", [7, 7], env="Pooyan", bonus="none")
    write_run(tmp_path / "d", [29.6, 14.8], env="Freeway", beta=0.1)
    write_run(tmp_path / "e", [24.1, 36.1], env="Boxing", beta=0.1)
    write_run(tmp_path / "f", [7, 7], env="Pooyan", beta=0.1)
    write_run(tmp_path / "g", [1, 2], env="Pong", beta=0.1)
    got = compare(tmp_path)
    assert got.iqm[["method", "games", "trials"]].to_numpy().tolist() == [
        ["bonus=none", 2, 4], ["bonus=cts", 2, 4]
    ]  # fmt: skip
    assert got.iqm["iqm"].tolist() == pytest.approx([(0.25 + 0.5) / 2, (1 + 2) / 2])
    (method, over, games, chance, low, high), reverse = got.improvement.to_numpy()
    assert (method, over, games) == ("bonus=cts", "bonus=none", 3)
    assert chance == pytest.approx((3.5 / 4 + 2 / 4 + 0.5) / 3)
    assert reverse.tolist() == [over, method, 3, 1 - chance, 1 - high, 1 - low]
    assert [note.split(": ")[-1] for note in got.notes[:2]] == ["Pong.", "Pooyan."]

    own = tmp_path / "own.csv"
    own.write_text("\ufeffHuman, Game ,random\r\n14,ALE/Pooyan-v5,0\r\n,,\r\n", encoding="utf-8")
    assert compare(tmp_path, baselines=own).iqm["iqm"].tolist() == [0.5, 0.5]


def test_scores_are_taken_where_all_have_reached(tmp_path):
    ramp = list(range(200))
    write_run(tmp_path / "far", [ramp], bonus="none")
    write_run(tmp_path / "near", [ramp, ramp, 1], reached=[1000, 600, 0])
    got = compare(tmp_path)
    assert got.frames == 600
    assert got.scores["score"].tolist() == [np.mean(range(20, 120))] * 3
    assert got.scores["rooms"].tolist() == [2] * 3
    assert "no episode has ended: Pong, bonus=cts, seeds 2." in got.notes[0]

    later = compare(tmp_path, frames="1k")
    assert later.scores["score"].tolist() == [149.5] * 2
    assert "not been reached: Pong, bonus=cts, seeds 1." in later.notes[1]
    with pytest.raises(pc.InputError, match="No seed is left"):
        compare(tmp_path, frames="2k")


def test_a_failed_seed_counts_only_at_frames_that_it_reached(tmp_path):
    folder = write_run(tmp_path / "run", [1, 50, 3], reached=[1000, 400, 1000])
    failed = Position(seed=1, frame=400, episode_rows=80, metric_rows=1, failure="Seed 1 broke.")
    write_position(failure_path(folder, 1), failed)
    got = compare(folder, out=tmp_path / "out")
    assert (got.frames, got.scores["seed"].tolist()) == (1000, [0, 2])
    assert got.summary[["score", "failed"]].to_numpy().tolist() == [[2, 1]]
    assert "Seed 1 broke." in (tmp_path / "out" / "report.md").read_text()
    assert compare(folder, frames=400).summary["score"].tolist() == [18]


def test_a_setting_that_a_folder_lacks_means_what_it_did_then(tmp_path):
    write_run(tmp_path / "old", [1], bonus="simhash")
    write_run(tmp_path / "same", [2], bonus="simhash", first_seed=1, simhash_exact=False)
    write_run(tmp_path / "other", [3], bonus="simhash", simhash_exact=True)
    summary = compare(tmp_path).summary
    assert summary[["method", "score"]].to_numpy().tolist() == [
        ["simhash_exact=False", 1.5], ["simhash_exact=True", 3]
    ]  # fmt: skip


def test_runs_are_pooled_only_across_seeds_and_logging(tmp_path):
    first = write_run(tmp_path / "a", [1, 2], first_seed=2, beta=0.1, discount=0.9)
    write_run(tmp_path / "b", [3], beta=0.1, discount=0.9, log_every=7, devices=2, tensorboard=True)
    assert compare(tmp_path).scores[["seed", "score"]].to_numpy().tolist() == [
        [0, 3],
        [2, 1],
        [3, 2],
    ]
    assert labels(tmp_path) == ["agent=ppo, bonus=cts"]
    with pytest.raises(pc.InputError, match="Seed 2 of one method is given twice"):
        compare(tmp_path, first)

    write_run(tmp_path / "c", [3], beta=0.2, discount=0.8)
    assert labels(tmp_path) == ["beta=0.1, discount=0.9", "beta=0.2, discount=0.8"]
    write_run(tmp_path / "d", [3], agent="dqn", beta=0.3, discount=0.7)
    assert labels(tmp_path)[1:] == ["agent=ppo, beta=0.2, discount=0.8", "agent=dqn"]
    assert labels(first, tmp_path / "c", labels=["x", "y"]) == ["x", "y"]
    assert labels(first, tmp_path / "c", labels=["x", "x"])[1] == "x, beta=0.2, discount=0.8"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,random,human\nPong,0,1", "one column 'game'"),
        ("game;random;human\nPong;0;1.500", "decimals or thousands"),
        ("game\trandom\thuman\nPong\t0\t1,500", "decimals or thousands"),
        ("game,random,human\nPong,1,1", "human above random"),
        ("game,random,human\nPong,1,", "human above random"),
        ('game,random,human\nPong,0,"1,5,0"', "1,5,0"),
        ("game,random,human\nPong,0,1,500", "more cells"),
        ("game,random,human\nPong,0,1\npong,0,2", "twice"),
    ],
)
def test_bad_baselines_are_refused(text, message, tmp_path):
    (tmp_path / "own.csv").write_text(text)
    with pytest.raises(pc.InputError, match=message):
        read_baselines(tmp_path / "own.csv")


def test_baselines_may_have_semicolons_and_decimal_commas(tmp_path):
    (tmp_path / "own.csv").write_text("game;random;human\nPong;-0,125;14,5\nBoxing;0.1;12")
    assert list(read_baselines(tmp_path / "own.csv").values()) == [(-0.125, 14.5), (0.1, 12)]


def test_the_baselines_are_of_57_games_that_envpool_has():
    pytest.importorskip("envpool")
    assert len({pc.envs.games.find_game(game) for game in read_baselines(None)}) == 57


def test_the_command_writes_everything_and_labels_stay_text(tmp_path, capsys):
    names = ["=1+1 | $x", r"_Jo's \"$\frac$\""]
    runs = [
        write_run(tmp_path / f"my run {bonus}", [1, 5], env="MontezumaRevenge", bonus=bonus)
        for bonus in ("none", "cts")
    ]
    out = tmp_path / "the report"
    assert main(["report", *map(str, runs), "--out", str(out), "--labels", *names]) == 0
    assert names[0] in capsys.readouterr().out
    for name in ("curves", "rooms", "known_world", "iqm", "improvement"):
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert b"/Type3" not in (out / f"{name}.pdf").read_bytes()
    table = pd.read_csv(out / "summary.csv")
    assert table["method"].tolist() == ["'" + names[0], names[1]]
    assert table[["score", "low", "high"]].to_numpy().tolist() == [[3, 1, 5]] * 2
    assert r"| =1+1 \| \$x " in (out / "report.md").read_text()
    with matplotlib.rc_context(paper_figures.STYLE):
        (legend,) = paper_figures.iqm_figure(compare(*runs, labels=names).iqm_curves, names).legends
    assert [text.get_text() for text in legend.get_texts()] == names


def test_what_holds_no_run_is_refused(tmp_path, capsys):
    for folder in (tmp_path, tmp_path / "missing"):
        assert main(["report", str(folder), "--out", str(tmp_path / "out")]) == 2
        assert "no run folder" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
    write_run(tmp_path / "whole", [1])
    (write_run(tmp_path / "broken", [1], first_seed=1) / "config.json").unlink()
    with pytest.raises(pc.InputError, match="broken is no run folder"):
        compare(tmp_path)
