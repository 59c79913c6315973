"""The checks that our own density models, bonuses and agents pass, for use on yours."""

from pseudocount_jax.testing.agents import check_agent
from pseudocount_jax.testing.bonuses import check_bonus, random_transitions
from pseudocount_jax.testing.densities import check_density_model

__all__ = ["check_agent", "check_bonus", "check_density_model", "random_transitions"]
