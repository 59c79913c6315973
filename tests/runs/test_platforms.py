"""What a first run on an accelerator meets, tried with fakes and CPU devices."""

import dataclasses
import shutil
import socket
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.runs.machine import hosts, platforms
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.placement import place_seeds
from pseudocount_jax.runs.training.program import Program
from tests.density.cts_cases import BACKENDS
from tests.processes import TINY, started


@dataclasses.dataclass(frozen=True)
class FakeGPU:
    stats: tuple | None = None
    platform: str = "gpu"
    device_kind: str = "Tesla T4"
    id: int = 0

    def memory_stats(self):
        return self.stats and dict(self.stats)


@pytest.fixture
def choose_platforms():
    """JAX has started, so this changes only what the setting says."""
    jax.devices()
    before = jax.config.values["jax_platforms"]
    yield lambda names: jax.config.update("jax_platforms", names)
    jax.config.update("jax_platforms", before)


def test_the_first_line_names_the_device_and_an_unused_gpu(monkeypatch, choose_platforms):
    assert platforms.devices_message([FakeGPU(), FakeGPU(id=1)], "auto") == (
        "Training on 2 Tesla T4 devices, with CTS's parallel back end."
    )
    with pytest.raises(pc.InputError, match="only on a CPU"):
        platforms.devices_message([FakeGPU()], "native")
    monkeypatch.setattr(shutil, "which", lambda name: name)
    cpu = jax.devices("cpu")[:1]
    choose_platforms(None)
    assert "pip install 'jax[cuda12]'" in platforms.devices_message(cpu, None)
    choose_platforms("cpu")
    assert platforms.devices_message(cpu, None) == "Training on 1 CPU device."
    assert platforms.devices_message(cpu * 2, None) == "Training on 1 CPU device, over 2 cores."


def test_a_run_saved_under_one_back_end_resumes_under_another(tmp_path, capsys):
    settings = TINY | {"bonus": "cts", "progress": False}
    whole = pc.runs.train(out=tmp_path / "a", frames=1000, cts_backend=BACKENDS[-1], **settings)
    for frames, name in ((490, "reference"), (1000, BACKENDS[-1])):
        capsys.readouterr()
        moved = pc.runs.train(out=tmp_path / "b", frames=frames, cts_backend=name, **settings)
        first, *others = capsys.readouterr().out.splitlines()
        assert f"with CTS's {name} back end" in first
    assert others[0].startswith("resuming")
    counts = [pc.runs.load_seed(run.folder).density_state.counts for run in (whole, moved)]
    np.testing.assert_array_equal(*counts)


@pytest.mark.parametrize(
    ("stats", "memory_gb", "groups"),
    [
        (None, None, 1),
        ((("bytes_in_use", 5),), None, 1),
        (None, 2, 2),  # on a CPU, where CTS needs no more than its state, all five fit
        ((("bytes_limit", 3e9), ("bytes_in_use", 1e9)), None, 2),
    ],
)
def test_a_device_may_not_tell_its_memory(stats, memory_gb, groups, monkeypatch):
    config = configure(cts_size=42, cts_levels=8, memory_gb=memory_gb)
    monkeypatch.setattr(jax, "local_devices", lambda: [FakeGPU(stats)])
    assert len(place_seeds(5, Program(config))[1]) == groups


def test_atari_needs_the_cpu_back_end_and_commands_keep_it(choose_platforms, tmp_path):
    pytest.importorskip("envpool")
    choose_platforms("cuda")
    with pytest.raises(pc.InputError, match="Set JAX_PLATFORMS=cuda,cpu"):
        pc.runs.train(env="Pong", out=tmp_path / "a")
    assert main(["evaluate", str(tmp_path)]) == 2
    assert jax.config.values["jax_platforms"] == "cuda,cpu"


@pytest.mark.parametrize(
    ("other_machine", "chosen", "visible"),
    [("far", None, "all"), (socket.gethostname(), None, "0"), ("far", "0", "0")],
    ids=["alone", "shared", "chosen"],
)
def test_a_process_alone_on_its_machine_takes_all_gpus(other_machine, chosen, visible, monkeypatch):
    posted, options = {"pseudocount/machine/1": other_machine}, {"jax_cuda_visible_devices": "0"}
    client = SimpleNamespace(
        key_value_set=posted.__setitem__, blocking_key_value_get=lambda key, _: posted[key]
    )
    state = SimpleNamespace(client=client, process_id=0, num_processes=2)
    monkeypatch.setattr(hosts, "global_state", state)
    if chosen:
        monkeypatch.setenv("JAX_LOCAL_DEVICE_IDS", chosen)
    with monkeypatch.context() as patch:
        patch.setattr(jax.config, "update", options.__setitem__)
        hosts.take_all_gpus_if_alone()
    assert options["jax_cuda_visible_devices"] == visible
    assert options.keys() <= jax.config.values.keys()


def refusal(*arguments, **environment):
    """A command that fails just after it has built its gymnax environment."""
    pytest.importorskip("gymnax")
    with started(*arguments, "--env=DeepSea-bsuite", "--minibatches=7", **environment) as process:
        return process.communicate(timeout=200)[1]


def test_hosts_join_before_gymnax_starts_jax(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    joining = [f"--coordinator={address}", "--num-processes=1", "--process-id=0"]
    errors = refusal("train", f"--out={tmp_path}", *joining, JAX_COORDINATOR_BIND_ADDRESS=address)
    assert "Change --minibatches" in errors


def test_a_sweeps_parent_starts_no_accelerator(tmp_path, monkeypatch):
    assert "Change --minibatches" in refusal("sweep", f"--out={tmp_path}", JAX_PLATFORMS="absent")

    def plan(*_):
        raise LookupError(jax.config.values["jax_default_device"])

    monkeypatch.setattr(sys.modules["pseudocount_jax.sweeps.run"], "plan_runs", plan)
    with pytest.raises(LookupError, match="cpu"):
        pc.sweeps.run(out=tmp_path)
