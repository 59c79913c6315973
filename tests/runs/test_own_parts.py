"""Whole runs of a user's environment, bonus and network."""

import json
import shutil
import sys
import warnings

import jax
import numpy as np
import optax
import pytest
from flax.training.train_state import TrainState

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.errors import RunWarning
from pseudocount_jax.parts.fingerprint import OF_SOURCE
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.program import Program
from tests import lab
from tests.processes import contents, flags, tables

SETTINGS = lab.OWN | lab.SMALL | {"prize": 3, "widths": "7,5", "power": 0, "tensorboard": True}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "run"
    assert main(["train", "--out", str(folder), *flags(SETTINGS)]) == 0
    return pc.runs.load(folder)


def copy_of(run, folder, **changes):
    shutil.copytree(run.folder, folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))
    return folder


def test_each_part_gets_its_settings_and_the_bonus_its_scalars_logged(run):
    assert set(run.episodes["return"]) == {0, 3}
    assert set(run.metrics["bonus"]) == {0.5}
    assert ((run.metrics["bonus/went"] > 0.3) & (run.metrics["bonus/went"] < 1)).all()
    assert "bonus/table" not in run.metrics
    frames, seen = (
        run.metrics[name][run.metrics["seed"] == 0] for name in ("frame", "bonus/steps_seen")
    )
    np.testing.assert_allclose(seen[1:], (frames[1:] + frames[:-1]) / 2, atol=4)
    (events,) = (run.folder / "tensorboard" / "seed-1").iterdir()
    assert b"bonus/steps_seen" in events.read_bytes()

    trained = pc.runs.load_seed(run.folder, 1, allow_import=True)
    kernels = {leaf.shape for leaf in jax.tree.leaves(trained.params) if leaf.ndim == 2}
    assert kernels == {(5, 7), (7, 5), (5, 2), (5, 1)}
    assert trained.bonus_state["pairs/seen.so far"].sum() == trained.frame


def test_it_resumes_to_the_byte_from_the_factories_themselves(run, tmp_path):
    settings = SETTINGS | {"env": lab.corridor, "bonus": lab.pairs, "network": lab.narrow}

    def stop(rows):
        raise KeyError

    with pytest.raises(KeyError):
        pc.runs.train(out=tmp_path, callback=stop, **settings)
    with pytest.raises(pc.InputError, match=r"`power` is 0.0 there and 1.0 here"):
        pc.runs.train(out=tmp_path, **settings | {"power": 1})
    with warnings.catch_warnings(action="error", category=RunWarning):
        pc.runs.train(out=tmp_path, **settings)
    assert tables(tmp_path) == tables(run.folder)


def test_changed_code_stops_a_run_unless_it_is_allowed(run, tmp_path, capsys):
    older = run.code_hashes | {"tests.lab:pairs": ["older" + OF_SOURCE]}
    folder = copy_of(run, tmp_path / "run", code_hashes=older)
    with pytest.warns(RunWarning, match=r"code of tests\.lab:pairs has changed"):
        pc.runs.load_seed(folder, allow_import=True)
    before, command = contents(folder), ["train", "--out", str(folder)]
    for frames in (400, 500):  # finished, and then extended
        assert main([*command, *flags(SETTINGS | {"frames": frames})]) == 2
        assert "The code of tests.lab:pairs has changed" in capsys.readouterr().err
    assert contents(folder) == before
    assert len(pc.report.compare(folder, run.folder).summary) == 2
    assert main([*command, *flags(SETTINGS), "--allow-changed-code"]) == 0
    assert main([*command, *flags(SETTINGS | {"frames": 500})]) == 0
    assert "are of 2 versions" in " ".join(pc.report.compare(folder).notes)
    assert "versions" not in " ".join(pc.report.compare(run.folder).notes)


def test_a_hash_of_an_earlier_format_cannot_be_compared_so_the_run_warns_once(run, tmp_path):
    folder = copy_of(run, tmp_path / "run", code_hashes={name: ["0a"] for name in run.code_hashes})
    with pytest.warns(RunWarning, match="no hash of the source"):
        pc.runs.train(out=folder, **SETTINGS)
    with warnings.catch_warnings(action="error", category=RunWarning):
        assert pc.runs.train(out=folder, **SETTINGS | {"frames": 500}).frames_reached().min() >= 500


def test_evaluate_needs_leave_or_the_factories(run, tmp_path, capsys):
    command = ["evaluate", str(run.folder), "--episodes=2", "--gif", str(tmp_path / "a.gif")]
    assert main(command) == 2
    assert "add --allow-import" in capsys.readouterr().err
    assert main([*command, "--allow-import"]) == 0
    with pytest.raises(pc.InputError, match="factory as network="):
        pc.runs.load_seed(run.folder, env=lab.corridor, bonus=lab.pairs)
    trained = pc.runs.load_seed(run.folder, env=lab.corridor, bonus=lab.pairs, network=lab.narrow)
    played = pc.runs.evaluate(trained, episodes=3, gif=tmp_path / "b.gif")
    assert played.bonus.tolist() == [0.5] * played.lengths[0]


@pytest.mark.parametrize("kind", ["env", "bonus", "network"])
@pytest.mark.parametrize("version", [1, 2])
def test_nothing_imports_what_a_folder_names(kind, version, run, tmp_path, monkeypatch):
    (tmp_path / "untrusted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    name = "episodic(untrusted:part)" if kind == "bonus" else "untrusted:part"
    ours = configure(**lab.SMALL, bonus="none", label="a").record()
    folder = copy_of(run, tmp_path / "maze" / "a" / "seeds-0-1")
    (folder / "config.json").write_text(json.dumps(ours | {"format_version": version, kind: name}))
    (tmp_path / "sweep.json").write_text('{"format_version": 2, "runs": []}')
    assert pc.runs.load(folder).settings[kind] == name
    assert len(pc.report.compare(folder).summary) == 1
    again = flags(lab.SMALL | {"bonus": "none", "label": "a"})
    assert main(["evaluate", str(folder)]) == 2
    assert main(["train", "--out", str(folder), *again]) == 2
    assert main(["sweep", "--out", str(tmp_path), *again]) == 2
    assert "untrusted" not in sys.modules


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
@pytest.mark.parametrize("bonus", ["tests.lab:pairs", "cts", "episodic(binned)+rnd"])
def test_the_other_agents_and_our_bonuses_take_them(agent, bonus):
    program = Program(configure(**lab.OWN | {"agent": agent, "bonus": bonus}))
    numbered, numbers = program.numbered_agent([0], [0]), program.numbers_of([program.config] * 2)
    keys = jax.random.split(jax.random.key(0))
    _, metrics = jax.eval_shape(
        jax.vmap(lambda *given: numbered.step(numbered.init(*given))), keys, numbers
    )
    assert sorted(metrics.bonus_scalars) == program.scalar_names
    assert any("Torso_0.layers_1" in name for name in program.arrays)


def test_a_flax_train_state_may_hold_a_traced_step_size(tmp_path):
    def learner(env, *, rate=0.25):
        def start(key, transition, num_envs):
            return TrainState.create(apply_fn=lambda: 0, params={"w": 0.0}, tx=optax.sgd(rate))

        def step(state, transitions, mask, first):
            return state.apply_gradients(grads={"w": -1.0 * mask.sum()}), mask * state.step, ()

        return pc.bonus.from_step(start, step)

    settings = lab.SMALL | {"env": lab.corridor, "bonus": learner}
    assert "rate" in Program(configure(**settings)).traced
    pc.runs.train(out=tmp_path, **settings)
    trained = pc.runs.load_seed(tmp_path, env=lab.corridor, bonus=learner)
    assert trained.bonus_state.params["w"] == 0.25 * trained.frame
    assert pc.runs.evaluate(trained, gif=tmp_path / "a.gif").bonus[0] == trained.bonus_state.step


def test_a_factory_that_builds_on_atari_gives_each_seed_its_own_emulators(tmp_path):
    pytest.importorskip("envpool")
    short = pc.envs.AtariConfig(frame_size=8, max_episode_steps=40)

    def pong(num_envs, *, seeds, streams):
        return pc.envs.atari("Pong", num_envs, short, seeds=seeds, streams=streams)

    shared = lab.SMALL | {"bonus": "none", "network": "mlp", "first_seed": 3, "frames": 800}
    own = pc.runs.train(out=tmp_path / "own", env=pong, **shared)
    ours = pc.runs.train(
        out=tmp_path / "ours", env="Pong", frame_size=8, max_episode_steps=40, **shared
    )
    assert tables(own.folder) == tables(ours.folder)
    with pytest.raises(pc.InputError, match="must know the run's seeds"):
        pc.runs.train(out=tmp_path / "no", env=lambda n: pc.envs.atari("Pong", n), **shared)
