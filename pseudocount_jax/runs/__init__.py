"""Whole experiments: many seeds, a progress bar, and a folder of results."""

from pseudocount_jax.folder import Results, load
from pseudocount_jax.folder.searches import SearchResults, load_search
from pseudocount_jax.runs.bandit.job import bandits
from pseudocount_jax.runs.evaluation.play import Evaluation, evaluate
from pseudocount_jax.runs.evaluation.shipped import pretrained
from pseudocount_jax.runs.evaluation.trained import Trained, load_seed
from pseudocount_jax.runs.searching.job import search
from pseudocount_jax.runs.training.job import train

__all__ = [
    "Evaluation",
    "Results",
    "SearchResults",
    "Trained",
    "bandits",
    "evaluate",
    "load",
    "load_search",
    "load_seed",
    "pretrained",
    "search",
    "train",
]
