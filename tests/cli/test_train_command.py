import json
import sys

import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.runs.training.config import configure


def test_the_bar_and_the_summary(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        main(["train", "--bonus", "none", "--agent", "a2c", "--seeds", "2", "--frames", "2k"]) == 0
    )
    summary, bar = capsys.readouterr()
    assert all(part in bar for part in ("100%", "frames/s", "<00:00", "score 0", "rooms"))
    assert "seed 1: score 0, rooms" in summary
    assert not pc.runs.load("runs/maze-a2c-none").metrics["bonus"].any()


def test_show_settings_trains_nothing(tmp_path, capsys):
    assert main(["train", "--frames", "500k", "--out", str(tmp_path / "a"), "--show-settings"]) == 0
    assert json.loads(capsys.readouterr().out)["frames"] == 500_000
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agent a3c", "Did you mean 'a2c'"),
        ("--bonus ctss", "Did you mean 'cts'"),
        ("--preset papers", "Did you mean 'paper'"),
        ("--env mazes", "'maze'"),
        ("--seeds 0", "--seeds"),
        ("--seeds 100000", "may have 4,096 seeds, not 100,000. Split"),
        ("--frames -5", "--frames"),
        ("--num-envs lots", "--num-envs"),
        ("--first-seed -1", "--first-seed"),
        ("--checkpoint-every 0", "--checkpoint-every"),
        ("--coordinator 127.0.0.1:1", "--num-processes"),
        ("--memory-gb 0", "--memory-gb"),
        ("--num-envs 10M", "Lower --num-envs"),
        ("--rollout-steps 2B", "Lower --num-envs or --rollout-steps"),
        ("--cts-levels 200", "Lower the levels"),
        ("--network nature", "too small"),
    ],
)
def test_refusals_are_one_line_and_leave_no_folder(arguments, message, tmp_path, capsys):
    assert main(["train", "--out", str(tmp_path / "a" / "b"), *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not any(tmp_path.iterdir())


def test_a_missing_extra_names_the_install_command(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "envpool", None)
    assert main(["train", "--env", "Freeway", "--out", str(tmp_path / "a")]) == 2
    assert "pip install" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("bonus", "goes_on"),
    [("cts", True), ("e3b", False), ("episodic(cts)", False), ("cts+e3b", False)],
)
def test_on_atari_no_episodic_bonus_is_paid_for_dying(bonus, goes_on):
    assert configure(env="Pong", bonus=bonus).settings()["bonus_across_episodes"] is goes_on
