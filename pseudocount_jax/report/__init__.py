"""Figures and summaries of results. Nothing here trains."""

from pseudocount_jax.report._compare import compare
from pseudocount_jax.report._known_world import known_world
from pseudocount_jax.report.comparison import Comparison

__all__ = ["Comparison", "compare", "known_world"]
