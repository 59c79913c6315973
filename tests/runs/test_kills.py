import random
import signal
import time

import pytest

import pseudocount_jax as pc
from pseudocount_jax.folder.checkpoints import saved_frames
from pseudocount_jax.parts.agents import AGENTS
from tests.processes import TINY, flags, started, tables, wait_until


def killed_and_resumed(folder, settings, kills):
    whole = pc.runs.train(out=folder / "whole", progress=False, **settings)
    out, chance = folder / "killed", random.Random(0)
    settings = settings | {"checkpoint_every": 700}
    for kill in range(kills):
        before = saved_frames(out, 0)
        with started("train", "--out", out, *flags(settings)) as process:
            wait_until(lambda before=before: saved_frames(out, 0) > before, process)
            if kill % 2:
                time.sleep(chance.uniform(0, 0.2))  # any longer, and a fast machine finishes
            else:  # in the middle of a save
                wait_until(lambda: any(out.glob("checkpoints/*.part/arrays*")), process)
                time.sleep(chance.uniform(0, 0.03))
        assert process.returncode == -signal.SIGKILL
    pc.runs.train(out=out, progress=False, **settings)
    assert tables(out) == tables(whole.folder)
    return whole


def test_a_run_killed_twice_is_the_run_left_alone(tmp_path):
    settings = {"agent": "dqn", "seeds": 2, "num_envs": 4, "frames": 8000}
    killed_and_resumed(tmp_path, settings | {"learning_starts": 200, "replay_size": 2000}, kills=2)


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.usefixtures("optimised")
def test_a_run_killed_twenty_times_is_the_run_left_alone(agent, tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_DISABLE_MOST_OPTIMIZATIONS")
    whole = killed_and_resumed(tmp_path, {"agent": agent, "seeds": 2, "frames": "300k"}, kills=20)
    assert whole.episodes["return"].any()  # or the episodes would all be alike


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGHUP, -1)]
)
def test_a_run_asked_to_stop_saves_first(stop, status, tmp_path):
    with started("train", "--out", tmp_path, "--frames=1B", "--seeds=2", *flags(TINY)) as process:
        wait_until((tmp_path / "curves.png").exists, process)
        with pytest.raises(pc.InputError, match="Another process"):
            pc.runs.train(out=tmp_path, frames="1B", seeds=2, **TINY)
        process.send_signal(stop)
        _, errors = process.communicate(timeout=120)
    assert process.returncode == status
    assert f"Stopped by {stop.name}, and saved" in errors
    assert "Traceback" not in errors
    assert [saved_frames(tmp_path, seed) for seed in (0, 1)] == [
        [frame] for frame in pc.runs.load(tmp_path).frames_reached()
    ]
