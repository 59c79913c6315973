"""Which of JAX's back ends a process uses, and what to tell the user of it."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

from pseudocount_jax.density.context_trees.backends import AUTO, advise_native, name_on
from pseudocount_jax.envs.emulator import platforms_without_cpu


def keep_cpu_backend() -> None:
    """Atari's callbacks need it, and JAX_PLATFORMS=cuda leaves it out. Call before JAX starts."""
    if platforms := platforms_without_cpu():
        jax.config.update("jax_platforms", f"{platforms},cpu")


def on_the_cpu() -> contextlib.AbstractContextManager:
    """Importing gymnax makes arrays, and a process's first array on a GPU reserves 75% of it."""
    return contextlib.nullcontext() if platforms_without_cpu() else jax.default_device("cpu")


def devices_message(devices: Sequence[jax.Device], cts_backend: str | None) -> str:
    platform = devices[0].platform
    kind = "CPU" if platform == "cpu" else devices[0].device_kind
    message = f"Training on {(size := len(set(devices)))} {kind} device{'s' * (size > 1)}"
    message += f", over {len(devices)} cores" * (len(devices) > size)
    if cts_backend:
        message += f", with CTS's {(name := name_on(platform, cts_backend))} back end"
        if (cts_backend, name) == (AUTO, "reference"):
            advise_native()  # now, as it would else break into the progress bar
    if platform == "cpu" and not jax.config.values["jax_platforms"] and shutil.which("nvidia-smi"):
        message += ". To use this machine's NVIDIA GPU, first run: pip install 'jax[cuda12]'"
    return f"{message}."


@contextlib.contextmanager
def cached_compilations() -> Iterator[None]:
    """In the user's cache folder, unless JAX has been given another, or "" for none."""
    ours = {
        "jax_compilation_cache_dir": platformdirs.user_cache_dir("pseudocount-jax"),
        "jax_persistent_cache_min_compile_time_secs": 0.1,
    }
    before = {name: jax.config.values[name] for name in ours}
    if before["jax_compilation_cache_dir"] is not None:
        yield
        return
    _configure_cache(ours)
    try:
        yield
    finally:
        _configure_cache(before)


def _configure_cache(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()  # JAX looks at them only as it first compiles
