"""The memory that this process may still take."""

import contextlib
import ctypes
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

import jax
import psutil

# Left free for the compiler and for error in the estimates.
USABLE_SHARE = 0.8
_ENDLESS_BYTES = 2**62
# A sweep's jobs that run at once are each told their share, in bytes.
SHARE = "PSEUDOCOUNT_MEMORY_SHARE"
_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the folder of each version of Linux's control groups: the limit, the use, and its spare cache.
_VERSIONS = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def available_bytes() -> float:
    """The least that the machine, a container, a SLURM job or a sweep leaves."""
    held = psutil.Process().memory_info().rss
    left = [*_left_in_groups(), *(limit - held for limit in _stated_limits() if limit)]
    return max(0, min([psutil.virtual_memory().available, *left]))


def free_bytes(device: jax.Device) -> float:
    """Some allocators do not say. All seeds then go at once, unless `memory_gb` is given."""
    stats = device.memory_stats() or {}
    return (stats.get("bytes_limit") or _ENDLESS_BYTES) - stats.get("bytes_in_use", 0)


def return_freed_memory() -> None:
    """glibc keeps what each thread has freed, which is much for the compiler's and the writer's."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _stated_limits() -> list[float]:
    def stated(name: str) -> float:
        return float(os.environ.get(name) or 0)

    by_core = stated("SLURM_MEM_PER_CPU") * stated("SLURM_CPUS_ON_NODE")
    return [stated(SHARE), 2**20 * (stated("SLURM_MEM_PER_NODE") or by_core)]


def _left_in_groups() -> Iterator[int]:
    """Any group above this process's own may hold the limit."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, kinds, own = line.split(":", 2)
        for kind in _VERSIONS.keys() & kinds.split(","):
            limit, use, cache = _VERSIONS[kind]
            for group in (Path(own), *Path(own).parents):
                folder = _ALL_GROUPS / kind / group.relative_to("/")
                with contextlib.suppress(OSError, ValueError):  # no such group, or "max"
                    spare = re.findall(
                        rf"^{cache} (\d+)", (folder / "memory.stat").read_text(), re.M
                    )
                    used = int((folder / use).read_text()) - sum(map(int, spare))
                    yield int((folder / limit).read_text()) - used
