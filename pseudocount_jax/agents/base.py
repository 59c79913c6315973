"""The interface that every agent has."""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import jax
import optax

from pseudocount_jax._common.legacy import is_legacy
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._common.readers import (
    Count,
    Fraction,
    NonNegative,
    Positive,
    choice,
)
from pseudocount_jax._common.settings import Settings
from pseudocount_jax.agents.episodes import EpisodeLog
from pseudocount_jax.agents.networks import NETWORKS

Losses = dict[str, jax.Array]


@dataclasses.dataclass(frozen=True, kw_only=True)
class AgentConfig(Settings):
    """The settings that every agent has.

    Attributes:
        network: mlp, deep, minatar, small, medium, a3c or nature.
        rollout_steps: steps of each environment in a rollout.
        learning_rate: the optimiser's learning rate.
        discount: γ, the discount factor (gamma).
        optimiser_epsilon: ε of the optimiser.
        reward_clip: reward plus bonus is clipped to ± this, unless the bonus exceeds it; 0 is
            never.
        bonus_only: learn from the bonus alone; the score is still kept.
    """

    # Whose presets a run applies, so that a copy of an agent runs at the same settings.
    presets: ClassVar[str] = ""

    network: Annotated[str, choice(NETWORKS)] = "small"
    rollout_steps: Count = 32
    learning_rate: Positive = 5e-4
    discount: Fraction = 0.99
    optimiser_epsilon: Positive = 1e-5
    reward_clip: NonNegative = 1.0
    bonus_only: bool = False
    clips_any_bonus: bool = dataclasses.field(default_factory=is_legacy, init=False, repr=False)


@pytree_dataclass
class Learner:
    params: PyTree
    optimiser: optax.OptState

    def apply_gradients(
        self, gradients: PyTree, optimiser: optax.GradientTransformation
    ) -> "Learner":
        updates, optimiser_state = optimiser.update(gradients, self.optimiser)
        return Learner(params=optax.apply_updates(self.params, updates), optimiser=optimiser_state)


def grad_and_losses(
    objective: Callable[[PyTree], tuple[jax.Array, Losses]], params: PyTree
) -> tuple[PyTree, Losses]:
    (loss, parts), gradients = jax.value_and_grad(objective, has_aux=True)(params)
    return gradients, {"loss": loss, **parts}


@pytree_dataclass
class Metrics:
    """What happened in one step of an agent, which is T steps of N environments."""

    log: EpisodeLog  # [T, N]
    bonus: jax.Array  # [T, N] of each transition, before clipping; 0 on reset steps
    overflow: jax.Array  # [T, N] the share of pixels that CTS had no node left for, or 0
    # [T, N] each, the numbers that the bonus reported in its info
    bonus_scalars: dict[str, jax.Array]
    losses: dict[str, jax.Array]  # [] each: "loss", and the agent's own diagnostics
    learnt: jax.Array  # [] bool; `losses` mean nothing in a step with no update
    monitor: jax.Array | None = None  # [T, N] of a run's bonus that is only logged


def _params_and_bonus(state: PyTree) -> tuple[PyTree, PyTree]:
    return state.params, state.actor.bonus


@dataclasses.dataclass(frozen=True, kw_only=True)
class Agent:
    """One seed of an agent, with its environments and bonus inside its state.

    Attributes:
        init: `key -> state`.
        act: `state -> (state, played)`. Steps the environments for a while.
        learn: `(state, played) -> (state, metrics)`. Computes the bonus for that, and learns from
            it. Each `act` must be followed by its `learn`.
        policy: `(state.params, key, observations) -> actions`, as it acts once trained. With a
            memory, it is `(state.params, key, observations, hidden) -> (actions, hidden)`.
        hidden_size: of that memory, or 0. An episode starts with `hidden` zeros [N, hidden_size].
        extras: `(state.params, key, observations, hidden) -> what a Transition's extras hold`, for
            the actions that `policy` takes with that key. `hidden` is None without a memory.
        resume: `state -> state`, for a state that another process saved.
        learnt_by: `state -> (params, the bonus's state)`.
        carried: `state -> the part of it that another run can start from`.
        loss_names: the keys of `Metrics.losses`, with "loss" first. If there are none, a run finds
            them by tracing a step.
        frames_per_step: the emulator frames in one `step`, if none of them is a reset step.
        workspace_bytes: an estimate of the memory that `step` needs beyond the state.
    """

    init: Callable[[jax.Array], PyTree]
    act: Callable[[PyTree], tuple[PyTree, PyTree]]
    learn: Callable[[PyTree, PyTree], tuple[PyTree, Metrics]]
    policy: Callable[..., Any]
    hidden_size: int = 0
    extras: Callable[..., PyTree] = lambda params, key, observations, hidden: None
    resume: Callable[[PyTree], PyTree] = lambda state: state
    learnt_by: Callable[[PyTree], tuple[PyTree, PyTree]] = _params_and_bonus
    carried: Callable[[PyTree], PyTree] = lambda state: state.params
    loss_names: tuple[str, ...] = ()
    frames_per_step: int
    workspace_bytes: int

    def step(self, state: PyTree) -> tuple[PyTree, Metrics]:
        """Acts, then learns. Donate the state."""
        return self.learn(*self.act(state))
