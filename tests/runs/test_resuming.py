import json
import resource
import shutil
import struct

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import pseudocount_jax as pc
from pseudocount_jax.folder.checkpoints import checkpoint_path, saved_frames
from pseudocount_jax.folder.locks import claim
from pseudocount_jax.parts.presets import TABLES
from pseudocount_jax.runs import saving, states
from pseudocount_jax.runs.training import shards
from tests.processes import TINY, contents, tables

# A step is 5 moves in 4 mazes, and each 31st move is a reset: 100 steps make 1936 frames.
SETTINGS = TINY | {"seeds": 2, "progress": False}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return pc.runs.train(out=tmp_path_factory.mktemp("whole"), frames=4000, **SETTINGS)


@pytest.fixture(scope="module")
def half(tmp_path_factory):
    out = tmp_path_factory.mktemp("half")
    return pc.runs.train(out=out, frames=1930, checkpoint_every=300, **SETTINGS)


@pytest.fixture
def folder(half, tmp_path):
    return shutil.copytree(half.folder, tmp_path / "Jo's $run =1")


def largest_file(checkpoint):
    return max(filter(lambda p: p.is_file(), checkpoint.rglob("*")), key=lambda p: p.stat().st_size)


def newest(folder, seed):
    return checkpoint_path(folder, seed, saved_frames(folder, seed)[0])


def test_only_two_checkpoints_of_a_seed_are_kept(half):
    assert len(list((half.folder / "checkpoints").iterdir())) == 4
    assert saved_frames(half.folder, 1) == [1936, 1800]


def test_more_frames_extend_a_run_to_what_it_would_have_been(whole, folder, capsys):
    pc.runs.train(out=folder, frames=4000, devices=1, label="later", **SETTINGS)
    assert "resuming from frame 1936\n" in capsys.readouterr().out
    assert tables(folder) == tables(whole.folder)
    assert pc.runs.load(folder).settings["frames"] == 4000


def test_a_finished_run_says_so_and_needs_no_checkpoints(folder, capsys):
    shutil.rmtree(folder / "checkpoints")
    before = contents(folder)
    pc.runs.train(out=folder, frames=1930, **SETTINGS | {"log_every": 99})
    assert "already finished" in capsys.readouterr().out
    with pytest.raises(pc.InputError, match="no checkpoint left"):
        pc.runs.train(out=folder, frames=4000, **SETTINGS)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"discount": 0.5, "seeds": 3}, r"`seeds` is 2 there and 3 here; `discount` is 0.99 there"),
        ({"bonus": "cts"}, r"settings: `bonus` is none there and cts here\. Give"),
        ({"frames": 1000}, "1930 there and 1000 here"),
    ],
)
def test_other_settings_are_named_and_touch_nothing(folder, changes, message):
    before = contents(folder)
    with pytest.raises(pc.InputError, match=message):
        pc.runs.train(out=folder, **SETTINGS | {"frames": 4000} | changes)
    assert contents(folder) == before


def test_a_label_renames_a_finished_run_and_stays(folder):
    before = tables(folder)
    pc.runs.train(out=folder, frames=1930, label="Mine", **SETTINGS)
    pc.runs.train(out=folder, frames=1930, **SETTINGS)
    assert pc.report.compare(folder).summary["method"].tolist() == ["Mine"]
    assert tables(folder) == before


def test_a_folder_keeps_its_values_when_the_preset_changes(whole, folder, monkeypatch, capsys):
    monkeypatch.setitem(TABLES["a2c"]["quick"]["maze"], "entropy_cost", 0.5)
    with pytest.raises(pc.InputError, match=r"0\.003 there and 0\.5 here"):
        pc.runs.train(out=folder, frames=4000, entropy_cost=0.5, **SETTINGS)
    pc.runs.train(out=folder, frames=4000, **SETTINGS)
    assert "keeps its own `entropy_cost=0.003`" in capsys.readouterr().out
    assert tables(folder) == tables(whole.folder)


def test_a_setting_that_was_given_must_be_given_again(folder):
    settings = {name: value for name, value in SETTINGS.items() if name != "num_envs"}
    with pytest.raises(pc.InputError, match="4 there and 16 here"):
        pc.runs.train(out=folder, frames=4000, **settings)


def test_a_setting_that_a_folder_lacks_keeps_its_old_meaning(whole, folder, monkeypatch):
    config = json.loads((folder / "config.json").read_text())
    del config["bonus_only"]
    config["from_preset"].remove("bonus_only")
    (folder / "config.json").write_text(json.dumps(config))
    monkeypatch.setitem(TABLES["a2c"]["quick"]["maze"], "bonus_only", True)
    assert pc.runs.train(out=folder, frames=4000, **SETTINGS).settings["bonus_only"] is False
    assert tables(folder) == tables(whole.folder)


def test_a_run_that_annealed_to_its_end_cannot_be_extended(folder):
    config = json.loads((folder / "config.json").read_text()) | {"anneal_frames": 1930}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(pc.InputError, match="cannot be extended"):
        pc.runs.train(out=folder, frames=4000, anneal_frames=4000, **SETTINGS)


@pytest.mark.parametrize("host", [0, 1])
def test_a_live_folder_is_refused(folder, host):
    with claim(folder, host), pytest.raises(pc.InputError, match="Another process"):
        pc.runs.train(out=folder, frames=4000, **SETTINGS)


def test_damaged_checkpoints_and_torn_rows_are_passed_over(whole, folder, capsys):
    cut, flipped = (largest_file(newest(folder, seed)) for seed in (0, 1))
    cut.write_bytes(cut.read_bytes()[:1000])
    data = bytearray(flipped.read_bytes())
    data[len(data) // 2] ^= 1
    flipped.write_bytes(data)
    (folder / "checkpoints" / "seed-0-frame-2108.part").mkdir()
    with open(folder / "episodes.csv", "a") as file:
        file.write("1,20")
    np.save(folder / "rooms" / "0" / "8.npy", np.zeros((13, 13), np.uint8))

    results = pc.runs.train(out=folder, frames=4000, **SETTINGS)
    said, warned = capsys.readouterr()
    assert "resuming from frame 1800" in said
    assert warned.count("cannot be read") == 2
    assert tables(folder) == tables(whole.folder)
    np.testing.assert_equal(results.room_pictures(0), whole.room_pictures(0))
    assert len(list((folder / "checkpoints").iterdir())) == 4


def test_what_cannot_be_made_whole_is_refused_and_kept(folder):
    text = (folder / "episodes.csv").read_text()
    (folder / "episodes.csv").write_text(text[: text.rindex("\n", 0, -1) + 1])
    with pytest.raises(pc.InputError, match="63 rows of seed 1, and the run wrote 64"):
        pc.runs.train(out=folder, frames=4000, **SETTINGS)
    (folder / "finished.json").unlink()
    with pytest.raises(pc.InputError, match=r"63 rows of seed 1 .* counted 64"):
        pc.runs.train(out=folder, frames=4000, **SETTINGS)
    for path in folder.glob("checkpoints/seed-1-*/position.json"):
        path.write_text("")
    before = contents(folder)
    with pytest.raises(pc.InputError, match="Seed 1 has no earlier one"):
        pc.runs.train(out=folder, frames=4000, **SETTINGS)
    assert contents(folder) == before


def test_a_save_that_does_not_fit_keeps_the_checkpoint_before(whole, folder):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(rows):
        if rows[0]["frame"] > 3000:
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))

    try:
        with pytest.raises(OSError, match=r"seed-0-frame-\d+: it was not saved: File too large"):
            pc.runs.train(out=folder, frames=5000, callback=fill_the_disk, **SETTINGS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(folder.rglob("*.part"))
    pc.runs.train(out=folder, frames=4000, **SETTINGS)  # fewer, but more than were saved
    assert tables(folder) == tables(whole.folder)


def test_a_seed_without_a_checkpoint_starts_beside_one_that_resumes(whole, folder, monkeypatch):
    monkeypatch.setattr(saving, "DEFAULT_SECONDS", 0)
    monkeypatch.setattr(saving, "_REST", 0)
    (folder / "finished.json").unlink()
    for path in folder.glob("checkpoints/seed-0-*"):
        shutil.rmtree(path)
    pc.runs.train(out=folder, frames=4000, **SETTINGS)
    assert tables(folder) == tables(whole.folder)
    assert saved_frames(folder, 0) == [4008, 3872]  # saved by the clock, and at the end


def test_rows_that_wait_to_be_written_change_no_table_and_no_checkpoint(
    half, tmp_path, monkeypatch
):
    advance, batches = shards.Shard.advance, []
    monkeypatch.setattr(shards.Shard, "advance", lambda shard, _: advance(shard, float("inf")))
    settings = SETTINGS | {"checkpoint_every": 300, "callback": batches.append}
    pc.runs.train(out=tmp_path, frames=1930, **settings)
    assert tables(tmp_path) == tables(half.folder)
    assert saved_frames(tmp_path, 1) == [1936, 1800]
    assert sum(map(len, batches)) == len(half.metrics["frame"])


def test_loggers_get_every_row_and_a_broken_one_costs_no_training(whole, tmp_path):
    logged = []

    def log(rows):
        logged.extend(rows)
        if (rows[0]["seed"], rows[0]["frame"]) == (1, 968):
            raise ConnectionError

    settings = SETTINGS | {"frames": 4000, "callback": log, "tensorboard": True, "group_size": 1}
    with pytest.raises(ConnectionError):
        pc.runs.train(out=tmp_path, **settings)
    results = pc.runs.train(out=tmp_path, **settings)
    assert tables(tmp_path)[0] == tables(whole.folder)[0]
    for name, column in results.metrics.items():
        np.testing.assert_array_equal([row[name] for row in logged], column)
    assert logged[-1]["score"] == results.final_scores()[1]

    losses = []
    for path in (tmp_path / "tensorboard" / "seed-1").iterdir():
        data = path.read_bytes()
        while data:  # a length, a checksum, an event, a checksum
            end = 12 + struct.unpack("<Q", data[:8])[0]
            event, data = Event.FromString(data[12:end]), data[end + 4 :]
            losses += [(event.step, v.simple_value) for v in event.summary.value if v.tag == "loss"]
    expected = [(row["frame"], np.float32(row["loss"])) for row in logged if row["seed"]]
    assert sorted(losses) == expected


def test_the_metrics_held_at_once_do_not_grow_with_log_every(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_MOST_TRANSITIONS", 500)  # 25 steps, as in the other tests
    record, held = shards.Recorder.record, []

    def spy(recorder, metrics):
        held.append(metrics.bonus.size)
        return record(recorder, metrics)

    monkeypatch.setattr(shards.Recorder, "record", spy)
    rare = pc.runs.train(out=tmp_path, frames=4000, **SETTINGS | {"log_every": "10M"})
    assert max(held) == 500
    assert tables(tmp_path)[0] == tables(whole.folder)[0]
    assert rare.metrics["frame"].tolist() == [4008, 4008]


def test_large_arrays_go_to_and_from_the_device_in_pieces(monkeypatch):
    monkeypatch.setattr(states, "_PIECE_BYTES", 30)
    tables = np.arange(42, dtype=np.float32).reshape(2, 7, 3)
    shapes = {"table": jax.ShapeDtypeStruct((7, 3), np.float32)}
    stack = states.stack_states(shapes, ({"table": t} for t in tables), 2, jax.local_devices()[0])
    np.testing.assert_array_equal(stack["table"], tables)
    np.testing.assert_array_equal(states.fetch_in_pieces(stack["table"], 1), tables[1])
    piece = states._piece.lower(stack["table"], 1, 0, 2).compile().memory_analysis()
    assert piece.output_size_in_bytes + piece.temp_size_in_bytes < tables[1].nbytes
