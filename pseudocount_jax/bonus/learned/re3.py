"""State entropy with random encoders (Seo et al. 2021)."""

from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.learned.encoders import embedding_of
from pseudocount_jax.bonus.learned.training import BATCH_SIZE, Model, RewardRule, learned
from pseudocount_jax.bonus.memory import Memory, nearest_to_each
from pseudocount_jax.bonus.normalised import normalised_if
from pseudocount_jax.bonus.wrapping import Result


def re3(
    beta: float | jax.Array = 1.0,
    *,
    neighbour: int = 3,
    memory_size: int = 4096,
    normalise: bool = False,
    encoder: Any = None,
) -> Bonus:
    """β·log(1 + d), where d is the distance from φ(s) to its kth neighbour (Seo et al. 2021).

    φ is random and fixed. The neighbours are the observations of earlier steps, in any environment
    or episode. While there are fewer than k, d is the distance to the farthest, or 0. It takes
    observations, and `info` has `memory_full`.

    Args:
        beta: the scale β.
        neighbour: k, for the distance to the kth nearest neighbour.
        memory_size: the observations that are remembered, at 4 bytes a feature. Then it forgets its
            oldest, and `memory_full` is 1. Its time grows in proportion.
        normalise: whether to divide the reward by the deviation of its discounted sums, as
            `normalised` does. It then needs `num_envs`.
        encoder: an `Encoder`, or a flax module of your own.
    """
    embedding, k = embedding_of(encoder, 50), checks.check_size("neighbour", neighbour)
    capacity = checks.check_size("memory_size", memory_size, k)

    def reward_of(memory: Memory, features: jax.Array, mask: jax.Array, first: jax.Array) -> Result:
        squares = nearest_to_each(memory, features, k)
        distance = jnp.sqrt(jnp.where(jnp.isfinite(squares), squares, 0).max(axis=1))
        # Waiting for the distances lets XLA write in place.
        memory = memory.add(features, mask & (distance >= 0))
        is_full = jnp.full(mask.shape, memory.is_full, jnp.float32)
        return memory, jnp.log1p(distance), {"memory_full": is_full}

    fixed = Model(embedding.init, embedding.apply, lambda *args: (args[0], embedding.apply(*args)))
    rule = RewardRule(reward_of, lambda features, num_envs: Memory.empty(features, capacity))

    def at_scale(beta: Any) -> Bonus:
        return learned(
            "re3", embedding, fixed, rule, beta=beta, batch_size=BATCH_SIZE, reads_transitions=False
        )

    return normalised_if(normalise, at_scale, beta)
