"""Exploration via elliptical episodic bonuses (Henaff et al. 2022)."""

from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax.bonus.actions import Actions, NumActions
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.learned.dynamics import HIDDEN, DynamicsOutput, dynamics
from pseudocount_jax.bonus.learned.encoders import embedding_of
from pseudocount_jax.bonus.learned.training import BATCH_SIZE, RewardRule, learned
from pseudocount_jax.bonus.memory import with_rows
from pseudocount_jax.bonus.normalised import normalised_if
from pseudocount_jax.bonus.wrapping import Result


def e3b(
    beta: float | jax.Array = 1.0,
    *,
    num_actions: NumActions | None = None,
    action_size: int | None = None,
    ridge: float | jax.Array = 0.1,
    normalise: bool = True,
    hidden: int = HIDDEN,
    encoder: Any = None,
    learning_rate: float | jax.Array = 1e-3,
    batch_size: int = BATCH_SIZE,
) -> Bonus:
    """β·b/σ, for b = φ(s′)ᵀC⁻¹φ(s′) and C = λI + Σφφᵀ over the episode (Henaff et al. 2022).

    An episode's first step earns 0. σ is the deviation of all b so far, and b/σ is at most 10. φ
    is learnt by predicting a from φ(s) and φ(s′). Each environment keeps a square matrix of φ's
    size, which never fills. It takes transitions, `num_envs` and `first`, and `info` has
    `elliptical`, which is b, and `inverse_loss`.

    Args:
        beta: the scale β.
        num_actions: how many discrete actions there are, or a tuple for multi-discrete. Or give:
        action_size: the length of a continuous action.
        ridge: λ, the ridge that keeps C invertible.
        normalise: whether to divide by σ.
        hidden: the width of the inverse model's hidden layer.
        encoder: an `Encoder`, or a flax module of your own.
        learning_rate: the learning rate of its Adam.
        batch_size: it takes a gradient step after every so many unmasked items.
    """
    ridge = checks.as_number("ridge", ridge, checks.POSITIVE)
    embedding, actions = embedding_of(encoder, 64), Actions.of(num_actions, action_size)

    def fresh(size: int) -> jax.Array:
        return jnp.eye(size, dtype=jnp.float32) * jax.lax.rsqrt(
            jax.lax.stop_gradient(jnp.float32(ridge))
        )

    def start(reading: DynamicsOutput, num_envs: int) -> jax.Array:
        return jnp.tile(fresh(reading.after.shape[1]), (num_envs, 1, 1))

    def reward_of(
        roots: jax.Array, reading: DynamicsOutput, mask: jax.Array, first: jax.Array
    ) -> Result:
        # A scatter leaves the other environments' matrices alone, where a `where` would copy them.
        opened = jnp.broadcast_to(fresh(roots.shape[1]), roots.shape)
        roots = with_rows(roots, jnp.arange(len(roots)), opened, first)
        roots, b = jax.vmap(add_to_ellipse)(roots, jnp.where(mask[:, None], reading.after, 0))
        return (
            roots,
            jnp.where(first, 0, b),
            {"elliptical": b, "inverse_loss": reading.inverse_loss},
        )

    model, rule = (
        dynamics(embedding, actions, hidden, learning_rate),
        RewardRule(reward_of, start, True),
    )

    def at_scale(beta: Any) -> Bonus:
        return learned(
            "e3b", embedding, model, rule, beta=beta, batch_size=batch_size, actions=actions
        )

    return normalised_if(normalise, at_scale, beta, discount=0.0)


def add_to_ellipse(root: jax.Array, features: jax.Array) -> tuple[jax.Array, jax.Array]:
    """With C⁻¹ = SSᵀ for S = `root`, returns the S of C + φφᵀ, and b = φᵀC⁻¹φ.

    This is C⁻¹ ← C⁻¹ − uuᵀ/(1 + b), for u = C⁻¹φ, in Potter's square-root form. Done on C⁻¹ itself
    in float32, it loses the small directions, and b can turn negative.
    """
    whitened = jnp.matmul(features, root, precision="highest")
    b = (whitened**2).sum()
    u = jnp.matmul(root, whitened, precision="highest")
    return root - jnp.outer(u, whitened / (1 + b + jnp.sqrt(1 + b))), b
