"""Runs the command in processes of its own."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

# A test runner in the background would pass on its own deafness to Ctrl-C and hang-ups.
PROGRAM = (
    "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "signal.signal(signal.SIGHUP, signal.SIG_DFL);"
    "runpy.run_module('pseudocount_jax', run_name='__main__')"
)
# The quickest run to compile.
TINY = {"agent": "a2c", "bonus": "none", "num_envs": 4, "max_episode_steps": 30, "log_every": 512}


def flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


@contextlib.contextmanager
def started(*arguments, **environment):
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def tables(folder):
    return [(folder / name).read_text() for name in ("episodes.csv", "metrics.csv")]


def assert_same_but_for_company(folder, other, atol=1e-8):
    """The means in metrics.csv may differ in their last digit."""
    assert tables(folder)[0] == tables(other)[0]
    metrics = (pd.read_csv(each / "metrics.csv") for each in (folder, other))
    pd.testing.assert_frame_equal(*metrics, rtol=2e-6, atol=atol)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".locks" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def run_python(program, **environment):
    done = subprocess.run(
        [sys.executable, "-c", program],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[1],
        env=os.environ | environment,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
