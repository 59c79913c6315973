"""The processes of a `jax.distributed` run. Seeds share nothing, so hosts trade only messages."""

import contextlib
import itertools
import json
import os
import signal
import socket
import time
from collections.abc import Iterator, Sequence
from typing import Any

import jax

# JAX has no public barrier without a time limit, and one host may finish hours before another.
from jax._src.distributed import global_state

from pseudocount_jax._common.messages import say
from pseudocount_jax.errors import InputError

_POLL_SECONDS = 0.05
_PATIENCE_MS = 300_000
_RUNS = itertools.count()


def split_evenly(seeds: range, parts: int) -> list[range]:
    """The first parts are longer by one where they must be, and the last may be empty."""
    size, spare = divmod(len(seeds), parts)
    edges = [part * size + min(part, spare) for part in range(parts + 1)]
    return [seeds[start:stop] for start, stop in itertools.pairwise(edges)]


def take_all_gpus_if_alone() -> None:
    """Under SLURM or MPI, JAX gives each process one GPU, even if no other shares its machine.

    Call this after `jax.distributed.initialize`, and before JAX starts.
    """
    store: Any = global_state.client
    store.key_value_set(f"pseudocount/machine/{global_state.process_id}", socket.gethostname())
    machines = [
        store.blocking_key_value_get(f"pseudocount/machine/{process}", _PATIENCE_MS)
        for process in range(global_state.num_processes)
    ]
    if machines.count(socket.gethostname()) == 1 and "JAX_LOCAL_DEVICE_IDS" not in os.environ:
        for option in ("jax_cuda_visible_devices", "jax_rocm_visible_devices"):
            jax.config.update(option, "all")


class Hosts:
    """Every host must make the same calls of `together` and `gather`, in the same order."""

    def __init__(self, signals: Sequence[signal.Signals], *, is_alone: bool = False) -> None:
        self.index: int = 0 if is_alone else jax.process_index()
        self.count: int = 1 if is_alone else jax.process_count()
        self._signals = signals
        self._store: Any = global_state.client if self.count > 1 else None
        self._prefix = f"pseudocount/{next(_RUNS)}" if self._store else ""
        self._rounds = itertools.count()

    @property
    def leads(self) -> bool:
        return self.index == 0

    def say(self, message: str) -> None:
        if self.leads:
            say(message)

    def reason_to_stop(self) -> str | None:
        if self._signals:
            return self._signals[0].name
        if self._store and self._store.key_value_dir_get(f"{self._prefix}/stop/"):
            return "another host"
        return None

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Ends when every host has ended the block, and raises on all if one of them raised."""
        try:
            yield
        except Exception as error:
            self._ask_to_stop()
            self.gather([isinstance(error, InputError), str(error)])
            raise
        for host, failure in enumerate(self.gather(None)):
            if failure:
                refused, message = failure
                raise (InputError if refused else InterruptedError)(f"On host {host}: {message}")

    def gather(self, value: Any) -> list[Any]:
        """Every host's `value`, which must suit JSON, in order."""
        if not self._store:
            return [value]
        prefix = f"{self._prefix}/{next(self._rounds)}/"
        self._store.key_value_set(f"{prefix}{self.index:06}", json.dumps(value))
        while len(posted := self._store.key_value_dir_get(prefix)) < self.count:
            if self._signals:
                self._ask_to_stop()
            time.sleep(_POLL_SECONDS)
        return [json.loads(text) for _, text in sorted(posted)]

    def _ask_to_stop(self) -> None:
        if self._store:
            self._store.key_value_set(f"{self._prefix}/stop/all", "1", allow_overwrite=True)
