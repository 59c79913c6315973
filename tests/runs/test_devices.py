import contextlib
import signal
import socket

import chex
import pytest

import pseudocount_jax as pc
from pseudocount_jax.folder.checkpoints import saved_frames
from tests.processes import TINY, assert_same_but_for_company, flags, started, wait_until

SETTINGS = TINY | {"seeds": 5, "frames": 1930}


def devices(count):
    # With the flags that make tests compile faster, a seed's rounding can depend on its company.
    as_users_compile = {"XLA_FLAGS": "", "JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}
    return {"JAX_NUM_CPU_DEVICES": str(count), "JAX_PLATFORMS": "cpu"} | as_users_compile


@contextlib.contextmanager
def two_hosts(*arguments, devices_each=1):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = ["train", *arguments, "--coordinator", address, "--num-processes=2"]
    environment = devices(devices_each) | {"JAX_COORDINATOR_BIND_ADDRESS": address}
    with (
        started(*command, "--process-id=0", **environment) as first,
        started(*command, "--process-id=1", **environment) as second,
    ):
        yield first, second


def succeeds(process):
    said, errors = process.communicate(timeout=400)
    assert process.returncode == 0, errors
    return said


@pytest.mark.slow
def test_a_run_moved_from_four_devices_to_two_hosts_is_the_run_on_one(tmp_path):
    alone, out, longer = tmp_path / "alone", tmp_path / "moved", flags(SETTINGS | {"frames": 4000})
    with (
        started("train", "--out", alone, *longer, **devices(1)) as on_one,
        started("train", "--out", out, *flags(SETTINGS), **devices(4)) as on_four,
    ):
        succeeds(on_one)
        succeeds(on_four)
    with two_hosts("--out", out, *longer) as hosts:
        first, second = map(succeeds, hosts)
    assert "resuming from frame 1936" in first
    assert "seed 4: score" in first
    assert "seed 4" not in second
    assert_same_but_for_company(out, alone)
    trained = [pc.runs.load_seed(folder, 4).params for folder in (out, alone)]
    chex.assert_trees_all_equal(*trained)


@pytest.mark.slow
def test_when_one_host_is_asked_to_stop_both_save(tmp_path):
    with two_hosts("--out", tmp_path, *flags(TINY), "--seeds=2", "--frames=1B") as hosts:
        wait_until((tmp_path / "rooms" / "1").exists, hosts[1])
        wait_until((tmp_path / "rooms" / "0").exists, hosts[0])
        hosts[1].send_signal(signal.SIGTERM)
        errors = [host.communicate(timeout=400)[1] for host in hosts]
    assert "Stopped by another host, and saved" in errors[0]
    assert "Stopped by SIGTERM, and saved" in errors[1]
    assert [saved_frames(tmp_path, seed) for seed in (0, 1)] == [
        [frame] for frame in pc.runs.load(tmp_path).frames_reached()
    ]


@pytest.mark.slow
def test_atari_seeds_are_the_same_on_two_hosts_of_two_devices(tmp_path, optimised):
    pytest.importorskip("envpool")
    settings = SETTINGS | {"env": "MsPacman", "bonus": "cts", "max_episode_steps": 150}
    settings |= {"frames": 6000, "cts_size": 16}
    alone = pc.runs.train(out=tmp_path / "alone", progress=False, **settings)
    with two_hosts("--out", tmp_path / "spread", *flags(settings), devices_each=2) as hosts:
        list(map(succeeds, hosts))
    assert len(set(alone.episodes["return"])) > 5
    assert_same_but_for_company(tmp_path / "spread", alone.folder)
