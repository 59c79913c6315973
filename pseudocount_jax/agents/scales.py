"""Running scales of observations and rewards, which continuous control needs."""

import dataclasses

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.agents.base import AgentConfig
from pseudocount_jax.agents.networks import SCALED_LIMIT, SCALES, VARIANCE_FLOOR
from pseudocount_jax.agents.rollout import ScoredPlay, game_reward
from pseudocount_jax.bonus.moments import Moments
from pseudocount_jax.bonus.normalised import follow_returns
from pseudocount_jax.envs.base import Demonstration

_HIDING_VARIANCE = 1e30


@pytree_dataclass
class RewardScale:
    returns: jax.Array  # [N] discounted sums of reward and bonus
    moments: Moments  # of those sums so far

    @classmethod
    def empty(cls, num_envs: int) -> "RewardScale":
        return cls(returns=jnp.zeros(num_envs, jnp.float32), moments=Moments.empty())


def with_observations(
    params: PyTree, moments: Moments, rollout: ScoredPlay, shown: Demonstration | None = None
) -> tuple[PyTree, Moments]:
    """Call it after learning, so that a rollout is learnt at the scale it was played at.

    Pixels that a route never changes are scaled to 0. If it loses no life, their count is among
    them, and a policy that saw that would know the route on its first life alone.
    """
    seen = rollout.outcome.observation.astype(jnp.float32)
    seen = seen.reshape(rollout.valid.size, *seen.shape[2:])
    moments = in_turn_on_cpu(Moments.add)(moments, seen, jnp.ones(len(seen), bool))
    variance = moments.variance
    if shown and shown.still is not None:
        variance = jnp.where(
            jnp.broadcast_to(shown.still, variance.shape), _HIDING_VARIANCE, variance
        )
    return {**params, SCALES: {"mean": moments.mean, "variance": variance}}, moments


def with_rewards_scaled(
    config: AgentConfig, scale: RewardScale, rollout: ScoredPlay
) -> tuple[RewardScale, ScoredPlay]:
    """Reward and bonus over the deviation of their discounted sum, this rollout included."""
    steps = (
        game_reward(config, rollout.outcome.reward) + rollout.bonus,
        rollout.valid,
        ~rollout.valid,
    )
    (returns, moments), _ = follow_returns(
        (scale.returns, scale.moments), steps, jnp.float32(config.discount)
    )
    factor = jax.lax.rsqrt(moments.variance + VARIANCE_FLOOR)
    reward, bonus = (
        jnp.clip(factor * each, -SCALED_LIMIT, SCALED_LIMIT)
        for each in (rollout.outcome.reward, rollout.bonus)
    )
    outcome = dataclasses.replace(rollout.outcome, reward=reward)
    return RewardScale(returns=returns, moments=moments), dataclasses.replace(
        rollout, outcome=outcome, bonus=bonus
    )
