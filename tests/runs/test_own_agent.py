"""Runs of a user's agent, their monitors and coverage, and runs that start from another."""

import inspect
import json
import shutil
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax.training.train_state import TrainState
from numpy.testing import assert_allclose, assert_array_equal

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.folder.positions import saved_positions
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.program import Program
from tests.agents.tabular import corridor, tabular
from tests.released import DATA

SMALL = {"env": corridor, "num_envs": 4, "seeds": 2, "log_every": 32, "progress": False}
TABLE = SMALL | {"agent": tabular, "bonus": "simhash", "beta": 0.01, "frames": 400}


def loaded(folder, seed=None):
    return pc.runs.load_seed(folder, seed, env=corridor, agent=tabular)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return pc.runs.train(out=tmp_path_factory.mktemp("whole") / "run", **TABLE)


def test_it_learns_the_true_values_and_logs_under_its_own_names(whole):
    assert_allclose(loaded(whole.folder).params[:3, 1], [0.81, 0.9, 1], atol=0.02)
    assert whole.metrics["td_error"][-1] < whole.metrics["td_error"][0]
    assert np.isnan(whole.metrics["loss"]).all()
    assert whole.metrics["coverage"][-1] == 4
    assert_array_equal(whole.episodes["last_place"] == 3, whole.episodes["return"] == 1)


def test_evaluating_imports_it_only_if_allowed(whole, capsys):
    assert main(["evaluate", str(whole.folder)]) == 2
    assert "--allow-import" in capsys.readouterr().err
    assert pc.runs.evaluate(loaded(whole.folder), episodes=20, progress=False).scores.mean() > 0.5


def test_neither_a_monitor_nor_resuming_changes_what_is_learnt(whole, tmp_path):
    settings = TABLE | {"out": tmp_path, "monitor": "first_visit", "monitor_beta": 3}
    pc.runs.train(**settings | {"frames": 100})
    results = pc.runs.train(**settings)
    assert_array_equal(loaded(tmp_path, 1).params, loaded(whole.folder, 1).params)
    assert_array_equal(results.episodes["frame"], whole.episodes["frame"])
    # An episode that goes straight to the end has only first visits.
    assert results.metrics["monitor"][0] < results.metrics["monitor"].max() == 3
    with pytest.raises(pc.InputError, match="`monitor` is first_visit there and None here"):
        pc.runs.train(**TABLE | {"out": tmp_path, "frames": 800})


def test_a_monitor_is_the_same_whatever_the_method():
    one, other = (
        {n: v for n, v in configure(monitor="cts", **own).values.items() if "monitor" in n}
        for own in ({"agent": "ppo", "cts_levels": 2, "beta": 7}, {"agent": "dqn", "bonus": "none"})
    )
    assert one == other
    assert one["monitor_cts_levels"] == 3


def test_a_folder_cannot_have_its_monitor_imported(whole, tmp_path):
    config = shutil.copytree(whole.folder, tmp_path / "run") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"monitor": "absent:code"}))
    assert loaded(config.parent).settings["monitor"] is None
    with pytest.raises(pc.InputError, match="`monitor` is absent:code there"):
        pc.runs.train(**TABLE | {"out": config.parent, "frames": 800})


@pytest.mark.parametrize("init_bonus", [False, True])
def test_each_seed_starts_from_the_same_seed_of_another_run(whole, tmp_path, init_bonus):
    more = {"init_from": whole.folder, "init_bonus": init_bonus, "step_size": 0.0, "frames": 20}
    results = pc.runs.train(**TABLE | more, out=tmp_path)
    for seed in (0, 1):
        assert_array_equal(loaded(tmp_path, seed).params, loaded(whole.folder, seed).params)
    assert (results.metrics["bonus"].max() < 0.002) == init_bonus  # 0.01/√n
    assert saved_positions(tmp_path)[1].started_from == whole.frames_reached()[1]
    methods = pc.report.compare(whole.folder, tmp_path).summary["method"]
    assert "init_from=None" in methods[0]
    assert "init_from=None" not in methods[1]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"length": 5}, r"params is \[4, 2\] there and \[5, 2\] here"),
        ({"seeds": 3}, "has a seed 2 to start from"),
        ({"agent": "ppo"}, "Dense_0.bias is missing there"),
        ({"bonus": "binned", "init_bonus": True}, "is simhash, and this run's is binned"),
    ],
)
def test_what_does_not_fit_is_named_before_anything_is_written(whole, tmp_path, other, message):
    with pytest.raises(pc.InputError, match=message):
        pc.runs.train(**TABLE | other, init_from=whole.folder, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_released_dqn_gives_both_its_networks_and_no_layer_may_be_left_over():
    source = DATA / "format_1/dqn"
    settings = {"agent": "dqn", "bonus": "none", "init_from": source}
    settings["first_seed"] = seed = pc.runs.load(source).seeds[0]
    _, arrays = Program(configure(**settings)).origin.load(seed)
    assert {name.partition(".")[0] for name in arrays} == {"learner", "target_params"}
    bare = configure(**settings, network=lambda env: nn.Sequential([jax.vmap(jnp.ravel), jnp.sin]))
    with pytest.raises(pc.InputError, match=r"Torso_0.Dense_0.bias is \[128\] there and missing"):
        Program(bare).checked_start()


def with_a_train_state(env, bonus, *, rate=0.1, name="weight"):
    size = int(jnp.prod(jnp.array(env.observation_shape)))

    def init(key, observation):
        return TrainState.create(apply_fn=None, params={"w": jnp.zeros(size)}, tx=optax.sgd(rate))

    def learn(state, key, rollout):
        state = state.apply_gradients(grads={"w": -jnp.ones(size)})
        return state, {name: state.params["w"][0]}

    return pc.agents.from_functions(env, bonus, init, lambda *_: (env.zero_actions(4), None), learn)


def test_a_state_may_hold_functions_of_its_own_build(tmp_path):
    settings = SMALL | {"agent": with_a_train_state, "bonus": "none", "frames": 100}
    results = pc.runs.train(**settings, rate=0.25, out=tmp_path)
    assert results.metrics["weight"].tolist() == [0.25, 0.5] * 2
    with pytest.raises(pc.InputError, match="'Frame', and that column is taken"):
        pc.runs.train(**settings, name="Frame", out=tmp_path / "other")


def test_its_real_numbers_are_traced_so_that_a_grid_is_one_program():
    program = Program(configure(env=corridor, agent=tabular, bonus="none"))
    assert program.traced == ["step_size"]
    assert program.suits(configure(env=corridor, agent=tabular, bonus="none", step_size=0.1))


@pytest.mark.parametrize("name", ["pqn", "ppo", "dqn"])
def test_a_copy_of_one_of_ours_runs_at_the_same_settings(name, tmp_path, monkeypatch):
    (tmp_path / "copied.py").write_text(
        inspect.getsource(sys.modules[f"pseudocount_jax.agents.{name}"])
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "copied", raising=False)
    copy, ours = (configure(agent=agent) for agent in (f"copied:{name}", name))
    assert copy.values == ours.values
    assert list(copy.code) == [f"copied:{name}"]


def test_the_large_preset_has_the_papers_batches():
    def batch(agent):
        settings = configure(env="Freeway", agent=agent, preset="large").settings()
        return [settings[name] for name in ("num_envs", "rollout_steps", "epochs", "minibatches")]

    pytest.importorskip("envpool")
    assert (batch("pqn"), batch("ppo")) == ([128, 32, 2, 32], [128, 128, 4, 4])
    assert configure(preset="large").values["beta"] == configure().values["beta"]


def test_a_setting_of_the_users_keeps_the_name_that_atari_has_too():
    pytest.importorskip("envpool")
    config = configure(env="Pong", bonus=lambda env, *, mode="calm": pc.bonus.none())
    assert config.values["mode"] == "calm"
    assert config.build_env(1, [0], None).num_actions == 6


def test_seeds_of_a_users_agent_share_a_pool_of_emulators_and_can_start_from_another_run(tmp_path):
    pytest.importorskip("envpool")
    settings = SMALL | {"env": "MiniGrid-Empty-5x5-v0", "agent": tabular, "bonus": "none"}
    settings |= {"seeds": 3, "frames": 300, "monitor": "first_visit"}
    first = pc.runs.train(**settings, out=tmp_path / "first")
    tuned = pc.runs.train(**settings, init_from=first.folder, out=tmp_path / "tuned")
    assert first.metrics["coverage"].max() <= 9 >= tuned.metrics["coverage"].max() > 3


def test_coverage_counts_each_cell_once_with_the_start():
    pytest.importorskip("gymnax")
    env = pc.envs.gymnax("DeepSea-bsuite", 64, pc.envs.GymnaxConfig(deep_sea_size=3))
    agent = tabular(env, pc.bonus.none())
    cells = jax.jit(lambda key: agent.act(agent.init(key))[1].log.cells)(jax.random.key(0))
    assert np.unique(cells.reshape(-1, 2), axis=0).tolist() == np.argwhere(np.tri(3)).tolist()
    assert not cells[0, :, 0].any()
