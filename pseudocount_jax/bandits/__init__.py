"""Multi-armed bandits: policies, a simulator, and the exploration potential of a history."""

from pseudocount_jax.bandits.arms import Arms, bernoulli_arms, gaussian_arms
from pseudocount_jax.bandits.policies import (
    Policy,
    epsilon_greedy,
    information_gain,
    minep,
    ocucb,
    optimal,
    round_robin,
    successive_halving,
    thompson,
    top_two_thompson,
    ucb1,
)
from pseudocount_jax.bandits.priors import beta_prior, gaussian_prior
from pseudocount_jax.bandits.simulation import Record, potential_curve, simulate

__all__ = [
    "Arms",
    "Policy",
    "Record",
    "bernoulli_arms",
    "beta_prior",
    "epsilon_greedy",
    "gaussian_arms",
    "gaussian_prior",
    "information_gain",
    "minep",
    "ocucb",
    "optimal",
    "potential_curve",
    "round_robin",
    "simulate",
    "successive_halving",
    "thompson",
    "top_two_thompson",
    "ucb1",
]
