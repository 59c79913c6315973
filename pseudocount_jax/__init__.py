"""Count-based exploration for reinforcement learning, as pure JAX functions."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from pseudocount_jax import bonus, density, theory
from pseudocount_jax.counts import Recoding, log_pseudo_count_total, pseudo_count
from pseudocount_jax.errors import DivergedError, InputError, RunWarning

if TYPE_CHECKING:
    from pseudocount_jax import (
        agents,
        bandits,
        envs,
        mdp,
        potential,
        report,
        runs,
        search,
        sweeps,
        testing,
        wrappers,
    )

__version__ = "0.1.0"

# Loaded on first use, so that a bonus alone costs no flax, SciPy, pandas or matplotlib.
_LAZY = (
    "agents",
    "bandits",
    "envs",
    "mdp",
    "potential",
    "report",
    "runs",
    "search",
    "sweeps",
    "testing",
    "wrappers",
)

__all__ = [
    "DivergedError",
    "InputError",
    "Recoding",
    "RunWarning",
    "__version__",
    "agents",
    "bandits",
    "bonus",
    "density",
    "envs",
    "log_pseudo_count_total",
    "mdp",
    "potential",
    "pseudo_count",
    "report",
    "runs",
    "search",
    "sweeps",
    "testing",
    "theory",
    "wrappers",
]


def __getattr__(name: str) -> ModuleType:
    if name in _LAZY:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
