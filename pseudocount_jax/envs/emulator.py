"""One EnvPool pool for all seeds, callable under `jit`, `scan` and `vmap`."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from pseudocount_jax.envs.seed_axis import call_for_all_seeds
from pseudocount_jax.errors import InputError

XLA_CALLS_OFFERED = sys.platform not in ("darwin", "win32")
_RAM_BYTES = 128
_HANDLE_BYTES = 8

# XLA calls have a pool's address compiled in, and crash the process once it is freed. Nothing
# says when the last compiled function is gone, so these pools live as long as the process.
_COMPILED_IN: list[Any] = []


def usable_cores() -> int:
    """Those of this job. EnvPool would start a worker for each core of the machine."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def platforms_without_cpu() -> str | None:
    """JAX_PLATFORMS, if it leaves out the CPU back end that callbacks need."""
    platforms = jax.config.values["jax_platforms"]
    return platforms if platforms and "cpu" not in platforms.split(",") else None


def has_xla_calls(device: jax.Device) -> bool:
    """EnvPool registers them for the CPU and for CUDA. ROCm's platform is called "gpu" too."""
    is_cuda = device.platform == "gpu" and "cuda" in device.client.platform_version.lower()
    return XLA_CALLS_OFFERED and (device.platform == "cpu" or is_cuda)


class Output(NamedTuple):
    """The answer of one seed's emulators."""

    frames: jax.Array  # [N, stack, H, W] uint8
    reward: jax.Array  # [N] float32
    done: jax.Array  # [N] bool
    game_over: jax.Array  # [N] bool
    episode_steps: jax.Array  # [N] int32, 0 on a reset
    ram: jax.Array  # [N, 128] uint8


class Emulator:
    """`reset` and `step` for one seed. Each returns a handle, which orders the next step after it.

    The pool is made on first use, so that shapes and memory can be checked before paying for it.
    """

    def __init__(
        self,
        make_pool: Callable[[], Any],
        *,
        num_seeds: int,
        num_envs: int,
        frames_shape: tuple[int, ...],
        use_callback: bool,
    ) -> None:
        self._make_pool = make_pool
        self._num_seeds = num_seeds
        self._num_envs = num_envs
        self._frames_shape = frames_shape
        self._use_callback = use_callback

    def reset(self, key: jax.Array) -> tuple[jax.Array, Output]:
        # The key goes along only so that a vmap over keys is noticed.
        return call_for_all_seeds(self._reset_all, self._num_seeds, jax.random.key_data(key))

    def step(self, handle: jax.Array, actions: jax.Array) -> tuple[jax.Array, Output]:
        """`actions` must be int32 [N] and in range: EnvPool crashes on anything else."""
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

    def _reset_all(self, keys: jax.Array) -> tuple[jax.Array, Output]:
        def reset(keys: np.ndarray) -> tuple:
            frames, info = self._pool.reset()
            no = np.zeros(len(frames), bool)
            return frames, None, no, no, info

        return self._by_seed(*self._on_host(reset, jnp.zeros(_HANDLE_BYTES, jnp.uint8), keys))

    def _step_all(self, handles: jax.Array, actions: jax.Array) -> tuple[jax.Array, Output]:
        if self._use_callback or self._xla_step is None:
            return self._by_seed(*self._on_host(self._pool.step, handles[0], actions.ravel()))
        handle, answer = self._xla_step(handles[0], actions.ravel())
        return self._by_seed(handle, _output(*answer))

    def _by_seed(self, handle: jax.Array, output: Output) -> tuple[jax.Array, Output]:
        def split(leaf: jax.Array) -> jax.Array:
            return leaf.reshape(self._num_seeds, self._num_envs, *leaf.shape[1:])

        return jnp.tile(handle, (self._num_seeds, 1)), jax.tree.map(split, output)

    def _on_host(
        self, call: Callable[[np.ndarray], tuple], handle: jax.Array, argument: jax.Array
    ) -> tuple[jax.Array, Output]:
        if platforms := platforms_without_cpu():
            raise InputError(
                "Atari's emulators are reached through JAX's CPU back end, which JAX_PLATFORMS="
                f"{platforms} leaves out. Set JAX_PLATFORMS={platforms},cpu."
            )

        def callback(handle: jax.Array, argument: jax.Array) -> tuple[jax.Array, Output]:
            return handle, _output(*call(np.asarray(argument)))

        def each(dtype: Any, *shape: int) -> Any:
            return jax.ShapeDtypeStruct((self._num_seeds * self._num_envs, *shape), dtype)

        output = Output(
            frames=each(jnp.uint8, *self._frames_shape),
            reward=each(jnp.float32),
            done=each(bool),
            game_over=each(bool),
            episode_steps=each(jnp.int32),
            ram=each(jnp.uint8, _RAM_BYTES),
        )
        shapes = jax.ShapeDtypeStruct(handle.shape, handle.dtype), output
        return io_callback(callback, shapes, handle, argument, ordered=True)


def _output(frames: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> Output:
    return Output(
        frames=frames,
        reward=info["reward"],
        done=terminated | truncated,
        game_over=info["terminated"] != 0,
        episode_steps=info["elapsed_step"],
        ram=info["ram"],
    )
