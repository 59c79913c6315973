"""One EnvPool pool for all seeds, callable under `jit`, `scan` and `vmap`."""

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from pseudocount_jax._common.checks import check_size
from pseudocount_jax._common.cores import usable_cores
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.envs.seed_axis import call_for_all_seeds
from pseudocount_jax.errors import InputError

XLA_CALLS_OFFERED = sys.platform not in ("darwin", "win32")
_HANDLE_BYTES = 8

# XLA calls have a pool's address compiled in, and crash the process once it is freed. Nothing
# says when the last compiled function is gone, so these pools live as long as the process.
_COMPILED_IN: list[Any] = []


def platforms_without_cpu() -> str | None:
    """JAX_PLATFORMS, if it leaves out the CPU back end that callbacks need."""
    platforms = jax.config.values["jax_platforms"]
    return platforms if platforms and "cpu" not in platforms.split(",") else None


def has_xla_calls(device: jax.Device) -> bool:
    """EnvPool registers them for the CPU and for CUDA. ROCm's platform is called "gpu" too."""
    is_cuda = device.platform == "gpu" and "cuda" in device.client.platform_version.lower()
    return XLA_CALLS_OFFERED and (device.platform == "cpu" or is_cuda)


def check_distinct(seeds: Sequence[int]) -> Sequence[int]:
    if np.ndim(seeds) != 1 or not 0 < len(seeds) == len(set(np.asarray(seeds).tolist())):
        raise InputError(f"seeds must be a list of distinct numbers, such as [0, 1], not {seeds}.")
    return seeds


def stream_seed(seed: int, index: int, stream: int = 0) -> int:
    """An emulator's own seed. EnvPool's `seed + index` would give neighbouring seeds one stream."""
    spawn_key = (index, stream) if stream else (index,)
    return int(np.random.SeedSequence(seed, spawn_key=spawn_key).generate_state(1)[0] >> 1)


def emulator_seeds(num_envs: int, seeds: Sequence[int], streams: Sequence[int] | None) -> list[int]:
    """For each seed's emulators in turn. A seed may come once for each setting of a grid."""
    seeds = [check_size("A seed", seed, minimum=0) for seed in np.asarray(seeds).tolist()]
    streams = [0] * len(seeds) if streams is None else streams
    if np.shape(streams) != (len(seeds),):
        raise InputError(f"streams must have one number for each of the seeds, not {streams}.")
    streams = [check_size("A stream", stream, minimum=0) for stream in np.asarray(streams).tolist()]
    pairs = zip(seeds, streams, strict=True)
    return [stream_seed(seed, index, stream) for seed, stream in pairs for index in range(num_envs)]


def pool_maker(
    task: str, num_envs: int, seeds: Sequence[int], streams: Sequence[int] | None, **options: Any
) -> Callable[[], Any]:
    """Checks its arguments now."""
    own = emulator_seeds(num_envs, seeds, streams)
    threads = min(len(own), usable_cores())  # EnvPool would start one for each core of the machine
    return lambda: importlib.import_module("envpool").make(
        task,
        env_type="gymnasium",
        num_envs=len(own),
        num_threads=threads,
        seed=own,
        render_mode="rgb_array",
        **options,
    )


class Emulator:
    """`reset` and `step` for one seed. Each returns a handle, which orders the next step after it.

    The pool is made on first use, so that shapes and memory can be checked before paying for it.
    `read` makes an output from the five results of its step, and `like` has one environment's
    shapes of that. `prepare` turns actions into the pool's, where a callback steps it.
    """

    def __init__(
        self,
        make_pool: Callable[[], Any],
        *,
        num_seeds: int,
        num_envs: int,
        read: Callable[..., PyTree],
        like: PyTree,
        use_callback: bool,
        prepare: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self._make_pool = make_pool
        self._num_seeds = num_seeds
        self._num_envs = num_envs
        self._read, self._like, self._prepare = read, like, prepare
        self._use_callback = use_callback

    def reset(self, key: jax.Array) -> tuple[jax.Array, PyTree]:
        # The key goes along only so that a vmap over keys is noticed.
        return call_for_all_seeds(self._reset_all, self._num_seeds, jax.random.key_data(key))

    def step(self, handle: jax.Array, actions: jax.Array) -> tuple[jax.Array, PyTree]:
        """EnvPool crashes on `actions` of the wrong shape, dtype or range."""
        return call_for_all_seeds(self._step_all, self._num_seeds, handle, actions)

    def render(self) -> np.ndarray:
        return self._pool.render(env_ids=[0])[0]

    @functools.cached_property
    def _pool(self) -> Any:
        return self._make_pool()

    @functools.cached_property
    def _xla_step(self) -> Callable | None:
        """None where EnvPool has no XLA calls, or was built for a newer XLA than this JAX has."""
        # This starts the back end too, which would else put off its refusal and then fail to start.
        if not has_xla_calls(jax.local_devices()[0]):
            return None
        try:
            step = self._pool.xla()[3]
        except jax.errors.JaxRuntimeError as error:
            if "API version" not in str(error):
                raise
            return None
        _COMPILED_IN.append(self._pool)
        return step

    def _reset_all(self, keys: jax.Array) -> tuple[jax.Array, PyTree]:
        def reset(keys: np.ndarray) -> tuple:
            observations, info = self._pool.reset()
            no = np.zeros(self._num_seeds * self._num_envs, bool)
            return observations, no.astype(np.float32), no, no, info

        return self._by_seed(*self._on_host(reset, jnp.zeros(_HANDLE_BYTES, jnp.uint8), keys))

    def _step_all(self, handles: jax.Array, actions: jax.Array) -> tuple[jax.Array, PyTree]:
        def step(actions: np.ndarray) -> tuple:
            return self._pool.step(self._prepare(actions))

        actions = actions.reshape(-1, *actions.shape[2:])
        if self._use_callback or self._xla_step is None:
            return self._by_seed(*self._on_host(step, handles[0], actions))
        handle, answer = self._xla_step(handles[0], actions)
        return self._by_seed(handle, self._read(*answer))

    def _by_seed(self, handle: jax.Array, output: PyTree) -> tuple[jax.Array, PyTree]:
        def split(leaf: jax.Array) -> jax.Array:
            return leaf.reshape(self._num_seeds, self._num_envs, *leaf.shape[1:])

        return jnp.tile(handle, (self._num_seeds, 1)), jax.tree.map(split, output)

    def _on_host(
        self, call: Callable[[np.ndarray], tuple], handle: jax.Array, argument: jax.Array
    ) -> tuple[jax.Array, PyTree]:
        if platforms := platforms_without_cpu():
            raise InputError(
                "EnvPool's emulators are reached through JAX's CPU back end, which JAX_PLATFORMS="
                f"{platforms} leaves out. Set JAX_PLATFORMS={platforms},cpu."
            )

        def callback(handle: jax.Array, argument: jax.Array) -> tuple[jax.Array, PyTree]:
            return handle, self._read(*call(np.asarray(argument)))

        def of_all(one: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((self._num_seeds * self._num_envs, *one.shape), one.dtype)

        output = jax.tree.map(of_all, self._like)
        shapes = jax.ShapeDtypeStruct(handle.shape, handle.dtype), output
        return io_callback(callback, shapes, handle, argument, ordered=True)
