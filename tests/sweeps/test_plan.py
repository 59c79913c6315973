import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.sweeps.launch import Launch
from pseudocount_jax.sweeps.local import slot_environments
from pseudocount_jax.sweeps.plan import plan_runs


def planned(*arguments, **options):
    return {f: own for runs in plan_runs(*arguments, **options) for f, own in runs.items()}


def test_settings_go_to_the_methods_that_have_them(tmp_path):
    methods = {"../No bonus": {"bonus": "none"}, "DQN+": {"agent": "dqn", "discount": 0.5}}
    shared = {"monte_carlo": 0.3, "discount": 0.9, "seeds": 3}
    runs = planned(tmp_path, methods, {"beta": ["0.1", 0.1, 2]}, shared, seeds_per_job=2)
    names = ("label", "first_seed", "seeds", "discount", "beta", "monte_carlo")
    assert {
        folder.relative_to(tmp_path / "maze").as_posix(): tuple(map(settings.get, names))
        for folder, settings in runs.items()
    } == {
        "No_bonus/seeds-0-1": ("../No bonus", 0, 2, 0.9, None, None),
        "No_bonus/seeds-2-2": ("../No bonus", 2, 1, 0.9, None, None),
        "DQN+_beta=0.1/seeds-0-1": ("DQN+, beta=0.1", 0, 2, 0.5, 0.1, 0.3),
        "DQN+_beta=0.1/seeds-2-2": ("DQN+, beta=0.1", 2, 1, 0.5, 0.1, 0.3),
        "DQN+_beta=2.0/seeds-0-1": ("DQN+, beta=2.0", 0, 2, 0.5, 2, 0.3),
        "DQN+_beta=2.0/seeds-2-2": ("DQN+, beta=2.0", 2, 1, 0.5, 2, 0.3),
    }


def test_more_seeds_leave_earlier_jobs_as_they_are(tmp_path):
    (tmp_path / "maze" / "a" / "seeds-1-3").mkdir(parents=True)
    methods = {"a": {"bonus": "none"}}
    runs = planned(tmp_path, methods, {}, {"seeds": 7}, seeds_per_job=2)
    assert [folder.name[6:] for folder in runs] == ["0-0", "1-3", "4-5", "6-6"]
    with pytest.raises(pc.InputError, match="has seeds that this sweep has not"):
        plan_runs(tmp_path, methods, {}, {"seeds": 2}, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sedes = 3", "Did you mean 'seeds'"),
        ("seeds = 2.5", "--seeds"),
        ("beta = [1, 2]", "--beta"),
        ("beta = true", "--beta"),
        ("seeds = ", "as TOML"),
        ("num-envs = 2\nnum_envs = 3", "twice"),
        ("games = []", "a list of values"),
        ("monte_carlo = 0.1", "the agent dqn"),
        ("methods = ['a']", "methods must give"),
        ("[methods.a]\nbta = 1", "method 'a': Unknown setting 'bta'"),
        ("[methods.a]\n[methods.b]\nlog_every = 5", "differ in nothing"),
        ("[methods.a]\n[methods.'a?']\nbeta = 1", "share the folder"),
        ("[methods.a]\nbeta = 1\n[grid]\nbeta = [2]", "both swept"),
        ("[grid]\nbeta = 1", "a list of values"),
        ("[grid]\nbeta = [1, -1]", "--beta"),
        ("[grid]\nminibatches = [7]", "minibatches"),
        ("seeds = 5000", "may have 4,096 seeds"),
        ("seeds = 20000\nseeds_per_job = 1", "may have 10,000 jobs"),
        ("partition = 'gpu'", "Add --slurm"),
        ("slurm = true\ntime = '2:30'", "like 90m"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_written(text, message, tmp_path, capsys):
    (tmp_path / "sweep.toml").write_text(text)
    assert main(["sweep", str(tmp_path / "sweep.toml"), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("method", [["bonus=none"], ["plain", "none"]])
def test_a_method_needs_a_name_and_then_settings(method, capsys):
    assert main(["sweep", "--method", *method]) == 2
    assert "takes a name" in capsys.readouterr().err


def test_times_are_read_as_people_write_them():
    texts = (90, "90 min", "1.5h", "1:30:00", "2d", "1-00:00:01")
    assert [Launch(slurm=True, time=text).time for text in texts] == [90] * 4 + [2880, 1441]


def test_local_jobs_keep_their_gpus(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert slot_environments(Launch()) == [{"CUDA_VISIBLE_DEVICES": None}]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    slots = slot_environments(Launch(parallel=2, gpus=2))
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots] == ["4,5", "6,7"]
    with pytest.raises(pc.InputError, match="needs 6 GPUs"):
        slot_environments(Launch(parallel=3, gpus=2))
