"""Folders from before a bonus or a task was mended go on as they began, and stay apart."""

import shutil

import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.legacy import legacy_parts
from pseudocount_jax.folder.legacy import would_differ
from pseudocount_jax.parts.bonuses import DECLARATIONS
from pseudocount_jax.runs.training.config import configure
from tests.released import DATA
from tests.report.folders import write_run

SMALL = {"agent": "a2c", "num_envs": 2, "progress": False, "max_episode_steps": 20}
COMMANDS = {
    "cartpole": {"env": "CartPole-v1", "bonus": "e3b+cts", "bonus_features": 2, "bonus_batch": 8},
    "car": {"env": "MountainCar-v0", "bonus": "cts"},
}


@pytest.mark.usefixtures("broadcasting")
@pytest.mark.parametrize(("name", "is_legacy"), [("cartpole", True), ("car", False)])
def test_its_first_command_extends_it(name, is_legacy, tmp_path):
    pytest.importorskip("gymnax")
    folder = shutil.copytree(DATA / "unmended" / name, tmp_path / "old")
    results = pc.runs.train(out=folder, frames=400, **SMALL | COMMANDS[name])
    assert results.settings["legacy"] is pc.runs.load(folder).settings["legacy"] is is_legacy
    # As commit bcef2aa went on.
    assert results.metrics["bonus"][-1] == pytest.approx(
        {"cartpole": 0.81185, "car": 0.18457}[name], 0.02
    )
    assert len(pc.runs.evaluate(pc.runs.load_seed(folder), episodes=1, progress=False).scores) == 1


def test_a_run_along_a_route_with_a_lambda_is_extended(tmp_path):
    """Since then, two of its arrays and the hash in its bonus's name have changed."""
    folder = shutil.copytree(DATA / "unmended" / "route", tmp_path / "old")
    settings = pc.runs.load(folder).settings | {"frames": 400}
    bonus = eval("lambda env: pc.bonus.none()", {"pc": pc, "__name__": "__main__"})
    with pytest.warns(pc.RunWarning, match="no hash of the source"):
        results = pc.runs.train(out=folder, progress=False, **settings | {"bonus": bonus})
    assert results.metrics["route_to_go"][-1] == pytest.approx(49.78065)


def test_a_search_is_extended(tmp_path):
    folder = shutil.copytree(DATA / "unmended" / "search", tmp_path / "old")
    settings = {"novelty": "first_visit", "archive_size": 64, "max_episode_steps": 20}
    assert (
        pc.runs.search(out=folder, frames=400, progress=False, **settings).frames_reached() >= 400
    )


@pytest.mark.parametrize(
    ("settings", "differs"),
    [
        ({}, False),
        ({"beta": 3}, True),
        ({"bonus": "first_visit(icm)", "reward_clip": 0}, True),
        ({"bonus": "simhash", "beta": 3, "reward_clip": 0}, False),
        ({"bonus": "tests.lab:pairs", "reward_clip": 0}, True),
        ({"env": "MiniGrid-MultiRoom-N6-v0"}, True),
        ({"env": "MiniGrid-ObstructedMaze-Full-v1", "bonus": "none"}, True),
    ],
)
def test_which_folders_are_legacy(settings, differs):
    assert would_differ(configure(**settings).settings()) is differs


def test_reports_pool_only_what_was_not_mended(tmp_path):
    def methods(name, **settings):
        write_run(tmp_path / name / "old", [1], beta=0.01, **settings)
        write_run(tmp_path / name / "new", [3], beta=0.01, first_seed=1, legacy=False, **settings)
        return (
            pc.report.compare(tmp_path / name)
            .summary[["game", "method", "score"]]
            .to_numpy()
            .tolist()
        )

    assert methods("a") == [["Pong", "agent=ppo, bonus=cts", 2]]
    assert methods("b", bonus="e3b", label="E") == [["Pong", "E", 3], ["Pong", "E, legacy", 1]]
    games = [game for game, _, _ in methods("c", env="MiniGrid-MultiRoom-N6-v0")]
    assert games == ["MiniGrid-MultiRoom-N6-v0", "MiniGrid-MultiRoom-N6-v0 (legacy)"]


def test_a_report_says_that_navix_is_not_minigrid(tmp_path):
    for family in ("Navix", "MiniGrid"):
        write_run(tmp_path / family, [1], env=f"{family}-DoorKey-8x8-v0", legacy=False)
    assert "navix's scores are not MiniGrid's" in pc.report.compare(tmp_path).notes[-1]


@pytest.mark.parametrize("bonus", ["first_visit", "first_visit(simhash)"])
def test_a_folder_from_before_count_keys_counted_observations(bonus, tmp_path):
    write_run(tmp_path / "old", [1], bonus=bonus)
    assert pc.runs.load(tmp_path / "old").settings["count_by"] == "observation"


def test_a_report_says_which_runs_counted_by_a_key(tmp_path):
    for count_by in ("key", "observation"):
        write_run(tmp_path / count_by, [1], bonus="ride", count_by=count_by, legacy=False)
    (note,) = (note for note in pc.report.compare(tmp_path).notes if "agent does not see" in note)
    assert note.endswith(f": {tmp_path / 'key'}.")


@pytest.mark.parametrize(("name", "numbers"), [("disagreement", 265539), ("coin_flip", 450151)])
def test_a_bonus_whose_defaults_grew_keeps_its_old_state_in_a_folder_and_in_a_factory(
    name, numbers, tmp_path
):
    """The counts of numbers are those of commit bcef2aa's states."""
    write_run(tmp_path / "old", [1], env="maze", bonus=name)
    stored = pc.runs.load(tmp_path / "old").settings
    own = {n: value for n, value in stored.items() if n.startswith(name)}
    config, env = configure(bonus=name, legacy=True, **own), pc.envs.maze(2)
    arguments = DECLARATIONS[name].arguments(env, config.values | {"bonus_normalise": False})
    with legacy_parts():
        in_factory = getattr(pc.bonus, name)(**{"num_actions": 4} if name != "coin_flip" else {})
        of_run = getattr(pc.bonus, name)(**arguments | {"encoder": None})
    step = pc.bonus.Transition(np.zeros(3), 0, np.zeros(3))
    for bonus in map(pc.bonus.on_transitions, (in_factory, of_run)):
        state = jax.eval_shape(bonus.init, jax.random.key(0), step)
        assert sum(leaf.size for leaf in jax.tree.leaves(state)) == numbers


def test_a_legacy_multiroom_is_still_envpools():
    pytest.importorskip("envpool")
    for legacy in (False, True):
        config = configure(env="MiniGrid-MultiRoom-N2-S4-v0", legacy=legacy)
        assert config.has_emulators == bool(config.build_env(2, [0], None).host_bytes) == legacy


def test_an_extended_run_widens_simhashs_table_and_keeps_its_counts(tmp_path):
    def counted(frames, size):
        settings = SMALL | {"bonus": "simhash", "frames": frames, "simhash_table_size": size}
        pc.runs.train(out=tmp_path, **settings)
        trained = pc.runs.load_seed(tmp_path)
        return np.asarray(trained.bonus_state.sketch.cells).reshape(4, size).sum(
            axis=1
        ), trained.frame

    _, before = counted(100, 16)
    sums, after = counted(200, 32)
    assert sums.tolist() == [2 * before + after - before] * 4
