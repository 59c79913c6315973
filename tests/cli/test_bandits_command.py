import json

import jax
import numpy as np
import pandas as pd
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.runs.bandit import job
from pseudocount_jax.runs.bandit.config import configure_bandits


def test_the_command_writes_its_table_and_figures_and_never_overwrites(tmp_path, capsys):
    command = ["bandits", "--arms", "0.6,0.5", "--steps", "123", "--seeds", "3"]
    command += ["--algorithms", "minep", "Round-Robin", "--out", str(tmp_path)]
    assert main(command) == 0
    table = pd.read_csv(tmp_path / "bandits.csv")
    assert ",".join(table) == "algorithm,step,regret_mean,regret_std,potential_mean,potential_std"
    assert table.groupby("algorithm").step.max().to_dict() == {"minep": 123, "round_robin": 123}
    row = table.query("algorithm == 'round_robin' and step == 100")
    assert row.regret_mean.item() == pytest.approx(5, rel=1e-5)
    assert row.regret_std.item() == 0
    assert json.loads((tmp_path / "config.json").read_bytes())["prior"] == [1, 1]
    before = {path.name: path.read_bytes() for path in tmp_path.glob("*?.*")}
    assert before["potential.png"][:4] == before["regret.png"][:4] == b"\x89PNG"
    assert main(command) == 0
    assert "already finished" in capsys.readouterr().out
    assert main([*command, "--steps", "124"]) == 2
    assert "another --out" in capsys.readouterr().err
    assert before == {path.name: path.read_bytes() for path in tmp_path.glob("*?.*")}


def test_an_experiment_goes_on_from_the_first_algorithm_that_had_not_finished(
    tmp_path, monkeypatch
):
    settings = {"algorithms": "ucb1 round_robin", "steps": 20, "seeds": 2, "progress": False}
    whole = pc.runs.bandits(out=tmp_path / "whole", **settings)
    simulate, calls = job._simulate_seeds, []

    def second_fails(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise MemoryError
        return simulate(*arguments)

    monkeypatch.setattr(job, "_simulate_seeds", second_fails)
    with pytest.raises(MemoryError):
        pc.runs.bandits(out=tmp_path / "cut", **settings)
    assert set(pd.read_csv(tmp_path / "cut/bandits.csv").algorithm) == {"ucb1"}
    jax.tree.map(
        np.testing.assert_array_equal, pc.runs.bandits(out=tmp_path / "cut", **settings), whole
    )
    assert len(calls) == 3
    assert (tmp_path / "cut/bandits.csv").read_bytes() == (
        tmp_path / "whole/bandits.csv"
    ).read_bytes()


def test_seeds_in_groups_equal_each_seed_simulated_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_GROUP_BOUND", 1)
    monkeypatch.setattr(job, "_LONGEST_STRETCH", 3)
    settings = {"arms": [1, -1], "rewards": "gaussian", "noise_std": 2, "algorithms": "thompson"}
    found = pc.runs.bandits(
        out=tmp_path, progress=False, steps=60, seeds=9, first_seed=5, **settings
    )["thompson"]
    assert len(found.pulls) == 9
    arms, prior = pc.bandits.gaussian_arms([1, -1], 2), pc.bandits.gaussian_prior(2, noise_std=2)
    policy = pc.bandits.thompson(prior)
    alone = pc.bandits.simulate(arms, policy, jax.random.key(13), 60, prior=prior)[1]
    np.testing.assert_array_equal(found.pulls[-1], alone.pulls)
    np.testing.assert_allclose(found.potential[-1], alone.potential, rtol=1e-5)


@pytest.mark.parametrize(
    "typed", [["0.6", "0.5"], ["0.6,0.5"], ["0.6,", ".5"], "[0.6, 0.5]", "0.6;0.5", np.r_[0.6, 0.5]]
)
def test_arms_as_people_type_them(typed):
    assert configure_bandits(arms=typed).run.arms == (0.6, 0.5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--arms 0.6 1.5", "--rewards gaussian"),
        ("--arms 0,6 0,5", "one number or two"),
        ("--arms ,", "empty"),
        ("--arms half", "must be numbers"),
        ("--arms nan --rewards gaussian", "finite"),
        ("--prior 0 1", "above 0"),
        ("--prior 1", "two numbers"),
        ("--noise-std 2", "--rewards gaussian"),
        ("--algorithms tompson", "'thompson'"),
        pytest.param("--arms" + " 0.5" * 10_001, "may have 10,000 arms", id="too many arms"),
        ("--steps 0", "at least 1"),
    ],
)
def test_bad_flags_leave_no_folder(flags, message, tmp_path, capsys):
    assert main(["bandits", "--out", str(tmp_path / "run"), *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_start_that_fails_leaves_the_folder_free(tmp_path, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    monkeypatch.setattr(job, "_simulate_seeds", out_of_memory)
    for _ in range(2):
        with pytest.raises(MemoryError):
            pc.runs.bandits(out=tmp_path, progress=False)
    assert not (tmp_path / "config.json").exists()


def test_an_own_policy_takes_its_flags_and_the_experiments(tmp_path):
    name = "tests.lab:explore_then_commit"
    flags = f"--arms 0 1 --steps 40 --seeds 2 --algorithms {name} --share 0.25"
    assert main(["bandits", "--out", str(tmp_path), *flags.split()]) == 0
    assert pd.read_csv(tmp_path / "bandits.csv").regret_mean.iloc[-1] == 5
    assert pd.read_csv(tmp_path / "best_arm.csv").names_best_mean.iloc[-1] == 1
    stored = json.loads((tmp_path / "config.json").read_bytes())
    assert stored["own_policies"] == {name: {"steps": 40, "share": 0.25}}


def test_tied_arms_share_the_naming(tmp_path):
    def first_arm(prior):
        return pc.bandits.optimal([1, 0, 0])

    found = pc.runs.bandits(
        out=tmp_path, progress=False, arms=[0, 0.5, 0.9], steps=3, seeds=1, algorithms=first_arm
    )
    (record,) = found.values()
    np.testing.assert_allclose(record.simple_regret, 0.2, rtol=1e-6)
    np.testing.assert_allclose(record.names_best, 0.5)


def policy_with(**parts):
    policy = pc.bandits.Policy(lambda key: 0, lambda *_: 0, lambda state, *_: state, 4)
    return lambda prior: policy._replace(**parts)


@pytest.mark.parametrize(
    ("factory", "settings", "message"),
    [
        (lambda prior: None, {}, "must return a pc.bandits.Policy"),
        (lambda: None, {}, "with prior alone"),
        (lambda prior, *, width: None, {}, "no default for `width`"),
        (pc.bandits.ucb1(4), {}, "function that makes one"),
        (policy_with(), {"widht": 1}, "Unknown setting"),
        (policy_with(num_arms=3), {}, "Make them equal"),
        (policy_with(update=lambda *_: 0.5), {}, "keep its shapes and dtypes"),
        (policy_with(select=lambda *_: jax.numpy.int32(4)), {}, "not from 0 to 3"),
    ],
)
def test_a_faulty_own_policy_is_refused(factory, settings, message, tmp_path):
    with pytest.raises(pc.InputError, match=message):
        pc.runs.bandits(out=tmp_path, steps=2, seeds=1, algorithms=[factory], **settings)
    assert not (tmp_path / "config.json").exists()
