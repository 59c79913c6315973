"""Defaults under which a run would go wrong in silence."""

import dataclasses
import signal
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.legacy import legacy_parts
from pseudocount_jax.agents.rollout import clipped
from pseudocount_jax.bonus import Transition
from pseudocount_jax.folder.writer import clear_write_errors
from pseudocount_jax.runs.evaluation.trace import traced_bonus
from pseudocount_jax.runs.machine import memory
from pseudocount_jax.sweeps import job, local
from pseudocount_jax.sweeps.launch import Launch
from tests import lab


def test_the_clip_swallows_no_large_bonus():
    reward, bonus = jnp.array([5.0, 5, 0, 0, 5, -5]), jnp.array([0.0, 0.5, 1, 3, 30, 0.5])
    assert clipped(pc.agents.PPOConfig(), reward, bonus).tolist() == [1, 1, 1, 3, 31, -1]
    with legacy_parts():
        config = pc.agents.PPOConfig()
    assert clipped(config, reward, bonus).tolist() == [1, 1, 1, 1, 1, -1]


def walk(num_envs, *, origin=0.0, unit=1.0):
    def step(key, place, action):
        place += 2 * action - 1
        return place, origin + unit * (place[None] + 0.5) / 8, 0.0, False

    reset = lambda key: (jnp.int32(0), jnp.full(1, origin))  # noqa: E731
    return pc.envs.from_functions(reset, step, num_envs, num_actions=2, max_episode_steps=8)


def dim(num_envs):
    picture = lambda seen: jnp.full((4, 4), 8 + 7 * seen[0], jnp.uint8)  # noqa: E731
    return dataclasses.replace(walk(num_envs), picture=picture, picture_levels=None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": walk, "unit": 1e-4, "bonus": "cts"}, "vary by only"),
        ({"env": walk, "origin": 300, "bonus": "episodic(simhash)"}, "vary by only"),
        ({"env": dim, "bonus": "cts"}, "all alike"),
    ],
)
def test_an_environment_that_a_bonus_could_not_see_is_refused(settings, message, tmp_path):
    with pytest.raises(pc.InputError, match=message):
        pc.runs.train(out=tmp_path / "run", **lab.SMALL | settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("bonus", "wanted", "counts"),
    [
        (pc.bonus.first_visit(), [1, 1, 0, 1], None),
        (pc.bonus.episodic(pc.bonus.simhash(1.0, table_size=64)), [1, 1, 2**-0.5, 1], [1, 1, 2, 1]),
        (pc.bonus.simhash(1.0, table_size=64), [3**-0.5, 1, 3**-0.5, 1], [3, 1, 3, 1]),
    ],
)
def test_a_films_bonus_has_its_own_episodes_memory(bonus, wanted, counts):
    saved, _, _ = bonus.update(
        bonus.init(jax.random.key(0), 0, num_envs=2), jnp.array([5, 5]), first=np.ones(2, bool)
    )
    trained = types.SimpleNamespace(bonus=bonus, bonus_state=saved, settings={"num_envs": 2})
    steps = [Transition(*np.int32([0, 0, place])) for place in (5, 6, 5, 7)]
    rewards, counted = traced_bonus(trained, steps)
    np.testing.assert_allclose(rewards, wanted, rtol=1e-6)
    assert (counted if counted is None else counted.tolist()) == counts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("action\n1\n0\n", "has lost rows"),
        ("action\n1\n\n1\n1\n1\n", "row 3 has no action"),
        ("sep=;\naction;note\n1;\n;x\n1;\n", "row 4 has no action"),
    ],
)
def test_a_damaged_route_is_refused(text, message, tmp_path):
    (route := tmp_path / "0.csv").write_text(text)
    with pytest.raises(pc.InputError, match=message):
        pc.runs.train(out=tmp_path / "run", env=paid_twice, from_route=route, **lab.SMALL)


def paid_twice(num_envs):
    def step(key, place, action):
        place += action
        return place, jax.nn.one_hot(place, 5), action * (place % 3 == 1), place == 4

    reset = lambda key: (0, jax.nn.one_hot(0, 5))  # noqa: E731
    return pc.envs.from_functions(reset, step, num_envs, num_actions=2, max_episode_steps=8)


def test_a_route_must_score_what_its_search_reported(tmp_path, capsys):
    sizes = {"frames": 500, "archive_size": 64, "progress": False}
    found = pc.runs.search(
        out=tmp_path / "search", env=paid_twice, novelty="first_visit", bonus_memory=2, **sizes
    )
    assert "memory filled" in capsys.readouterr().err
    settings = lab.SMALL | {"env": paid_twice, "from_route": found.folder}
    pc.runs.train(out=tmp_path / "whole", progress=False, **settings)
    assert "The route scores 2 in 4 steps." in "".join(capsys.readouterr())
    (found.folder / "routes/0.csv").write_text("sep=;\naction\n1\n")
    with pytest.raises(pc.InputError, match=r"scores 1 in .* its search reported 2"):
        pc.runs.train(out=tmp_path / "cut", **settings)


def test_a_huge_grid_is_refused_before_any_point_is_read(tmp_path):
    grid = {"beta": ["no number"] * 200, "learning_rate": range(200)}
    with pytest.raises(pc.InputError, match="not 40,000"):
        pc.sweeps.run(out=tmp_path, grid=grid)


def test_a_dead_worker_is_not_blamed_on_the_disk():
    with pytest.raises(ChildProcessError, match=r"^killed$"), clear_write_errors(None):
        raise ChildProcessError("killed")


@pytest.mark.parametrize(
    ("own", "folder", "files"),
    [
        ("0::/job/step", "job", ["memory.max", "memory.current", "inactive_file"]),
        (
            "3:cpu:/\n4:memory:/docker/abc",
            "memory",
            ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
        ),
    ],
)
def test_a_containers_limit_is_seen(own, folder, files, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(own)
    (group := tmp_path / folder).mkdir()
    for name, text in {
        files[0]: "9000",
        files[1]: "5000",
        "memory.stat": f"{files[2]} 1000",
    }.items():
        (group / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_ALL_GROUPS", tmp_path)
    assert memory.available_bytes() == 5000


@pytest.mark.parametrize("name", ["SLURM_MEM_PER_NODE", memory.SHARE])
def test_a_jobs_limit_is_seen(name, tmp_path, monkeypatch):
    monkeypatch.setenv(name, "100")
    with pytest.raises(pc.InputError, match=r"0\.0 MB can be used"):
        pc.runs.train(out=tmp_path, bonus="none", **lab.SMALL)


def test_jobs_that_run_at_once_share_the_memory(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 900)
    slots = local.slot_environments(Launch(parallel=4))
    assert [slot[memory.SHARE] for slot in local.with_shares(slots, 3)] == ["300"] * 3
    assert memory.SHARE not in local.with_shares(slots, 1)[0]


@pytest.mark.parametrize(("time", "waits"), [("2026-03-01T10:00:00", True), ("None", False)])
def test_a_preempted_job_leaves_its_end_to_slurm(time, waits, tmp_path, monkeypatch):
    (tmp_path / "scontrol").write_text(f"#!/bin/sh\necho JobId=$3 PreemptTime={time}\n")
    (tmp_path / "scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SUBMITIT_EXECUTOR", "slurm")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    calls = []
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(signal, "pause", lambda: calls.append("paused"))
    job._wait_if_preempted()
    assert calls == ["paused"] * waits
