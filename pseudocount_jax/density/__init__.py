"""Density models: each learns one x at a time and reports a `Recoding` of it."""

from pseudocount_jax.density.base import DensityModel
from pseudocount_jax.density.context_trees.model import cts, cts_by_pixel
from pseudocount_jax.density.factored import factored
from pseudocount_jax.density.gradient import from_log_prob
from pseudocount_jax.density.mixture import MixtureState, mixture
from pseudocount_jax.density.pixelcnn import pixelcnn
from pseudocount_jax.density.posterior import MixtureRecoding
from pseudocount_jax.density.tabular import dirichlet, empirical, step_size

__all__ = [
    "DensityModel",
    "MixtureRecoding",
    "MixtureState",
    "cts",
    "cts_by_pixel",
    "dirichlet",
    "empirical",
    "factored",
    "from_log_prob",
    "mixture",
    "pixelcnn",
    "step_size",
]
