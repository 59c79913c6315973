import json
import shutil
import signal

import jax
import numpy as np
import pandas as pd
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.folder.reader import find_runs
from pseudocount_jax.runs.searching.config import configure_search
from pseudocount_jax.runs.training.config import configure
from tests.processes import TINY, contents, flags, started, wait_until
from tests.search.worlds import errand, played

ERRAND = {"env": "tests.search.worlds:errand", "novelty": "tests.search.worlds:counts"}
ERRAND |= {
    "walks": 2,
    "walk_steps": 4,
    "archive_size": 64,
    "place_walks": 2,
    "seeds": 2,
    "log_every": 500,
}


def written(folder):
    return [
        path.read_text() for path in (folder / "search.csv", *sorted(folder.glob("routes/*.csv")))
    ]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return pc.runs.search(out=tmp_path_factory.mktemp("whole"), frames=4000, **ERRAND)


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole.folder, tmp_path / "run")


def test_the_folder_has_a_row_for_each_period_and_routes_that_replay(whole):
    table = pd.read_csv(whole.folder / "search.csv")
    assert list(table) == ["seed", "frame", "best_score"]
    for seed, rows in table.groupby("seed"):
        assert (rows["frame"] // 500).tolist() == list(range(1, 9))
        assert (rows["frame"] % 500 < 16).all()
        route = pd.read_csv(whole.folder / f"routes/{seed}.csv")["action"]
        assert (
            played(errand(1), jax.random.key(seed), route)[0] == rows["best_score"].iloc[-1] == 11
        )
        assert (whole.folder / f"routes/{seed}.gif").exists()
    np.testing.assert_array_equal(whole.scores_at([0, 4000]), [[np.nan, 11]] * 2)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_search_that_is_stopped_and_extended_ends_the_same(whole, tmp_path, stop):
    command = "search", *flags(ERRAND), "--checkpoint-every=250", f"--out={tmp_path}"
    with started(*command, "--frames=3k") as process:
        wait_until(lambda: list(tmp_path.glob("checkpoints/seed-0-frame-5??")), process)
        process.send_signal(stop)
        assert process.wait(100) == (130 if stop == signal.SIGINT else -stop)
    assert main([*command, "--frames=4k"]) == 0
    assert written(tmp_path) == written(whole.folder)


def test_a_search_that_is_extended_ends_the_same(whole, tmp_path):
    for frames in ("1500", "4k"):
        assert main(["search", *flags(ERRAND), f"--frames={frames}", f"--out={tmp_path}"]) == 0
    assert written(tmp_path) == written(whole.folder)


def test_a_damaged_checkpoint_is_refused_and_nothing_is_lost(copy):
    largest = max(copy.glob("checkpoints/seed-1*/arrays/d/*"), key=lambda path: path.stat().st_size)
    largest.write_bytes(bytes(reversed(largest.read_bytes())))
    before = contents(copy)
    with pytest.raises(pc.InputError, match=r"seed-1-frame.* cannot be read"):
        pc.runs.search(out=copy, frames=5000, **ERRAND)
    assert contents(copy) == before


def test_an_edited_table_is_refused_and_one_saved_again_is_not(whole, copy):
    table = pd.read_csv(copy / "search.csv")
    table[::-1].to_csv(copy / "search.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    np.testing.assert_equal(pc.runs.load_search(copy).rows, whole.rows)
    table.assign(best_score=table["best_score"] * 2).to_csv(copy / "search.csv", index=False)
    with pytest.raises(pc.InputError, match="changed or rounded 'best_score'"):
        pc.runs.load_search(copy)


@pytest.mark.parametrize("other", [{"repeat": 0.1}, {"frames": 100}, {"power": 1}, {"seeds": 3}])
def test_other_settings_are_refused(copy, other):
    with pytest.raises(pc.InputError, match=f"other settings: `{next(iter(other))}`"):
        pc.runs.search(out=copy, **ERRAND | {"frames": 4000} | other)


def test_a_finished_search_keeps_its_defaults_and_takes_a_label(copy):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"repeat": 0.3}))
    again = pc.runs.search(out=copy, frames=4000, label="=mine", **ERRAND)
    assert (again.settings["repeat"], again.settings["label"]) == (0.3, "=mine")


def test_a_reward_that_is_not_finite_fails_its_seed_and_gives_it_no_score(tmp_path):
    with pytest.raises(pc.DivergedError, match="Seed 0 met a reward") as raised:
        pc.runs.search(
            out=tmp_path, frames=4000, prize=np.inf, **ERRAND | {"seeds": 1, "place_walks": 0}
        )
    assert np.isnan(raised.value.results.best_scores()).all()


def test_training_and_search_keep_out_of_each_others_folders_and_reports(copy, capsys):
    with pytest.raises(pc.InputError, match="holds a search"):
        pc.runs.train(out=copy, **TINY)
    with pytest.raises(pc.InputError, match="compare_searches"):
        pc.report.compare(copy)
    trained = "tests/data/format_1/ppo"
    assert main(["report", str(copy), trained, f"--out={copy.parent / 'figures'}"]) == 2
    assert "report the two kinds apart" in capsys.readouterr().err
    with pytest.raises(pc.InputError, match="holds a training run, and not a search"):
        pc.runs.search(out=shutil.copytree(trained, copy.parent / "trained"), **ERRAND)


@pytest.mark.parametrize("name", ["search.csv", "metrics.csv", "episodes.csv"])
def test_a_users_table_beside_runs_does_not_hide_them(copy, name):
    (copy.parent / name).write_text("game,score\nVenture,100\n")
    assert find_runs(copy.parent) == [copy]
    (copy / "config.json").unlink()
    with pytest.raises(pc.InputError, match="run is no run folder"):
        pc.report.compare_searches(copy.parent)


def test_a_users_table_does_not_make_a_run_a_search(tmp_path):
    run = shutil.copytree("tests/data/format_1/ppo", tmp_path / "run")
    before = pc.runs.load(run).final_scores()
    (run / "search.csv").write_text("beta,score\n0.1,1\n")
    np.testing.assert_array_equal(pc.runs.load(run).final_scores(), before)


def test_the_report_compares_searches_at_one_frame(whole, tmp_path, capsys):
    other = tmp_path / "other"
    shutil.copytree(whole.folder, other, ignore=shutil.ignore_patterns("check*", "finished.json"))
    config = json.loads((other / "config.json").read_text())
    (other / "config.json").write_text(json.dumps(config | {"novelty": "cells", "seeds": 3}))
    rows = [(seed, frame, frame * seed**2) for seed in range(3) for frame in (1000, 3000)]
    pd.DataFrame(rows, columns=["seed", "frame", "best_score"]).to_csv(
        other / "search.csv", index=False
    )
    out = tmp_path / "figures"
    assert (
        main(["report", str(whole.folder), str(other), "--labels", "=a", "b", f"--out={out}"]) == 0
    )
    assert "no policy's average" in capsys.readouterr().out
    assert "no policy's average" in (out / "searches.md").read_text()
    summary = pd.read_csv(out / "search_summary.csv").set_index("method")
    assert summary.loc["b"].tolist()[1:5] == [3, 3000, 0, 12_000]
    assert summary.loc["'=a", "highest_best_score"] == whole.scores_at([3000]).max()
    assert (out / "search_scores.png").exists()
    methods = pc.report.compare_searches(whole.folder, other, frames=1500).summary["method"]
    assert methods.tolist() == ["novelty=tests.search.worlds:counts", "novelty=cells"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"novelty": "cell"}, "cells"),
        ({"novelty": "none"}, "random"),
        ({"novelty": "cells", "place_walks": 1}, "`place_walks` is .* does not use"),
        ({"learning_rate": 1}, "`learning_rate` is .* does not use"),
        ({"archive_sise": 1}, "archive_size"),
        ({"archive_size": 4}, "at least"),
        ({"memory_gb": 1e-6}, "Lower `archive_size`"),
        ({"env": "MiniGrid-DoorKey-8x8-v0"}, "must save states"),
        ({"env": "Montezuma"}, "MontezumaRevenge"),
    ],
)
def test_bad_settings_are_refused_before_a_folder_is_made(settings, message, tmp_path):
    if "env" in settings:
        pytest.importorskip("envpool")
    with pytest.raises(pc.InputError, match=message):
        pc.runs.search(out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_every_game_has_the_same_defaults():
    first, second = (configure_search(env=game).values for game in ("ALE/Pitfall-v5", "ms_pacman"))
    assert first == second
    assert first["sticky_actions"] == 0.25


def test_the_baseline_without_novelty_gets_no_help_from_places():
    walks = [
        configure_search(env="Pitfall", novelty=name).values["place_walks"]
        for name in ("cts", "random")
    ]
    assert walks == [8, 0]


@pytest.mark.usefixtures("broadcasting")
def test_cts_sees_every_place_of_a_deep_sea_larger_than_the_papers_frame():
    pytest.importorskip("gymnax")
    config = configure(env="DeepSea-bsuite", deep_sea_size=50)
    bonus = config.build_bonus(config.build_env(1, [0], None))
    state = jax.eval_shape(bonus.init, jax.random.key(0), np.zeros((50, 50), np.float32))
    shapes = [
        part.shape for part in jax.tree.leaves(state, is_leaf=lambda part: hasattr(part, "tree"))
    ]
    assert (50, 50) in shapes
