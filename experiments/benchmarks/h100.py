"""Compiles for an H100 without having one, and prints launches, copies and temporary memory.

It measures no time. It uses a private part of JAX, so it wants these exact packages:

    pip install jax==0.10.2
    pip install --no-deps jax-cuda12-pjrt==0.10.2 jax-cuda12-plugin==0.10.2 nvidia-cuda-nvcc-cu12
"""

import dataclasses
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import pandas as pd
from jax._src import xla_bridge

import pseudocount_jax as pc
from experiments.benchmarks.launches import cost_of
from experiments.campaign import options_from, parser_for
from pseudocount_jax._common.pytree import tree_bytes
from pseudocount_jax.parts.agents import AGENTS
from pseudocount_jax.runs.training.config import configure

JAX_VERSION, FRAMES = "0.10.2", 512
# The SXM5 model, from NVIDIA's data sheet and its tables for compute capability 9.0.
H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 80 * 10**9,
    "memory_bandwidth": 3350 * 10**9,
    "l2_cache_size": 50 * 2**20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{major: 9}",
}
# (name, function, the shapes of its arguments for one seed, the frames in a call)
Program = tuple[str, Callable, tuple, int]


def described_h100() -> jax.Device:
    jax.config.update("jax_platforms", "cpu")
    jax.devices()  # which finds the plug-in
    if jax.__version__ != JAX_VERSION or "cuda" not in xla_bridge._topology_factories:
        sys.exit(__doc__)
    fields = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = f'platform_name: "CUDA" dnn_version_info {{major: 9}} gpu_device_info {{{fields}}}'
    topology = xla_bridge._topology_factories["cuda"](
        "h100", target_config=target, topology="1x1x1"
    )
    return topology._make_compile_only_devices()[0]


def programs() -> Iterator[Program]:
    key, frames = jax.random.key(0), jax.ShapeDtypeStruct((FRAMES, 42, 42), jnp.uint8)
    for name, model in {
        "CTS": pc.density.cts(),
        "CTS, reference": pc.density.cts(backend="reference"),
        "PixelCNN": pc.density.pixelcnn(),
    }.items():
        yield name, model.update_many, (jax.eval_shape(model.init, key), frames), FRAMES
    for name in AGENTS:
        config = configure(env="MontezumaRevenge", agent=name)
        env = without_emulators(config.build_env(config.run.num_envs, config.seeds, None))
        agent = config.build_agent(env, config.build_bonus(env), config.build_network(env))
        steps = agent.frames_per_step // env.frames_per_step
        yield f"{name} on Atari", agent.step, (jax.eval_shape(agent.init, key),), steps


def without_emulators(env: pc.envs.Environment) -> pc.envs.Environment:
    """Their calls need a real GPU. This one's state is its next time step, hidden from XLA."""
    shapes = jax.eval_shape(env.reset, jax.random.key(0))[1]
    blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

    def step(shown: pc.envs.TimeStep, actions: jax.Array) -> tuple:
        return (jax.lax.optimization_barrier((shown, actions))[0],) * 2

    return dataclasses.replace(env, reset=lambda key: (blank, blank), step=step)


def measure(device: jax.Device, program: Program, seeds: int) -> dict[str, Any]:
    name, function, shapes, frames = program
    place = jax.sharding.SingleDeviceSharding(device)
    stacked = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct((seeds, *leaf.shape), leaf.dtype, sharding=place), shapes
    )
    lowered = jax.jit(jax.vmap(function), donate_argnums=0).lower(*stacked)
    compiled = lowered.compile({"xla_gpu_autotune_level": 0})
    cost = cost_of(compiled.as_text())
    return {
        "program": name,
        "seeds": seeds,
        "launches_per_frame": cost.launches / frames,
        "state_mb": tree_bytes(shapes[0]) / 1e6,
        "largest_copy_mb": cost.largest_copy / seeds / 1e6,
        "temporary_mb": compiled.memory_analysis().temp_size_in_bytes / seeds / 1e6,
    }


def main() -> None:
    parser = parser_for("benchmarks", __doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--only", default="", help="the programs with this in their name")
    options, device = options_from(parser), described_h100()
    chosen = (program for program in programs() if options.only in program[0])
    rows = [measure(device, program, seeds) for program in chosen for seeds in options.seeds]
    table = pd.DataFrame(rows).round(2)
    table.to_csv(options.out / "h100.csv", index=False)
    print(f"Memory is for each seed.\n{table.to_string(index=False)}")


if __name__ == "__main__":
    main()
