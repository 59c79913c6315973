"""The settings that PPO and A2C share."""

import dataclasses

from pseudocount_jax._settings import count, number, optional, setting, switch
from pseudocount_jax.agents.base import AgentConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class OnPolicyConfig(AgentConfig):
    anneal_frames: int = setting(
        0, count(0, 10**12), "frames over which the step size and PPO's ε fall to 0; 0 is never"
    )
    max_grad_norm: float = setting(0.5, number(above=True), "gradients are clipped to this norm")
    trace_decay: float = setting(0.95, number(0, 1), "λ of the advantage estimate")
    value_cost: float = setting(0.25, number(), "weight of the squared value error")
    entropy_cost: float = setting(0.01, number(), "weight of the policy's entropy")
    bonus_head: bool = setting(False, switch, "value and clip the bonus apart from the reward")
    imitation: float = setting(
        0.0,
        number(),
        "weight of imitating its own rewarded steps, given --bonus-head; 0 is none",
        sets_shape=True,
    )
    imitation_batch: int = setting(32, count(), "steps imitated in each update")
    imitation_steps: int = setting(50_000, count(), "steps, over all environments, kept to imitate")
    recurrent: bool = setting(False, switch, "give the agent a memory, as a GRU")
    gru_size: int = setting(64, count(1, 8192), "the size of that memory")
    normalise_observations: bool | None = setting(
        None,
        optional(switch),
        "standardise them by their running moments (if actions are continuous)",
    )
    normalise_rewards: bool | None = setting(
        None, optional(switch), "divide them by the deviation of their discounted sum (likewise)"
    )
