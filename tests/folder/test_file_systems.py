"""Odd names, missing locks and full disks."""

import errno
import fcntl
import io
import os
import re

import numpy as np
import orbax.checkpoint as ocp
import pytest
from tensorboardX import record_writer

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.folder import files, locks, tables
from pseudocount_jax.folder.checkpoints import load_checkpoint, save_checkpoint
from pseudocount_jax.folder.positions import Position, checkpoint_path
from tests.processes import TINY

FULL = "/dev/full"
needs_full = pytest.mark.skipif(not os.path.exists(FULL), reason=f"needs {FULL}")
ARRAYS = {"params.kernel": np.arange(6, dtype=np.float32).reshape(2, 3), "n": np.zeros((), "i4")}
NAMES = [
    "left\\right", "gs:", "logs:", "[a]*", "a.__lock", "50%20 #1?", "é 漢", "a\nb", " a ",
    "x" * 255, "a.orbax-checkpoint-tmp-1", os.fsdecode(b"\xff"),
]  # fmt: skip


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_a_checkpoint_loads_from_any_folder_that_the_system_allows(name, tmp_path):
    position = Position(seed=1, frame=5)
    save_checkpoint(tmp_path / name, position, ARRAYS)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    moved = (tmp_path / name).rename(tmp_path / f"\\{name[:9]}")
    np.testing.assert_equal(load_checkpoint(moved, 1, 5, ARRAYS), (position, ARRAYS))


def test_orbax_reads_our_checkpoints(tmp_path):
    save_checkpoint(tmp_path, Position(seed=1, frame=5), ARRAYS)
    restored = ocp.PyTreeCheckpointer().restore(checkpoint_path(tmp_path, 1, 5) / "arrays")
    np.testing.assert_equal(restored, ARRAYS)


@pytest.mark.parametrize("command", ["train", "sweep", "bandits", "report ."])
@pytest.mark.parametrize("name", ["x" * 256, "new/" + "é" * 128, "a/" * 2000], ids="ABC")
def test_a_name_that_is_too_long_is_refused_at_once(command, name, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main([*command.split(), "--out", str(tmp_path / name)]) == 2
    assert "too long for this file system" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def fail_locks(monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)


def test_a_run_with_an_odd_name_and_no_locks_warns_and_resumes(tmp_path, monkeypatch, capsys):
    fail_locks(monkeypatch, errno.ENOSYS)
    out = tmp_path / "left\\right"
    for frames in (200, 400):
        pc.runs.train(out=out, frames=frames, seeds=2, progress=False, **TINY)
    said, warned = capsys.readouterr()
    assert "resuming from frame" in said
    assert warned.count("has no file locks") == 2
    assert pc.runs.load_seed(out).frame >= 400


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_other_ways_to_have_no_locks(code, tmp_path, monkeypatch):
    assert locks.has_locks(tmp_path)
    fail_locks(monkeypatch, code)
    assert not locks.has_locks(tmp_path)


@needs_full
def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path):
    path = tmp_path / "config.json"
    path.write_text("old")
    files.draft_of(path).symlink_to(FULL)
    with pytest.raises(OSError, match=f"No space left on device: '{re.escape(str(path))}'"):
        files.write_json(path, {})
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_table_that_cannot_grow_is_named(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tables, "_tail", full)
    with pytest.raises(OSError, match=r"Cannot write .*episodes\.csv: No space left on device\."):
        pc.runs.train(out=tmp_path, frames=200, seeds=2, progress=False, **TINY)


@needs_full
def test_a_full_disk_under_tensorboard_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(
        record_writer, "open_file", lambda _: io.BufferedWriter(io.FileIO(FULL, "w"))
    )
    with pytest.raises(OSError, match=r"No space left on device: '.*tensorboard'"):
        pc.runs.train(out=tmp_path, frames=2000, seeds=2, tensorboard=True, progress=False, **TINY)
    assert pc.runs.load_seed(tmp_path).frame > 0
