"""The intrinsic curiosity module (Pathak et al. 2017)."""

from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.legacy import legacy_defaults
from pseudocount_jax.bonus.actions import Actions, NumActions
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.learned.dynamics import HIDDEN, dynamics
from pseudocount_jax.bonus.learned.encoders import embedding_of
from pseudocount_jax.bonus.learned.training import BATCH_SIZE, RewardRule, learned
from pseudocount_jax.bonus.normalised import normalised_if
from pseudocount_jax.bonus.wrapping import Result


@legacy_defaults(learning_rate=1e-3)
def icm(
    beta: float | jax.Array = 1.0,
    *,
    num_actions: NumActions | None = None,
    action_size: int | None = None,
    forward_weight: float | jax.Array = 0.2,
    hidden: int = HIDDEN,
    normalise: bool = False,
    encoder: Any = None,
    learning_rate: float | jax.Array = 3e-4,
    batch_size: int = BATCH_SIZE,
) -> Bonus:
    """β·½‖f(φ(s), a) − φ(s′)‖², the error of a forward model f (Pathak et al. 2017).

    φ is learnt mostly by predicting a from φ(s) and φ(s′), so it comes to leave out what actions do
    not affect. It takes transitions, and `info` has `inverse_loss`.

    >>> from pseudocount_jax.bonus import Transition
    >>> bonus = icm(num_actions=3)
    >>> steps = Transition(jnp.zeros((4, 5)), jnp.arange(4) % 3, jnp.ones((4, 5)))
    >>> state = bonus.init(jax.random.key(0), jax.tree.map(lambda leaf: leaf[0], steps))
    >>> state, reward, info = bonus.update(state, steps)

    Args:
        beta: the scale β.
        num_actions: how many discrete actions there are, or a tuple for multi-discrete. Or give:
        action_size: the length of a continuous action.
        forward_weight: the forward model's share of the loss. The inverse model has the rest.
        hidden: the width of each model's hidden layer.
        normalise: whether to divide the reward by the deviation of its discounted sums, as
            `normalised` does. It then needs `num_envs`.
        encoder: an `Encoder`, or a flax module of your own.
        learning_rate: the learning rate of its Adam.
        batch_size: it takes a gradient step after every so many unmasked items.
    """
    checks.check_fraction("forward_weight", forward_weight)
    embedding, actions = embedding_of(encoder, 64), Actions.of(num_actions, action_size)

    def loss(reading: Any) -> jax.Array:
        share = jax.lax.stop_gradient(jnp.float32(forward_weight))
        return share * reading.forward_error / 2 + (1 - share) * reading.inverse_loss

    model = dynamics(embedding, actions, hidden, learning_rate, loss)

    def at_scale(beta: Any) -> Bonus:
        return learned(
            "icm",
            embedding,
            model,
            RewardRule(_reward),
            beta=beta,
            batch_size=batch_size,
            actions=actions,
        )

    return normalised_if(normalise, at_scale, beta)


def _reward(memory: None, reading: Any, mask: jax.Array, first: jax.Array) -> Result:
    return memory, reading.forward_error / 2, {"inverse_loss": reading.inverse_loss}
