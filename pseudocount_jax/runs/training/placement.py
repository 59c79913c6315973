"""Which seeds train together, on which device, so that they fit in memory."""

import itertools
import math

import jax

from pseudocount_jax._pytree import tree_bytes
from pseudocount_jax.density.context_trees import parallel
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.machine.memory import available_bytes
from pseudocount_jax.runs.training.program import Program

# Left free for the compiler and for error in the estimates.
USABLE_SHARE = 0.8
_ENDLESS_BYTES = 2**62

# The seeds that train at one time, by device.
Group = dict[jax.Device, range]


def split_evenly(seeds: range, parts: int) -> list[range]:
    """The first parts are longer by one where they must be, and the last may be empty."""
    size, spare = divmod(len(seeds), parts)
    edges = [part * size + min(part, spare) for part in range(parts + 1)]
    return [seeds[start:stop] for start, stop in itertools.pairwise(edges)]


def place_seeds(seeds: range, program: Program) -> list[Group]:
    """Splits one host's seeds into the fewest groups that fit, and each over the devices."""
    if not seeds:
        return []
    run = program.config.run
    devices = jax.local_devices()[: run.devices][: len(seeds)]
    memory_bytes = run.memory_gb and 1e9 * run.memory_gb
    at_once = min(
        _seeds_that_fit(len(seeds), program, devices, memory_bytes),
        len(devices) * (run.group_size or len(seeds)),
    )
    return [
        {
            device: part
            for device, part in zip(devices, split_evenly(group, len(devices)), strict=True)
            if part
        }
        for group in split_evenly(seeds, math.ceil(len(seeds) / at_once))
    ]


def _seeds_that_fit(
    num_seeds: int,
    program: Program,
    devices: list[jax.Device],
    memory_bytes: float | None,
) -> int:
    env, agent = program.env, program.agent
    shapes, is_cpu = program.shapes, devices[0].platform == "cpu"
    state_bytes = tree_bytes(shapes)
    workspace_bytes = agent.workspace_bytes + (0 if is_cpu else parallel.workspace_bytes(shapes))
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
            " Lower --num-envs or --rollout-steps, or for the state, --cts-nodes, --cts-levels,"
            " --cts-size, --simhash-table-size, --imitation-steps or DQN's --replay-size."
        )
    # Emulators stay in memory after their group has finished.
    spare_bytes = device_bytes - num_seeds * emulator_bytes
    if num_seeds * env.host_bytes > host_bytes or spare_bytes < seed_bytes:
        raise InputError(
            f"The emulators of {num_seeds} seeds need {_size(num_seeds * env.host_bytes)} of"
            f" memory, of {_size(host_bytes)} that can be used. Lower --num-envs, or split --seeds"
            " over several runs with --first-seed."
        )
    # Resuming holds one more seed's state for a moment.
    return memories * max(1, int((spare_bytes - state_bytes) // seed_bytes))


def free_bytes(device: jax.Device) -> float:
    """Some allocators do not say. All seeds then go at once, unless --memory-gb is given."""
    stats = device.memory_stats() or {}
    return (stats.get("bytes_limit") or _ENDLESS_BYTES) - stats.get("bytes_in_use", 0)


def _size(num_bytes: float) -> str:
    return f"{num_bytes / 1e9:,.1f} GB" if num_bytes >= 1e9 else f"{num_bytes / 1e6:,.1f} MB"
