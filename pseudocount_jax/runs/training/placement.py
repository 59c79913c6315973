"""Which seeds train together, on which device, so that they fit in memory."""

import math

import jax

from pseudocount_jax._common.cores import usable_cores
from pseudocount_jax._common.pytree import PyTree, tree_bytes
from pseudocount_jax.agents import Agent
from pseudocount_jax.density.context_trees import parallel
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.machine.hosts import split_evenly
from pseudocount_jax.runs.machine.memory import USABLE_SHARE, available_bytes, free_bytes
from pseudocount_jax.runs.training.program import Program

# Each share of emulators compiles its own acting, and EnvPool has threads for further cores.
_MOST_EMULATED_SHARES = 8


def place_seeds(num_seeds: int, program: Program) -> tuple[list[jax.Device], list[range]]:
    """The device of each share of one host's seeds, and the fewest groups of them that fit.

    A lone CPU device has a share for each core, as XLA's threads gain nothing on small networks.
    """
    if not num_seeds:
        return [], []
    run = program.config.run
    devices = jax.local_devices()[: run.devices][:num_seeds]
    memory_bytes = run.memory_gb and 1e9 * run.memory_gb
    that_fit = _seeds_that_fit(num_seeds, program, devices, memory_bytes)
    at_once = min(that_fit, len(devices) * (run.group_size or num_seeds))
    if len(devices) == 1 and devices[0].platform == "cpu":
        most = _MOST_EMULATED_SHARES if program.config.has_emulators else at_once
        devices *= min(usable_cores(), at_once, most)
        # A short share is filled up with copies, which need room too.
        at_once = min(at_once, that_fit - that_fit % len(devices))
    groups = split_evenly(range(num_seeds), math.ceil(num_seeds / at_once))
    return devices[: len(groups[0])], groups


def bytes_of_a_seed(agent: Agent, shapes: PyTree, device: jax.Device) -> tuple[int, int]:
    """Of its state, and an estimate of what a step needs beside that."""
    of_cts = 0 if device.platform == "cpu" else parallel.workspace_bytes(shapes)
    return tree_bytes(shapes), agent.workspace_bytes + of_cts


def _seeds_that_fit(
    num_seeds: int,
    program: Program,
    devices: list[jax.Device],
    memory_bytes: float | None,
) -> int:
    env, is_cpu = program.env, devices[0].platform == "cpu"
    state_bytes, workspace_bytes = bytes_of_a_seed(program.agent, program.shapes, devices[0])
    seed_bytes = state_bytes + workspace_bytes
    host_bytes = USABLE_SHARE * available_bytes()
    if is_cpu:  # all CPU devices share the host's memory
        device_bytes = host_bytes = memory_bytes or host_bytes
        emulator_bytes, memories = env.host_bytes, 1
    else:
        device_bytes = memory_bytes or USABLE_SHARE * min(map(free_bytes, devices))
        emulator_bytes, memories = 0, len(devices)

    if seed_bytes + emulator_bytes > device_bytes:
        raise InputError(
            f"One seed needs about {_size(seed_bytes + emulator_bytes)} of memory, and"
            f" {_size(device_bytes)} can be used: {_size(state_bytes)} of state,"
            f" {_size(workspace_bytes)} to learn, and {_size(emulator_bytes)} of emulators."
            " Lower `num_envs` or `rollout_steps`, or for the state, `cts_nodes`, `cts_levels`,"
            " `cts_size`, `simhash_table_size`, `imitation_steps` or DQN's `replay_size`."
        )
    # Emulators stay in memory after their group has finished.
    spare_bytes = device_bytes - num_seeds * emulator_bytes
    if num_seeds * env.host_bytes > host_bytes or spare_bytes < seed_bytes:
        raise InputError(
            f"The emulators of {num_seeds} seeds need {_size(num_seeds * env.host_bytes)} of"
            f" memory, of {_size(host_bytes)} that can be used. Lower `num_envs`, or split `seeds`"
            " over several runs with `first_seed`."
        )
    # Resuming holds one more seed's state for a moment.
    return memories * max(1, int((spare_bytes - state_bytes) // seed_bytes))


def _size(num_bytes: float) -> str:
    return f"{num_bytes / 1e9:,.1f} GB" if num_bytes >= 1e9 else f"{num_bytes / 1e6:,.1f} MB"
