"""The settings that PPO and A2C share."""

import dataclasses
from typing import Annotated

from pseudocount_jax._common.readers import (
    Count,
    Fraction,
    NonNegative,
    Positive,
    count,
    number,
)
from pseudocount_jax._common.settings import COMPILED_IN
from pseudocount_jax.agents.base import AgentConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class OnPolicyConfig(AgentConfig):
    """The settings that PPO and A2C share.

    Attributes:
        anneal_frames: frames over which the learning rate and PPO's ε fall to 0; 0 is never.
        max_grad_norm: gradients are clipped to this norm.
        trace_decay: λ of generalised advantage estimation (GAE), or gae_lambda.
        value_cost: the value loss's coefficient, or vf_coef.
        entropy_cost: the entropy bonus's coefficient, or ent_coef.
        barrier_cost: the coefficient of a log barrier, which keeps every action in use.
        bonus_head: value and clip the bonus apart from the reward.
        bonus_discount: γ of that head (`discount`).
        bonus_across_episodes: let that head's return go on into the next episode, so that the
            bonus does not pay for staying alive.
        imitation: the coefficient of self-imitation learning, given `bonus_head`; 0 is none.
        imitation_batch: steps imitated in each update.
        imitation_steps: steps, over all environments, kept to imitate.
        imitation_waits: imitate an episode only once it has ended. Otherwise it counts with what
            it has earned so far.
        imitation_archive: imitated steps that are kept until others replace them, however long
            that takes.
        recurrent: give the agent a memory, as a GRU.
        gru_size: the size of that memory.
        normalise_observations: standardise them by their running moments (if actions are
            continuous).
        normalise_rewards: divide them by the deviation of their discounted sum (likewise).
    """

    anneal_frames: Annotated[int, count(0, 10**12)] = 0
    max_grad_norm: Positive = 0.5
    trace_decay: Fraction = 0.95
    value_cost: NonNegative = 0.25
    entropy_cost: NonNegative = 0.01
    barrier_cost: Annotated[float, number(), COMPILED_IN] = 0.0
    bonus_head: bool = False
    bonus_discount: Fraction | None = None
    bonus_across_episodes: bool = False
    imitation: Annotated[float, number(), COMPILED_IN] = 0.0
    imitation_batch: Count = 32
    imitation_steps: Count = 50_000
    imitation_waits: bool = True
    imitation_archive: Annotated[int, count(0)] = 0
    recurrent: bool = False
    gru_size: Annotated[int, count(1, 8192)] = 64
    normalise_observations: bool | None = None
    normalise_rewards: bool | None = None
