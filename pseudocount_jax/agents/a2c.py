"""Advantage actor-critic: with a bonus, the synchronous form of A3C+."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._common.readers import Count, Fraction, Positive
from pseudocount_jax.agents.base import Agent
from pseudocount_jax.agents.on_policy import on_policy_agent
from pseudocount_jax.agents.policy_config import OnPolicyConfig
from pseudocount_jax.agents.policy_losses import a2c_loss
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment


@dataclasses.dataclass(frozen=True, kw_only=True)
class A2CConfig(OnPolicyConfig):
    """The settings of `a2c`.

    Attributes:
        rmsprop_decay: decay of RMSProp's mean square.
    """

    presets = "a2c"

    rollout_steps: Count = 5
    learning_rate: Positive = 7e-4
    trace_decay: Fraction = 1.0
    rmsprop_decay: Fraction = 0.99


def a2c(
    config: A2CConfig, env: Environment, bonus: Bonus, *, network: nn.Module | None = None
) -> Agent:
    """A2C (Mnih et al. 2016) with RMSProp, learning from the clipped sum of reward and bonus.

    It takes the same arguments as `ppo`.
    """
    return on_policy_agent(
        config,
        env,
        bonus,
        torso=network,
        loss=lambda logits, values, batch, annealing: a2c_loss(
            logits, values, batch, value_cost=config.value_cost, entropy_cost=config.entropy_cost
        ),
        scale_gradient=scale_by_rms(config.rmsprop_decay, config.optimiser_epsilon),
    )


def scale_by_rms(decay: float, epsilon: float) -> optax.GradientTransformation:
    """RMSProp's direction g/(√ν + ε), where ν moves towards g² by 1 − decay.

    optax's form of ν sums two products, and XLA may fuse either with the sum, which rounds a seed
    differently when it is alone. The maximum keeps g² from being fused likewise.
    """

    def update(gradient: PyTree, state: Any, params: PyTree = None) -> tuple[PyTree, Any]:
        squares = jax.tree.map(lambda g: jnp.maximum(g**2, 0), gradient)
        nu = jax.tree.map(lambda old, new: old + (1 - decay) * (new - old), state.nu, squares)
        direction = jax.tree.map(lambda g, mean: g / (jnp.sqrt(mean) + epsilon), gradient, nu)
        return direction, optax.ScaleByRmsState(nu)

    return optax.GradientTransformation(optax.scale_by_rms().init, update)
