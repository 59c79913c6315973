"""The points of a grid that differ only in real numbers are one program."""

import dataclasses

import chex
import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.program import Program
from pseudocount_jax.sweeps.job import into_jobs
from pseudocount_jax.sweeps.launch import Launch
from pseudocount_jax.sweeps.plan import plan_runs
from tests import lab
from tests.processes import assert_same_but_for_company, flags, started


def test_which_runs_share_a_job(tmp_path):
    methods = {"a": {"bonus": lab.pairs}, "b": {"bonus": "none"}}
    grid = {"beta": [1, 2, 3], "length": [3, 4], "learning_rate": [0.1, 0.2]}
    programs = plan_runs(tmp_path, methods, grid, lab.SMALL | {"env": lab.corridor}, None)

    def sizes(**launch):
        jobs = into_jobs(programs, Launch(**launch))
        assert all(len({(s["length"], s["bonus"]) for s in job.values()}) == 1 for job in jobs)
        return sorted(map(len, jobs))

    assert sizes() == [2, 2, 6, 6]
    assert sizes(parallel=8) == [1, 1, 1, 1, 3, 3, 3, 3]
    assert sizes(seeds_per_job=6) == [2, 2, 3, 3, 3, 3]
    assert sizes(slurm=True) == [1] * 16
    assert sizes(slurm=True, runs_per_job=6) == [2, 2, 6, 6]


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_a_traced_number_acts_as_the_same_number_compiled_in(agent):
    small = {"env": lab.corridor, "agent": agent, "bonus": "rnd", "num_envs": 2, "rollout_steps": 8}
    early = {"batch_size": 4, "update_every": 8, "learning_starts": 8, "epsilon_steps": 1}
    small |= (
        early | {"env": "maze", "bonus": "simhash", "replay_size": 64}
        if agent == "dqn"
        else {"epochs": 1, "minibatches": 2}
    )
    program = Program(configure(**small))
    others = {name: 0.3 + index / 50 for index, name in enumerate(program.traced)}
    config = configure(**small | others)
    assert program.suits(config)
    assert not program.suits(
        dataclasses.replace(config, values={**config.values, "rollout_steps": 4})
    )

    key, (_, plain) = jax.random.key(0), config.build([0])
    numbered = program.numbered_agent([0], [0])
    both = jax.jit(jax.vmap(lambda numbers: numbered.step(numbered.init(key, numbers))))
    states, metrics = both(program.numbers_of([program.config, config]))
    state, of_plain = jax.jit(lambda: plain.step(plain.init(key)))()
    second = jax.tree.map(lambda leaf: leaf[1], (states.state.params, metrics))
    chex.assert_trees_all_close(second, (state.params, of_plain), rtol=1e-4, atol=1e-5)
    assert not np.allclose(*metrics.losses["loss"])


def test_a_point_is_its_run_alone_resumes_alone_and_fails_alone(tmp_path, monkeypatch):
    def local(env, *, beta=1.0):  # no job can import it
        return lab.pairs(env, beta=beta)

    monkeypatch.setenv("XLA_FLAGS", "")  # as users compile, so that rounding is a seed's own
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "0")
    shared = lab.SMALL | lab.OWN
    grid = {"beta": [0.1, 0.7], "learning_rate": [1e30, 0.01]}
    out = tmp_path / "grid"
    runs = pc.sweeps.run(out=out, grid=grid, progress=False, **shared | {"bonus": local})
    assert [run.state for run in runs] == ["failed", "done"] * 2
    assert len({run.log for run in runs}) == 1

    alone = flags(shared | {"beta": 0.7, "learning_rate": 0.01})
    with started("train", "--out", tmp_path / "alone", *alone, JAX_NUM_CPU_DEVICES="2") as process:
        assert process.wait(timeout=300) == 0, process.stderr.read()
    assert_same_but_for_company(runs[3].folder, tmp_path / "alone")
    together = pc.runs.load_seed(runs[3].folder, 1, bonus=local, allow_import=True)
    apart = pc.runs.load_seed(tmp_path / "alone", 1, allow_import=True)
    chex.assert_trees_all_equal(together.params, apart.params)

    (runs[1].folder / "episodes.csv").write_text("seed,frame,return,length\n")
    longer = shared | {"bonus": local, "frames": 500}
    runs = pc.sweeps.run(out=out, grid=grid | {"learning_rate": [0.01]}, progress=False, **longer)
    assert [run.state for run in runs] == ["failed", "done"]
    assert "episodes.csv has 0 rows" in runs[0].reason
    settings = longer | {"frames": 600, "beta": 0.7, "learning_rate": 0.01}
    assert pc.runs.train(out=runs[1].folder, **settings).frames_reached().min() >= 600
