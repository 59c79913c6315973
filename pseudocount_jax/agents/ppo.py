"""Proximal policy optimisation."""

import dataclasses

import flax.linen as nn
import optax

from pseudocount_jax._common.readers import (
    Count,
    Positive,
)
from pseudocount_jax.agents.base import Agent
from pseudocount_jax.agents.minibatches import check_minibatches
from pseudocount_jax.agents.on_policy import on_policy_agent
from pseudocount_jax.agents.policy_config import OnPolicyConfig
from pseudocount_jax.agents.policy_losses import ppo_loss
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPOConfig(OnPolicyConfig):
    """The settings of `ppo`.

    Attributes:
        epochs: passes over each rollout.
        minibatches: updates in each pass.
        ratio_clip: ε of the clipped surrogate objective, or clip_coef.
    """

    presets = "ppo"

    epochs: Count = 2
    minibatches: Count = 4
    ratio_clip: Positive = 0.1


def ppo(
    config: PPOConfig, env: Environment, bonus: Bonus, *, network: nn.Module | None = None
) -> Agent:
    """PPO (Schulman et al. 2017) with Adam, learning from the clipped sum of reward and bonus.

    Args:
        config: its real numbers, but for `imitation` and `barrier_cost`, may be traced. So build
            the agent inside a `jax.vmap` to try several.
        env: one seed's environments.
        bonus: of either kind.
        network: a flax module from observations [B, ...] to features [B, F], in place of
            `config.network`. The agent adds its own heads.
    """
    check_minibatches(config.minibatches, env.num_envs, config.rollout_steps)
    if config.recurrent and env.num_envs % config.minibatches:
        raise InputError(
            f"With `recurrent` a minibatch holds whole environments, and {env.num_envs} do not"
            f" split into {config.minibatches}. Change `minibatches` or `num_envs`."
        )
    return on_policy_agent(
        config,
        env,
        bonus,
        torso=network,
        loss=lambda logits, values, batch, annealing: ppo_loss(
            logits,
            values,
            batch,
            ratio_clip=config.ratio_clip * annealing,
            value_cost=config.value_cost,
            entropy_cost=config.entropy_cost,
        ),
        scale_gradient=optax.scale_by_adam(eps=config.optimiser_epsilon),
        epochs=config.epochs,
        minibatches=config.minibatches,
    )
