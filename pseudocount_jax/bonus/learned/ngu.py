"""The intrinsic reward of Never Give Up (Badia et al. 2020)."""

from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.bonus.actions import Actions, NumActions
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.learned.distillation import Errors, distillation
from pseudocount_jax.bonus.learned.dynamics import HIDDEN, DynamicsOutput, dynamics
from pseudocount_jax.bonus.learned.encoders import embedding_of
from pseudocount_jax.bonus.learned.training import (
    BATCH_SIZE,
    RewardRule,
    learned,
    together,
)
from pseudocount_jax.bonus.memory import Memory, nearest, one_for_each
from pseudocount_jax.bonus.moments import Moments
from pseudocount_jax.bonus.wrapping import Result

# The paper's ξ, c, sₘ and L.
_CLUSTER, _FLOOR, _MOST_SIMILARITY, _MOST_SCALE = 0.008, 1e-3, 8, 5


@pytree_dataclass
class NGUMemory:
    episodes: Memory  # [N] of embeddings
    distances: Moments  # of the squared distances to neighbours
    errors: Moments


def ngu(
    beta: float | jax.Array = 1.0,
    *,
    num_actions: NumActions | None = None,
    action_size: int | None = None,
    neighbours: int = 10,
    kernel_width: float | jax.Array = 1e-4,
    memory_size: int = 1024,
    hidden: int = HIDDEN,
    encoder: Any = None,
    learning_rate: float | jax.Array = 1e-3,
    batch_size: int = BATCH_SIZE,
) -> Bonus:
    """β × an episodic novelty × a lifelong one that lies in [1, 5] (Badia et al. 2020).

    The first is 1/s, where s² is about the number of this episode's embeddings that lie at φ(s′).
    φ is learnt by predicting a from φ(s) and φ(s′). The second is 1 plus the standardised error of
    a network against a fixed random one. This is the paper's reward, and not its agent. It takes
    transitions, `num_envs` and `first`, and `info` has `episodic`, `lifelong`, `inverse_loss`
    and `memory_full`.

    Args:
        beta: the scale β. A new state earns some 30β.
        num_actions: how many discrete actions there are, or a tuple for multi-discrete. Or give:
        action_size: the length of a continuous action.
        neighbours: how many of the nearest embeddings count.
        kernel_width: the kernel's ε. The paper has 0.0001 on Atari, and 0.01 in its maze.
        memory_size: the steps of each environment that are remembered, at 4 bytes a feature. A
            longer episode forgets its oldest, and `memory_full` is then 1.
        hidden: the width of the inverse model's hidden layer.
        encoder: an `Encoder`, or a flax module of your own.
        learning_rate: the learning rate of its Adam.
        batch_size: it takes a gradient step after every so many unmasked items.
    """
    embedding, actions = embedding_of(encoder, 32), Actions.of(num_actions, action_size)
    neighbours = checks.check_size("neighbours", neighbours)
    capacity = checks.check_size("memory_size", memory_size, neighbours)
    width = checks.as_number("kernel_width", kernel_width, checks.POSITIVE)

    def start(readings: tuple[DynamicsOutput, Errors], num_envs: int) -> NGUMemory:
        episodes = one_for_each(num_envs, Memory.empty(readings[0].after, capacity))
        return NGUMemory(episodes=episodes, distances=Moments.empty(), errors=Moments.empty())

    def look_up(
        episode: Memory, reading: DynamicsOutput, mask: jax.Array, first: jax.Array
    ) -> tuple:
        episode = episode.cleared(first)
        episode = episode.add(reading.before[None], (mask & (episode.size == 0))[None])
        distances = nearest(episode, reading.after, neighbours)
        # Waiting for the distances lets XLA write in place.
        return episode.add(reading.after[None], mask[None] & (distances[0] >= 0)), distances

    def reward_of(memory: NGUMemory, readings: tuple, mask: jax.Array, first: jax.Array) -> Result:
        reading, errors = readings
        episodes, distances = jax.vmap(look_up)(memory.episodes, reading, mask, first)
        counted = mask[:, None] & jnp.isfinite(distances)
        memory = NGUMemory(
            episodes=episodes,
            distances=memory.distances.add(distances.ravel(), counted.ravel()),
            errors=memory.errors.add(errors.after, mask),
        )
        info = {
            "episodic": episodic_novelty(distances, memory.distances.mean, width),
            "lifelong": lifelong_novelty(errors.after, memory.errors),
            "inverse_loss": reading.inverse_loss,
            "memory_full": jnp.float32(episodes.is_full),
        }
        return memory, info["episodic"] * info["lifelong"], info

    model = together(
        dynamics(embedding, actions, hidden, learning_rate),
        distillation(embedding, learning_rate, lambda error: error),
    )
    return learned(
        "ngu",
        embedding,
        model,
        RewardRule(reward_of, start, True),
        beta=beta,
        batch_size=batch_size,
        actions=actions,
    )


def episodic_novelty(distances: jax.Array, mean_distance: jax.Array, width: Any) -> jax.Array:
    """From squared distances [N, neighbours], of which the infinite ones count for nothing."""
    relative = jnp.where(distances > 0, distances / mean_distance, 0)
    kernel = width / (jnp.maximum(relative - _CLUSTER, 0) + width)
    similarity = jnp.sqrt(kernel.sum(axis=1)) + _FLOOR
    return jnp.where(similarity > _MOST_SIMILARITY, 0, 1 / similarity)


def lifelong_novelty(errors: jax.Array, moments: Moments) -> jax.Array:
    return jnp.clip(1 + moments.standardised(errors), 1, _MOST_SCALE)
