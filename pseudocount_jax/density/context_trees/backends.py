"""Which form of CTS runs where."""

import functools
import logging
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import jax

from pseudocount_jax._checks import check_choice
from pseudocount_jax._when_compiled import when_compiled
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
        _refuse_native()
    if name != AUTO:
        return name
    if platform != "cpu":
        return "parallel"
    return "reference" if native.why_unavailable() else "native"


def find_backend(name: str, levels: int) -> Backend:
    check_choice("CTS back end", name, CHOICES)
    if levels > native.MAX_LEVELS and name == "native":
        raise InputError(f"The native back end takes {native.MAX_LEVELS:,} levels. Choose 'auto'.")
    if levels > native.MAX_LEVELS and name == AUTO:
        return _BACKENDS["reference"]
    if name == "native" and (reason := native.why_unavailable()):
        raise InputError(f"CTS's native back end cannot run, as {reason}. {_HOW_TO_BUILD}")
    return _by_platform(name, name_on("cpu", name)) if name in (AUTO, "native") else _BACKENDS[name]


@functools.cache
def _by_platform(name: str, name_on_cpu: str) -> Backend:
    """The platform is not known until a call is compiled, and one process may use several."""
    on_cpu = _BACKENDS[name_on_cpu]
    if name_on_cpu == "reference":
        on_cpu = _first_calling(_advise_native, on_cpu)
    elsewhere = _BACKENDS["parallel"] if name == AUTO else _first_calling(_refuse_native, on_cpu)

    def either(on_cpu: Any, elsewhere: Any) -> Any:
        return jax.jit(functools.partial(jax.lax.platform_dependent, cpu=on_cpu, default=elsewhere))

    return Backend(*map(either, on_cpu, elsewhere))


def _first_calling(action: Callable[[], object], backend: Backend) -> Backend:
    def preceded(function: Any) -> Any:
        return lambda state, frames, *rest: function(state, when_compiled(action, frames), *rest)

    return Backend(*map(preceded, backend))


@functools.cache
def _advise_native() -> None:
    logging.getLogger("pseudocount_jax").warning(
        "CTS runs on plain JAX, which is much slower than its native back end. That cannot run,"
        " as %s. %s",
        native.why_unavailable(),
        _HOW_TO_BUILD,
    )


def _refuse_native() -> NoReturn:
    raise InputError("CTS's native back end runs only on a CPU. Choose 'auto' or 'parallel'.")
