"""Optimistic initialisation by shifting rewards (Machado et al. 2015)."""

import jax
import jax.numpy as jnp

from pseudocount_jax.agents.base import AgentConfig
from pseudocount_jax.agents.rollout import ScoredPlay, game_reward, learning_reward


def optimistic_rewards(
    config: AgentConfig, rollout: ScoredPlay, scale: jax.Array, *, max_episode_steps: int
) -> tuple[jax.Array, jax.Array]:
    """Rewards under which a value of 0 promises as much as one reward like the first.

    Args:
        config: gives γ, and how rewards are clipped.
        rollout: [T, N] transitions.
        scale: [] the size of the first non-zero game reward, or 0 if there has been none.
        max_episode_steps: an episode that ends earlier is charged for the steps it skipped.

    Returns:
        The [T, N] rewards, and the next `scale`.
    """
    sizes = jnp.abs(game_reward(config, rollout.outcome.reward)).ravel()
    scale = jnp.where(scale > 0, scale, sizes[(sizes > 0).argmax()])
    skipped = config.discount ** (max_episode_steps - rollout.log.length + 1.0) - 1
    shift = config.discount - 1 + jnp.where(rollout.outcome.last, skipped, 0)
    return learning_reward(config, rollout, jnp.where(scale > 0, scale, 1)) + shift, scale
