"""Which form of CTS runs where."""

import functools
import logging
from collections.abc import Callable
from typing import NamedTuple

import jax

from pseudocount_jax._common.checks import check_choice
from pseudocount_jax._xla.when_compiled import Target, chosen_when_compiled
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.context_trees import native, parallel, reference
from pseudocount_jax.density.context_trees.tables import CTSState
from pseudocount_jax.errors import InputError

AUTO = "auto"
_HOW_TO_BUILD = (
    "Install a C++ compiler (GCC or Clang), and then install pseudocount-jax again, with"
    " pip install --force-reinstall --no-deps --no-cache-dir."
)


class Backend(NamedTuple):
    # (state, frames [n, H, W], mask [n]) -> (state, recodings)
    learn_frames: Callable[[CTSState, jax.Array, jax.Array], tuple[CTSState, Recoding]]
    query_frame: Callable[[CTSState, jax.Array], Recoding]


_BACKENDS = {
    "reference": Backend(reference.learn_frames, reference.query_frame),
    "native": Backend(native.learn_frames, native.query_frame),
    # Queries do not depend on each other, so vmap makes them parallel already.
    "parallel": Backend(parallel.learn_frames, reference.query_frame),
}
CHOICES = (AUTO, *_BACKENDS)


def name_on(platform: str, name: str = AUTO) -> str:
    """The back end that `name` stands for on a platform such as "cpu"."""
    if name == "native" and platform != "cpu":
        raise InputError("CTS's native back end runs only on a CPU. Choose 'auto' or 'parallel'.")
    if name != AUTO:
        return name
    if platform != "cpu":
        return "parallel"
    return "reference" if native.why_unavailable() else "native"


def find_backend(name: str, levels: int) -> Backend:
    check_choice("CTS back end", name, CHOICES)
    if name not in (AUTO, "native"):
        return _BACKENDS[name]
    if name == "native" and (reason := native.why_unavailable()):
        raise InputError(f"CTS's native back end cannot run, as {reason}. {_HOW_TO_BUILD}")
    if name == "native" and levels > native.MAX_LEVELS:
        raise InputError(f"The native back end takes {native.MAX_LEVELS:,} levels. Choose 'auto'.")
    if levels > native.MAX_LEVELS:
        return _BACKENDS["reference"]
    return _by_platform(name, name_on("cpu", name))


@functools.cache
def _by_platform(name: str, on_cpu: str) -> Backend:
    """The platform is not known until a call is compiled, and one process may use several."""

    def choose(part: str, target: Target) -> Callable:
        chosen = on_cpu if target.is_cpu else name_on("accelerator", name)
        if chosen == "reference":
            advise_native()
        if chosen == "native" and name == AUTO and target.is_export:
            chosen = "reference"  # an exported program must run without our library
        return getattr(_BACKENDS[chosen], part)

    def deferred(part: str) -> Callable:
        like = getattr(_BACKENDS[on_cpu], part)
        return jax.jit(
            lambda *args: chosen_when_compiled(functools.partial(choose, part), like, *args)
        )

    return Backend(*map(deferred, Backend._fields))


@functools.cache
def advise_native() -> None:
    logging.getLogger("pseudocount_jax").warning(
        "CTS runs on plain JAX, which is much slower than its native back end. That cannot run,"
        " as %s. %s",
        native.why_unavailable(),
        _HOW_TO_BUILD,
    )
