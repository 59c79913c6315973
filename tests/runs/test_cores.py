"""On a CPU, seeds are shared over the cores, whose number changes no result."""

import os

import chex
import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.cores import CORES, cores_shared_by, usable_cores
from pseudocount_jax.runs.machine.platforms import cached_compilations
from pseudocount_jax.runs.training import shards
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.placement import place_seeds
from pseudocount_jax.runs.training.program import Program
from pseudocount_jax.sweeps import local
from pseudocount_jax.sweeps.launch import Launch
from tests import lab
from tests.processes import TINY, assert_same_but_for_company, tables


@pytest.fixture
def on_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    return lambda count: monkeypatch.setenv(CORES, str(count))


def test_a_run_compiles_once_for_all_cores_and_resumes_on_others(on_cores, tmp_path, monkeypatch):
    settings, compiled = TINY | {"seeds": 7, "progress": False}, []
    compile_step = shards.in_one_program
    monkeypatch.setattr(shards, "in_one_program", lambda *a: compiled.append(a) or compile_step(*a))
    on_cores(1)
    pc.runs.train(out=tmp_path / "one", frames=800, **settings)
    for cores, frames in ((3, 400), (2, 800)):  # shares of 3, 2 and 2, and then of 4 and 3
        on_cores(cores)
        pc.runs.train(out=tmp_path / "many", frames=frames, **settings)
    assert [shapes.state.key.shape[0] for _, shapes, *_ in compiled] == [7, 3, 4]
    assert tables(tmp_path / "one")[0] == tables(tmp_path / "many")[0]


@pytest.mark.slow
@pytest.mark.parametrize("env", ["maze", "MsPacman"])
def test_weights_are_the_same_to_the_bit_on_any_number_of_cores(env, on_cores, tmp_path, optimised):
    pytest.importorskip("jax" if env == "maze" else "envpool")
    settings = {"env": env, "seeds": 3, "frames": "6k", "num_envs": 4, "max_episode_steps": 150}
    for cores in (1, 2):
        on_cores(cores)
        pc.runs.train(out=tmp_path / str(cores), progress=False, **settings)
    assert_same_but_for_company(tmp_path / "1", tmp_path / "2")
    for seed in (1, 2):
        chex.assert_trees_all_equal(*(pc.runs.load_seed(tmp_path / n, seed).params for n in "12"))


def test_a_search_and_bandits_are_the_same_on_any_number_of_cores(on_cores, tmp_path):
    search = {"env": lab.corridor, "novelty": "first_visit", "archive_size": 64, "log_every": 100}
    found = []
    for cores in (1, 2):
        on_cores(cores)
        out, quiet = tmp_path / str(cores), {"progress": False}
        rows = pc.runs.search(out=out / "a", seeds=3, frames=500, **search, **quiet).rows
        records = pc.runs.bandits(out=out / "b", algorithms="ucb1", seeds=70, steps=9, **quiet)
        found.append(
            (rows, [path.read_text() for path in sorted(out.glob("a/routes/*.csv"))], records)
        )
    jax.tree.map(np.testing.assert_array_equal, *found)
    assert len(found[0][2]["ucb1"].pulls) == 70


def test_the_copies_that_fill_a_share_are_counted(on_cores):
    on_cores(3)
    program = Program(configure(cts_size=42, cts_levels=8, memory_gb=2))  # five seeds fit
    devices, groups = place_seeds(5, program)
    assert (len(devices), list(map(len, groups))) == (3, [3, 2])


def test_jobs_and_pools_that_run_at_once_share_the_cores(on_cores):
    on_cores(7)
    slots = local.with_shares(local.slot_environments(Launch(parallel=2)), 2)
    assert [slot[CORES] for slot in slots] == ["3", "3"]
    with cores_shared_by(8):
        assert usable_cores() == 1


def test_a_job_has_a_compilation_cache_and_leaves_jax_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: str(tmp_path))
    before = jax.config.values["jax_compilation_cache_dir"]
    jax.config.update("jax_compilation_cache_dir", None)
    try:
        with cached_compilations():
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            jax.jit(lambda x: x * 1.2345)(1.0)
        assert any(tmp_path.iterdir())
        assert jax.config.values["jax_compilation_cache_dir"] is None
    finally:
        jax.config.update("jax_compilation_cache_dir", before)
