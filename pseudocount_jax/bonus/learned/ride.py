"""Rewarding impact-driven exploration (Raileanu and Rocktäschel 2020)."""

from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.legacy import legacy_defaults
from pseudocount_jax._common.numerics import root
from pseudocount_jax.bonus.actions import Actions, NumActions
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.learned.dynamics import HIDDEN, DynamicsOutput, dynamics
from pseudocount_jax.bonus.learned.encoders import embedding_of
from pseudocount_jax.bonus.learned.training import BATCH_SIZE, RewardRule, learned
from pseudocount_jax.bonus.normalised import normalised_if
from pseudocount_jax.bonus.visits import MEMORY_SIZE, OBSERVATION, CountBy, weighted_by_visits
from pseudocount_jax.bonus.wrapping import Result


@legacy_defaults(learning_rate=1e-3)
def ride(
    beta: float | jax.Array = 1.0,
    *,
    num_actions: NumActions | None = None,
    action_size: int | None = None,
    forward_weight: float | jax.Array = 10.0,
    inverse_weight: float | jax.Array = 0.1,
    memory_size: int = MEMORY_SIZE,
    count_by: CountBy = OBSERVATION,
    hidden: int = HIDDEN,
    normalise: bool = False,
    encoder: Any = None,
    learning_rate: float | jax.Array = 1e-4,
    batch_size: int = BATCH_SIZE,
) -> Bonus:
    """β‖φ(s′) − φ(s)‖/√n, where n is this episode's visits to s′ (Raileanu and Rocktäschel 2020).

    φ is learnt as `icm`'s is, with the forward error not squared. Visits are counted as in
    `first_visit`. It takes transitions, `num_envs` and `first`, and `info` is a `VisitInfo`.

    Args:
        beta: the scale β.
        num_actions: how many discrete actions there are, or a tuple for multi-discrete. Or give:
        action_size: the length of a continuous action.
        forward_weight: the weight of the forward model's loss.
        inverse_weight: the weight of the inverse model's loss.
        memory_size: as in `first_visit`.
        count_by: as in `first_visit`. The authors count MiniGrid's whole grid, which is "key".
        hidden: the width of each model's hidden layer.
        normalise: whether to divide the reward by the deviation of its discounted sums, as
            `normalised` does. It then needs `num_envs`.
        encoder: an `Encoder`, or a flax module of your own.
        learning_rate: the learning rate of its Adam.
        batch_size: it takes a gradient step after every so many unmasked items.
    """
    checks.check_non_negative("forward_weight", forward_weight)
    checks.check_non_negative("inverse_weight", inverse_weight)
    embedding, actions = embedding_of(encoder, 64), Actions.of(num_actions, action_size)

    def loss(reading: Any) -> jax.Array:
        forward, inverse = jax.lax.stop_gradient(jnp.float32([forward_weight, inverse_weight]))
        return forward * root(reading.forward_error) + inverse * reading.inverse_loss

    model = dynamics(embedding, actions, hidden, learning_rate, loss)

    def at_scale(beta: Any) -> Bonus:
        impact = learned(
            "ride",
            embedding,
            model,
            RewardRule(_reward),
            beta=beta,
            batch_size=batch_size,
            actions=actions,
        )
        return weighted_by_visits("ride", impact, jax.lax.rsqrt, memory_size, count_by)

    return normalised_if(normalise, at_scale, beta)


def _reward(memory: None, reading: DynamicsOutput, mask: jax.Array, first: jax.Array) -> Result:
    impact = jnp.linalg.norm(reading.after - reading.before, axis=1)
    return memory, impact, {"inverse_loss": reading.inverse_loss}
