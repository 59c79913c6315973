"""Whole experiments: many seeds, a progress bar, and a folder of results."""

from pseudocount_jax.folder import Results, load
from pseudocount_jax.runs._bandits import bandits
from pseudocount_jax.runs._evaluate import Evaluation, evaluate
from pseudocount_jax.runs._train import train
from pseudocount_jax.runs.trained import Trained, load_seed

__all__ = ["Evaluation", "Results", "Trained", "bandits", "evaluate", "load", "load_seed", "train"]
