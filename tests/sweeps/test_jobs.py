import os
import shlex
import signal
import time

import psutil
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.folder.checkpoints import saved_frames
from tests.processes import TINY, contents, flags, started, wait_until


def states(out):
    return [run.state for run in pc.sweeps.status(out)]


def test_a_failure_stops_nothing_and_what_is_done_is_not_done_again(tmp_path, capsys):
    out = tmp_path / "Jo's $weep"
    shared = ["sweep", "--out", str(out), "--seeds=2", "--frames=1930", *flags(TINY)]
    good = ["--method", '=good "one"']
    start = time.monotonic()
    assert main([*shared, "--method", "bad", "learning-rate=1e30", *good]) == 1
    table, errors = capsys.readouterr()
    assert "1 done, 1 failed" in table
    assert errors.count("0/2") <= 3 + (time.monotonic() - start) / 10  # the bar floods no log
    assert "maze, bad: The loss of seed 0 became NaN" in errors
    assert [(run.state, run.frame) for run in pc.sweeps.status(out)] == [
        ("failed", 40),
        ("done", 1936),
    ]
    assert pc.report.compare(out).summary["method"].tolist() == ['=good "one"']

    before = contents(out / "maze") | contents(out / "jobs")
    assert main([*shared, *good, "--report", str(tmp_path / "figures")]) == 0
    assert (tmp_path / "figures" / "curves.png").exists()
    assert contents(out / "maze") | contents(out / "jobs") == before
    assert main([*shared, *good, "--discount=0.5"]) == 2
    assert "discount" in capsys.readouterr().err


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGHUP, -1)])
def test_ctrl_c_or_a_hang_up_saves_the_running_job_and_starts_no_other(stop, status, tmp_path):
    arguments = ["--seeds=4", "--seeds-per-job=2", "--frames=1B", "--label=a", *flags(TINY)]
    run = tmp_path / "maze" / "a" / "seeds-0-1"
    with started("sweep", "--out", tmp_path, *arguments) as process:
        wait_until((run / "curves.png").exists, process)
        assert states(tmp_path) == ["running", "waiting"]
        sweep = psutil.Process(process.pid)
        for each in (*sweep.children(recursive=True), sweep):  # as a terminal does
            each.send_signal(stop)
        assert process.wait(timeout=120) == status
    assert states(tmp_path) == ["stopped", "waiting"]
    assert saved_frames(run, 1) == [pc.runs.load(run).frames_reached()[1]]
    assert "Not started" in pc.report.compare(tmp_path).notes[0]


def test_slurm_gets_one_array_with_the_options_and_nothing_twice(tmp_path, monkeypatch):
    tools = {"srun": "", "sbatch": "echo Submitted batch job 7", "squeue": 'cat "$QUEUE"'}
    for name, body in tools.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("QUEUE", str(queue := tmp_path / "queue"))
    queue.write_text("7_0\n7_1\n")
    out = tmp_path / 'a $(b) "c"'
    options = {"partition": "gpu", "account": "my $lab", "gpus": 2, "job_memory_gb": 1.5}
    options |= {"slurm": True, "time": "2h", "seeds": 4, "seeds_per_job": 2} | TINY
    for _ in range(2):
        assert [run.state for run in pc.sweeps.run(out=out, **options)] == ["queued"] * 2
    (script,) = out.glob("jobs/*/7_submission.sh")
    words = shlex.split(script.read_text())
    assert {
        "--array=0-1%2", "--partition=gpu", "--account=my $lab", "--gpus-per-node=2", "--mem=1536M",
        "--time=120", "--requeue", "--signal=USR2@120",
    } <= set(words)  # fmt: skip
    assert words[-1] == str(script.parent)
    queue.write_text("7_1\n")
    assert states(out) == ["failed", "queued"]
