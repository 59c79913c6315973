"""One seed's NaN costs the others nothing, and is marked wherever the run is shown."""

import dataclasses
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.report.curves import curves_figure
from tests.processes import TINY, flags, tables

SETTINGS = TINY | {"seeds": 3, "frames": 2000, "checkpoint_every": 300}
MAZE = pc.envs.maze


def faulty_maze(num_envs, config):
    """Pays 1 a step. For some seeds, the reward of the 200th step is NaN in the third maze."""
    env = MAZE(num_envs, config)

    def reset(key):
        state, timestep = env.reset(key)
        return (state, jnp.where(jax.random.bernoulli(key), 200, -1)), timestep

    def step(state, actions):
        inner, countdown = state[0], state[1] - 1
        inner, timestep = env.step(inner, actions)
        spoilt = (countdown == 0) & (jnp.arange(num_envs) == 2)
        reward = jnp.where(spoilt, jnp.nan, ~timestep.first * 1.0)
        return (inner, countdown), dataclasses.replace(timestep, reward=reward)

    return dataclasses.replace(env, reset=reset, step=step)


@pytest.fixture(scope="module", autouse=True)
def _faulty():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pc.envs, "maze", faulty_maze)
        yield


@pytest.fixture(scope="module")
def run(_faulty, tmp_path_factory):
    with pytest.raises(pc.DivergedError, match="of 3 seeds failed") as caught:
        pc.runs.train(out=tmp_path_factory.mktemp("run"), progress=False, **SETTINGS)
    assert 0 < len(caught.value.results.failures) < 3
    return caught.value.results


def test_the_healthy_seeds_finish_and_the_failed_keep_what_they_earned(run):
    for seed in run.seeds:
        returns = run.episodes["return"][run.episodes["seed"] == seed].tolist()
        if seed in run.failures:
            # Of the 199 steps before, six were resets. Two mazes come before the third.
            assert f"reward of seed {seed} was NaN or infinite at frame 775" in run.failures[seed]
            assert returns == [30] * 24
            assert np.isnan(run.final_scores()[seed])
            assert run.scores_at([750])[seed] == 30
        else:
            assert returns == [30] * 64
            assert pc.runs.load_seed(run.folder, seed).frame >= 2000


def test_a_failed_seed_loads_from_before_its_failure(run, capsys):
    trained = pc.runs.load_seed(run.folder, min(run.failures))
    assert 600 <= trained.frame < 775
    assert "NaN" in capsys.readouterr().err


def test_the_figure_the_report_and_the_command_all_say_so(run, capsys):
    assert f"Failed seeds: {len(run.failures)}" in curves_figure(run).get_suptitle()
    assert pc.report.compare(run.folder).summary["failed"].tolist() == [len(run.failures)]
    assert main(["train", "--out", str(run.folder), *flags(SETTINGS)]) == 1
    said = capsys.readouterr().out
    assert (said.count(": failed."), said.count("score 30")) == (
        len(run.failures),
        3 - len(run.failures),
    )


def test_extending_leaves_a_failed_seed_and_deleting_its_mark_tries_it_again(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    shutil.rmtree(folder / "failed")
    (folder / "finished.json").unlink()
    with pytest.raises(pc.DivergedError):
        pc.runs.train(out=folder, progress=False, **SETTINGS)
    assert tables(folder) == tables(run.folder)

    with pytest.raises(pc.DivergedError) as caught:
        pc.runs.train(out=folder, progress=False, **SETTINGS | {"frames": 2500})
    longer = caught.value.results
    assert longer.failures == run.failures
    for seed, before, after in zip(
        run.seeds, run.frames_reached(), longer.frames_reached(), strict=True
    ):
        assert after == before if seed in run.failures else after >= 2500
