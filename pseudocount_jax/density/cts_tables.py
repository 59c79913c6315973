"""Users' pickles of a CTS state name this module."""

from pseudocount_jax.density.context_trees.tables import CTSState, Tree

__all__ = ["CTSState", "Tree"]
