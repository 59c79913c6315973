"""Tabular MDPs, planning in them, their exploration potential, and agents that plan."""

from pseudocount_jax.mdp.bayesian import minep, psrl
from pseudocount_jax.mdp.beliefs import dirichlet_prior, finite_prior
from pseudocount_jax.mdp.mbie_eb import mbie_eb
from pseudocount_jax.mdp.planning import action_values
from pseudocount_jax.mdp.potential import potential, potential_curve, potential_lookahead
from pseudocount_jax.mdp.problems import MDP, chain, grid, river_swim, tabular_mdp
from pseudocount_jax.mdp.simulation import History, PlanningAgent, simulate

__all__ = [
    "MDP",
    "History",
    "PlanningAgent",
    "action_values",
    "chain",
    "dirichlet_prior",
    "finite_prior",
    "grid",
    "mbie_eb",
    "minep",
    "potential",
    "potential_curve",
    "potential_lookahead",
    "psrl",
    "river_swim",
    "simulate",
    "tabular_mdp",
]
