import json

import numpy as np
import pytest
from PIL import Image

import pseudocount_jax as pc
from pseudocount_jax.report.curves import curves_figure
from tests.processes import assert_same_but_for_company, contents
from tests.report.folders import write_run

SHORT = {"frames": "3k", "log_every": 1024, "num_envs": 8, "max_episode_steps": 20}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "my run"
    return pc.runs.train(out=out, seeds=3, first_seed=4, progress=False, **SHORT)


def test_the_folder_holds_the_run(run):
    names = sorted(path.name for path in run.folder.glob("[!.]*"))
    assert " ".join(names) == (
        "checkpoints config.json curves.png episodes.csv finished.json metrics.csv rooms"
    )
    config = json.loads((run.folder / "config.json").read_text())
    assert (config["format_version"], config["frames"], config["first_seed"]) == (3, 3000, 4)
    assert "jax" in config["versions"]
    assert list(run.episodes) == ["seed", "frame", "return", "length", "rooms"]
    assert list(run.metrics)[:4] == ["seed", "frame", "loss", "bonus"]
    assert run.seeds.tolist() == [4, 5, 6]
    for seed in run.seeds:
        # Eight environments run out of time together, every 20 frames each.
        frames = run.episodes["frame"][run.episodes["seed"] == seed]
        np.testing.assert_array_equal(
            frames, 153 + np.arange(len(frames)) + 152 * (np.arange(len(frames)) // 8)
        )
        assert 3000 <= run.metrics["frame"][run.metrics["seed"] == seed][-1] < 3000 + 8 * 32


def test_the_curves_have_a_line_for_each_seed(run):
    score, rooms, bonus = curves_figure(run).axes
    assert [len(axis.lines) for axis in (score, rooms, bonus)] == [3, 3, 3]
    np.testing.assert_array_equal(
        bonus.lines[1].get_ydata(), run.metrics["bonus"][run.metrics["seed"] == 5]
    )


def test_seeds_run_in_groups_give_the_same_folder(run, tmp_path):
    grouped = pc.runs.train(out=tmp_path, progress=False, **run.settings | {"group_size": 1})
    # Under the flags that make tests compile faster, rounding can depend on a seed's company.
    assert_same_but_for_company(grouped.folder, run.folder, atol=1e-6)


def test_each_room_seen_has_a_picture_with_the_agent_in_it(run):
    pictures = run.room_pictures(5)
    assert len(pictures) == run.metrics["rooms"][run.metrics["seed"] == 5][-1] > 1
    for room, picture in pictures.items():
        ((row, column),) = np.argwhere(picture == 255)
        assert room == (row - 1) // 4 * 3 + (column - 1) // 4


def test_what_is_no_run_is_never_overwritten(run):
    before = contents(run.folder)
    for out in (run.folder / "rooms", run.folder / "config.json", run.folder.parent):
        with pytest.raises(pc.InputError, match="never overwrites"):
            pc.runs.train(out=out)
    assert contents(run.folder) == before


def test_final_scores_are_each_seeds_last_hundred_episodes(tmp_path):
    results = pc.runs.load(write_run(tmp_path / "run", [[-2], [], list(range(150))]))
    np.testing.assert_array_equal(results.final_scores(), [-2, np.nan, 99.5])
    np.testing.assert_array_equal(
        results.scores_at([4, 20, 505]), [[np.nan, -2, -2], [np.nan] * 3, [np.nan, 1.5, 50.5]]
    )


def test_rooms_are_the_most_that_either_table_has_logged(tmp_path):
    folder = write_run(tmp_path / "run", [[1] * 90])  # episodes end with 2 rooms, metrics with 3
    np.testing.assert_array_equal(
        pc.runs.load(folder).rooms_at([0, 5, 999, 1000]), [[np.nan, 1, 2, 3]]
    )


def test_what_is_no_run_or_a_newer_one_is_not_loaded(tmp_path):
    with pytest.raises(pc.InputError, match="no run folder"):
        pc.runs.load(tmp_path)
    (tmp_path / "config.json").write_text('{"format_version": 99}')
    with pytest.raises(pc.InputError, match="Upgrade"):
        pc.runs.load(tmp_path)
    with pytest.raises(pc.InputError, match="Upgrade"):
        pc.runs.train(out=tmp_path)


@pytest.mark.parametrize("agent", ["ppo", pytest.param("a2c", marks=pytest.mark.slow)])
@pytest.mark.usefixtures("optimised")
def test_agents_learn_the_maze_with_the_bonus(agent, tmp_path):
    results = pc.runs.train(out=tmp_path, agent=agent, seeds=2, frames="250k", progress=False)
    assert results.final_scores().max() > 0.5
    best = pc.runs.load_seed(tmp_path, results.final_scores().argmax())
    played = pc.runs.evaluate(best, episodes=20, progress=False)
    assert played.scores.mean() > 0.5
    assert (played.lengths[played.scores == 1] >= 36).all()
    assert (played.lengths[played.scores == 0] == 100).all()


def test_atari_trains(tmp_path, capsys):
    pytest.importorskip("envpool")
    settings = SHORT | {"env": "montezuma_revenge", "num_envs": 2, "frames": 700}
    settings |= {"network": "mlp", "frame_size": 21, "cts_size": 7}  # quick to compile
    settings |= {"cts_nodes": 6}
    results = pc.runs.train(out=tmp_path, seeds=2, progress=False, **settings)
    assert results.settings["env"] == "MontezumaRevenge"
    assert results.episodes["frame"][:4].tolist() == [156, 160, 316, 320]
    assert set(results.episodes["rooms"]) == {1}
    assert (results.metrics["bonus"] > 0).all()
    assert 0 < results.metrics["overflow"].max() < 1
    assert "CTS ran out of nodes" in capsys.readouterr().err
    assert (tmp_path / "known_world.png").exists()
    for axis in pc.report.known_world({"$a": results}).axes:
        (first_room,) = axis.images
        assert list(first_room.get_extent()) == [-0.5, 0.5, 1, 0]
    np.testing.assert_array_equal(first_room.get_array(), results.room_pictures(1)[1])

    # The emulators are not saved: new episodes start, and none that was cut short is logged.
    longer = pc.runs.train(out=tmp_path, seeds=2, progress=False, **settings | {"frames": 1200})
    own = longer.episodes["seed"] == 0
    resumed_at = results.frames_reached()[0]
    later = longer.episodes["frame"][own & (longer.episodes["frame"] > resumed_at)]
    assert later[:2].tolist() == [resumed_at + 156, resumed_at + 160]
    assert set(longer.episodes["length"]) == {20}
    assert np.isfinite(longer.metrics["loss"]).all()

    played = pc.runs.evaluate(pc.runs.load_seed(tmp_path), episodes=2, gif=tmp_path / "a.gif")
    assert played.lengths.tolist() == [20, 20]
    assert (played.bonus > 0).all()
    with Image.open(tmp_path / "a.gif") as film:
        assert np.ptp(np.asarray(film.convert("RGB"))[:420], axis=2).max() > 100  # in colour
