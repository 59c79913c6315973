"""Where stored pickles look for `Evaluation`."""

from pseudocount_jax.runs.evaluation.play import Evaluation

__all__ = ["Evaluation"]
