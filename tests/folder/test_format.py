"""The runs in tests/data/format_* must open in every release, by migration if need be."""

import json
import shutil

import jax
import numpy as np
import pytest
from PIL import Image

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.folder.checkpoints import load_newest, save_checkpoint
from pseudocount_jax.folder.layout import FORMAT_VERSION
from pseudocount_jax.folder.migrations import arrays_to_derive
from pseudocount_jax.folder.positions import Position, checkpoint_path
from pseudocount_jax.folder.settings import INCIDENTAL, Stored
from pseudocount_jax.runs.training.config import configure
from tests.processes import contents
from tests.released import DATA, RUNS, checkpoint_arrays

STORED = DATA / "format_1"
VERSIONS = range(1, FORMAT_VERSION + 1)


def start_observation():
    return pc.envs.maze(1).reset(jax.random.key(0))[1].observation


@pytest.mark.parametrize("folder", sorted(DATA.glob("format_*/*")), ids=lambda path: str(path)[-5:])
def test_its_results_policy_and_model_load(folder):
    results, trained = pc.runs.load(folder), pc.runs.load_seed(folder)
    assert results.episodes["frame"].tolist() == [39, 40, 79, 80, 119, 120]
    assert (trained.seed, trained.frame) == (3, results.frames_reached()[0])
    actions = trained.policy(jax.random.key(0), start_observation().repeat(200, axis=0))
    assert set(actions.tolist()) == {0, 1, 2, 3}
    if folder.name != "dqn":
        assert trained.density is None
        return
    frame = start_observation()[0, ..., 0].astype(np.int32) * 3 // 256
    count = pc.pseudo_count(trained.density.query(trained.density_state, frame))
    assert count > 1
    bonus = trained.bonus.query(trained.bonus_state, start_observation())
    assert bonus[0] == pytest.approx(0.2 / np.sqrt(count + 0.01))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("run", RUNS)
def test_runs_too_large_to_keep_would_find_their_arrays(run, version, tmp_path):
    pytest.importorskip("envpool" if run.startswith("Montezuma") else "gymnax")
    stored = json.loads((DATA / f"format_{version}_arrays.json").read_text())[run]
    derived = {"spare_transitions": "int32[]"} if version == 1 else {}
    read = {name: kind for name, kind in stored["arrays"].items() if "next_discount" not in name}
    (tmp_path / "config.json").write_text(
        json.dumps(stored["settings"] | {"format_version": version})
    )
    assert checkpoint_arrays(Stored.read(tmp_path).settings) == read | derived


def test_the_clock_of_format_1_loses_its_reset_steps(tmp_path):
    like = dict.fromkeys(("num_steps", "spare_transitions"), np.int32(0))
    position, arrays = load_newest(STORED / "dqn", 3, like)
    assert (position.frame, position.steps) == (122, 8)  # of 16 moves each
    assert arrays == {"num_steps": 7, "spare_transitions": 10}

    config = json.loads((STORED / "dqn" / "config.json").read_text()) | {"env": "Pong"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    on_atari = arrays_to_derive(tmp_path, Position(seed=3, frame=4 * 122), 1)
    assert on_atari == arrays


def test_a_checkpoint_that_is_renamed_or_of_other_settings_is_not_loaded(tmp_path):
    save_checkpoint(tmp_path, Position(seed=0, frame=5), arrays := {"n": np.zeros(2, np.int32)})
    for other in (np.zeros(3, np.int32), np.zeros(2, np.float32)):
        with pytest.raises(pc.InputError, match="its n does not fit the settings"):
            load_newest(tmp_path, 0, {"n": other})
    checkpoint_path(tmp_path, 0, 5).rename(checkpoint_path(tmp_path, 1, 5))
    with pytest.raises(pc.InputError, match="it holds seed 0 at frame 5"):
        load_newest(tmp_path, 1, arrays)


@pytest.mark.parametrize("run", RUNS)
def test_every_setting_since_format_1_says_what_its_absence_means(run, tmp_path):
    pytest.importorskip("envpool" if run.startswith("Montezuma") else "gymnax")
    stored = json.loads((DATA / "format_1_arrays.json").read_text())[run]["settings"]
    (tmp_path / "config.json").write_text(json.dumps(stored | {"format_version": 1}))
    filled = Stored.read(tmp_path).settings
    assert configure(**filled).settings().keys() - filled.keys() <= {*INCIDENTAL}
    then = {"reward_clip": 1, "bonus_only": False, "bonus_head": False, "imitation": 0}
    then |= {"recurrent": False, "cts_nodes": 0, "simhash_exact": False, "rnd_normalise": True}
    assert all(filled[name] == then[name] for name in then.keys() & filled.keys() - stored.keys())


@pytest.mark.parametrize("version", VERSIONS)
def test_it_is_extended(version, tmp_path):
    stored = pc.runs.load(shutil.copytree(DATA / f"format_{version}" / "dqn", tmp_path / "dqn"))
    longer = pc.runs.train(out=stored.folder, progress=False, **stored.settings | {"frames": 200})
    assert longer.episodes["frame"].tolist() == [39, 40, 79, 80, 119, 120, 159, 160, 199, 200]
    np.testing.assert_array_equal(longer.metrics["loss"][:2], stored.metrics["loss"][:2])


def test_it_is_reported():
    assert pc.report.compare(STORED).summary["method"].str.contains("agent=").sum() == 3


def test_evaluate_plays_films_and_changes_nothing(tmp_path, capsys):
    before, gif = contents(STORED), tmp_path / "new" / "my film.gif"
    assert main(["evaluate", str(STORED / "dqn"), "--episodes=3", "--gif", str(gif)]) == 0
    assert "episode 3: score 0 in 20 steps" in capsys.readouterr().out
    assert contents(STORED) == before
    with Image.open(gif) as film:
        assert film.n_frames == 20
        assert film.height > film.width
    assert main(["evaluate", str(STORED / "dqn"), "--seed=0"]) == 2
    assert "seeds 3 to 3" in capsys.readouterr().err


def test_evaluate_maps_where_a_grid_worlds_episodes_went(tmp_path):
    played = pc.runs.evaluate(pc.runs.load_seed(STORED / "dqn"), episodes=3, gif=tmp_path / "a.gif")
    assert played.visits.sum() == played.lengths.sum()
    walls = start_observation()[0, : len(played.visits), : played.visits.shape[1], 0] == 128
    assert not played.visits[np.asarray(walls)].any()
    assert (tmp_path / "a-visits.png").exists()
