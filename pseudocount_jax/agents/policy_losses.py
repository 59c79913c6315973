"""The losses of the actor-critic agents. Reset steps count for nothing in any of them."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common.checks import at_least_float32, check_same_shape
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.agents.distributions import Distribution, entropy_of, log_prob_of
from pseudocount_jax.agents.returns import masked_mean


@pytree_dataclass
class Batch:
    """[B] transitions, as the losses need them."""

    action: jax.Array
    log_prob: jax.Array  # of the action, when it was taken
    advantage: jax.Array
    target: jax.Array  # for the value
    valid: jax.Array  # false on reset steps


def a2c_loss(
    logits: Distribution, values: jax.Array, batch: Batch, *, value_cost: float, entropy_cost: float
) -> tuple[jax.Array, dict[str, jax.Array]]:
    """The advantage actor-critic loss (Mnih et al. 2016) and its parts, as means over the batch.

    `logits` are [B, actions], or a `Gaussian`, and `values` are [B].
    """
    logits, values, batch = jax.tree.map(at_least_float32, (logits, values, batch))
    gain = log_prob_of(logits, batch.action) * jax.lax.stop_gradient(batch.advantage)
    return _with_value_and_entropy(gain, logits, values, batch, value_cost, entropy_cost)


def ppo_loss(
    logits: Distribution,
    values: jax.Array,
    batch: Batch,
    *,
    ratio_clip: float | jax.Array,
    value_cost: float,
    entropy_cost: float,
) -> tuple[jax.Array, dict[str, jax.Array]]:
    """The clipped loss of PPO (Schulman et al. 2017) and its parts, as means over the batch.

    `logits` are [B, actions], or a `Gaussian`, and `values` are [B]. The advantages are
    normalised here.
    """
    logits, values, batch = jax.tree.map(at_least_float32, (logits, values, batch))
    centred = batch.advantage - masked_mean(batch.advantage, batch.valid)
    deviation = jnp.sqrt(masked_mean(centred**2, batch.valid))
    advantage = jax.lax.stop_gradient(centred / (deviation + 1e-8))
    ratio = jnp.exp(log_prob_of(logits, batch.action) - batch.log_prob)
    clipped = jnp.clip(ratio, 1 - ratio_clip, 1 + ratio_clip)
    gain = jnp.minimum(ratio * advantage, clipped * advantage)
    return _with_value_and_entropy(gain, logits, values, batch, value_cost, entropy_cost)


def value_loss(values: jax.Array, target: jax.Array, valid: jax.Array) -> jax.Array:
    """The mean squared error."""
    return masked_mean((values - jax.lax.stop_gradient(target)) ** 2, valid)


def log_barrier(logits: jax.Array, valid: jax.Array) -> jax.Array:
    """KL(uniform ‖ π), the regulariser of Agarwal et al. 2021, as a mean over the batch.

    The entropy's pull on an action fades with its probability, and this one's does not.
    """
    log_policy = jax.nn.log_softmax(at_least_float32(logits))
    return masked_mean(-log_policy.mean(axis=-1) - jnp.log(logits.shape[-1]), valid)


def _with_value_and_entropy(
    gain: jax.Array,
    logits: Distribution,
    values: jax.Array,
    batch: Batch,
    value_cost: float,
    entropy_cost: float,
) -> tuple[jax.Array, dict[str, jax.Array]]:
    check_same_shape(
        values=values, target=batch.target, advantage=batch.advantage, log_prob=batch.log_prob
    )
    policy_loss = -masked_mean(gain, batch.valid)
    value_error = value_loss(values, batch.target, batch.valid)
    entropy = masked_mean(entropy_of(logits), batch.valid)
    loss = policy_loss + value_cost * value_error - entropy_cost * entropy
    return loss, {"policy_loss": policy_loss, "value_loss": value_error, "entropy": entropy}
