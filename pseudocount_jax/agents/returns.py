"""Returns and advantages across the ends of episodes."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common.checks import as_flags, at_least_float32, check_same_shape


def generalised_advantages(
    *,
    reward: jax.Array,
    value: jax.Array,
    next_value: jax.Array,
    terminated: jax.Array,
    truncated: jax.Array,
    valid: jax.Array,
    discount: float,
    trace_decay: float,
) -> jax.Array:
    """Generalised advantage estimation, GAE (Schulman et al. 2016). Add `value` for the λ-return.

    All arrays are [T, ...], and entry t describes one transition. A terminated episode is worth
    nothing more; a truncated one is worth the value of its last observation.

    Args:
        reward: for the transition.
        value: of the observation that it left.
        next_value: of the observation at which it arrived.
        terminated: whether it ended the episode.
        truncated: whether the episode was cut short after it.
        valid: false on reset steps, whose advantage is 0.
        discount: γ.
        trace_decay: the λ of GAE. With 1, the λ-return is the n-step return to the rollout's end.
    """
    check_same_shape(reward=reward, value=value, next_value=next_value)
    for name, flags in {"terminated": terminated, "truncated": truncated, "valid": valid}.items():
        as_flags(name, flags, reward.shape)
    reward, value, next_value = map(at_least_float32, (reward, value, next_value))
    error = reward + discount * jnp.where(terminated, 0, next_value) - value

    def accumulate(later: jax.Array, step: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        error_t, last_t, valid_t = step
        advantage = error_t + discount * trace_decay * jnp.where(last_t, 0, later)
        advantage = jnp.where(valid_t, advantage, 0)
        return advantage, advantage

    steps = (error, terminated | truncated, valid)
    return jax.lax.scan(accumulate, jnp.zeros_like(error[0]), steps, reverse=True)[1]


def masked_mean(values: jax.Array, valid: jax.Array) -> jax.Array:
    """The mean where `valid`, or 0 if that is nowhere."""
    check_same_shape(values=values, valid=valid)
    return jnp.where(valid, at_least_float32(values), 0).sum() / jnp.maximum(valid.sum(), 1)


def mixed_target(
    *,
    reward: jax.Array,
    terminated: jax.Array,
    next_q: jax.Array,
    next_target_q: jax.Array,
    episode_return: jax.Array,
    discount: float,
    monte_carlo: float,
) -> jax.Array:
    """(1 − η) × the double Q-learning target + η × the Monte Carlo return, for [B] transitions.

    Args:
        reward: for the transition.
        terminated: whether it ended the episode. A truncation is not that.
        next_q: [B, actions] the online network at the next observation, which picks the action.
        next_target_q: [B, actions] the target network there, which values it.
        episode_return: discounted, to the episode's end. Where that is still to come it is NaN,
            and the target is the double Q-learning one alone.
        discount: γ.
        monte_carlo: η.
    """
    check_same_shape(
        reward=reward,
        terminated=terminated,
        episode_return=episode_return,
        rows_of_next_q=next_q[:, 0],
    )
    check_same_shape(next_q=next_q, next_target_q=next_target_q)
    best = next_q.argmax(axis=1, keepdims=True)
    next_value = jnp.take_along_axis(at_least_float32(next_target_q), best, axis=1)[:, 0]
    one_step = reward + discount * jnp.where(terminated, 0, next_value)
    full = jnp.where(jnp.isnan(episode_return), one_step, episode_return)
    return jax.lax.stop_gradient((1 - monte_carlo) * one_step + monte_carlo * full)
