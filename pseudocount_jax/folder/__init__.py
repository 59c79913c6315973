"""The run folder's format. Nothing else reads or writes it."""

from pseudocount_jax.folder.reader import Results, load

__all__ = ["Results", "load"]
