"""Figures and summaries of results. Nothing here trains."""

from pseudocount_jax.report.compare import compare
from pseudocount_jax.report.comparison import Comparison
from pseudocount_jax.report.decisions.decision import Decision
from pseudocount_jax.report.decisions.entry import decide
from pseudocount_jax.report.known_world import known_world
from pseudocount_jax.report.reference import reference_curves
from pseudocount_jax.report.searches import SearchComparison, compare_searches

__all__ = [
    "Comparison",
    "Decision",
    "SearchComparison",
    "compare",
    "compare_searches",
    "decide",
    "known_world",
    "reference_curves",
]
