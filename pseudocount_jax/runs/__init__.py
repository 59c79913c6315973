"""Whole experiments: many seeds, a progress bar, and a folder of results."""

from pseudocount_jax.folder import Results, load
from pseudocount_jax.runs.bandit.experiment import bandits
from pseudocount_jax.runs.evaluation.play import Evaluation, evaluate
from pseudocount_jax.runs.evaluation.trained import Trained, load_seed
from pseudocount_jax.runs.training.entry import train

__all__ = ["Evaluation", "Results", "Trained", "bandits", "evaluate", "load", "load_seed", "train"]
