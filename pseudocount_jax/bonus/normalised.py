"""Divides a bonus by the running deviation of its discounted sum."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.moments import LARGEST, Moments
from pseudocount_jax.bonus.wrapping import (
    Answer,
    Result,
    ask_of,
    check_bonus_type,
    check_envs,
    combined,
    required_envs,
    update_of,
)


@pytree_dataclass
class NormaliserState:
    inner: PyTree
    returns: jax.Array  # [N]
    moments: Moments  # of the returns so far, over all environments


def normalised(
    bonus: Bonus,
    beta: float | jax.Array = 1.0,
    *,
    discount: float | jax.Array = 0.99,
    across_episodes: bool = False,
    clip: float | jax.Array = 10.0,
) -> Bonus:
    """β·r/σ, where r is `bonus`'s reward, and σ is the deviation of its discounted sums so far.

    Each environment has its own sum, G ← γG + r. σ is over every G of every environment, this
    step's included. A masked or NaN r changes neither. `init` needs `num_envs`, and `info` is
    `bonus`'s own.

    Args:
        bonus: any bonus. Its own β cancels.
        beta: the scale β.
        discount: γ. With 0, σ is the deviation of the rewards themselves.
        across_episodes: keep G where `first` is set, as RND does. Otherwise it starts again at 0.
        clip: the most that r/σ can be in size, as it is while all Gs are equal and σ is 0.
    """
    check_bonus_type(bonus)
    checks.check_non_negative("beta", beta)
    checks.check_non_negative("clip", clip)
    checks.check_fraction("discount", discount)

    def scaled(reward: jax.Array, variance: jax.Array) -> jax.Array:
        ratio = jnp.where(reward == 0, 0, reward / jnp.sqrt(variance))
        return jax.lax.stop_gradient(beta * jnp.clip(ratio, -clip, clip))

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        return NormaliserState(
            returns=jnp.zeros(required_envs("normalised", num_envs), jnp.float32),
            inner=bonus.init(key, observation, num_envs=num_envs),
            moments=Moments.empty(),
        )

    def learn(rank: int, state: NormaliserState, seen: PyTree, mask: Any, first: Any) -> Result:
        inner, reward, info = update_of(bonus, rank)(state.inner, seen, mask, first=first)
        check_envs("normalised", len(state.returns), reward.shape[-1])
        used = checks.as_flags("mask", mask, reward.shape) & (abs(reward) <= LARGEST)
        resets = first is not None and not across_episodes
        restart = checks.as_flags("first", first, reward.shape) & resets
        rewards = jnp.atleast_2d(reward.astype(jnp.float32))
        steps = rewards, jnp.atleast_2d(used), jnp.atleast_2d(restart)
        (returns, moments), variances = follow_returns(
            *jax.lax.stop_gradient(((state.returns, state.moments), steps, jnp.float32(discount)))
        )
        reward = scaled(rewards, variances[:, None]).reshape(reward.shape)
        return NormaliserState(inner=inner, returns=returns, moments=moments), reward, info

    def ask(state: NormaliserState, seen: PyTree) -> Answer:
        reward, info = ask_of(bonus)(state.inner, seen)
        return scaled(reward, state.moments.variance), info

    return combined([bonus], init, learn, ask)


def normalised_if(
    normalise: bool, at_scale: Callable[[Any], Bonus], beta: float | jax.Array, **options: Any
) -> Bonus:
    """An inner β would cancel, so it then goes outside."""
    return normalised(at_scale(1.0), beta, **options) if normalise else at_scale(beta)


@in_turn_on_cpu
def follow_returns(start: tuple, steps: tuple, discount: jax.Array) -> tuple[tuple, jax.Array]:
    """Scans over time alone, so that nothing is discounted across environments."""

    def step(carry: tuple, row: tuple) -> tuple[tuple, jax.Array]:
        (returns, moments), (reward, used, restart) = carry, row
        returns = jnp.where(restart, 0, returns)
        returns = jnp.where(used, discount * returns + reward, returns)
        moments = moments.add(returns, used)
        return (returns, moments), moments.variance

    return jax.lax.scan(step, start, steps)
