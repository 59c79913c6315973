"""Agents: an `init` and a `step`, built from a config, an environment and a bonus."""

from pseudocount_jax.agents.a2c import A2CConfig, a2c
from pseudocount_jax.agents.base import Agent, Metrics
from pseudocount_jax.agents.distributions import Gaussian
from pseudocount_jax.agents.dqn import DQNConfig, dqn
from pseudocount_jax.agents.from_functions import Rollout, from_functions
from pseudocount_jax.agents.policy_losses import Batch, a2c_loss, ppo_loss
from pseudocount_jax.agents.ppo import PPOConfig, ppo
from pseudocount_jax.agents.pqn import PQNConfig, pqn
from pseudocount_jax.agents.q_learning import dqn_loss
from pseudocount_jax.agents.returns import generalised_advantages, mixed_target

__all__ = [
    "A2CConfig",
    "Agent",
    "Batch",
    "DQNConfig",
    "Gaussian",
    "Metrics",
    "PPOConfig",
    "PQNConfig",
    "Rollout",
    "a2c",
    "a2c_loss",
    "dqn",
    "dqn_loss",
    "from_functions",
    "generalised_advantages",
    "mixed_target",
    "ppo",
    "ppo_loss",
    "pqn",
]
