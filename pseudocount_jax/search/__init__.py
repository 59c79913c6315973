"""Search from saved states, with any bonus as the measure of what is new."""

from pseudocount_jax.search.base import Method
from pseudocount_jax.search.cells import CellsConfig, by_cells
from pseudocount_jax.search.novelty import NoveltyConfig, by_novelty, random_novelty
from pseudocount_jax.search.rounds import Route, Searcher, SearchState, searcher

__all__ = [
    "CellsConfig",
    "Method",
    "NoveltyConfig",
    "Route",
    "SearchState",
    "Searcher",
    "by_cells",
    "by_novelty",
    "random_novelty",
    "searcher",
]
