"""A whole agent from the three functions that are particular to it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, strongly_typed, tree_bytes
from pseudocount_jax._xla.flax_convolutions import fast_convolutions
from pseudocount_jax._xla.turns import MOST_BYTES_IN_TURN, in_turn_on_cpu
from pseudocount_jax.agents import function_checks
from pseudocount_jax.agents.base import Agent, Metrics
from pseudocount_jax.agents.rollout import (
    ActorState,
    Play,
    play,
    resumed,
    rollout_bytes,
    start_actor,
    with_bonus,
)
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.bonus.wrapping import check_bonus_type
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError


@pytree_dataclass
class Rollout:
    """T steps of N environments, as `learn` is given them. Every array is [T, N, ...].

    Attributes:
        observation: what the action was chosen from.
        action: what was done. A continuous one has been clipped to [−1, 1].
        next_observation: what it led to. At an episode's end, that is the true last observation.
        reward: the environment's own, unclipped.
        bonus: likewise. Add the two as your method does.
        terminated: whether the episode ended there, and is worth nothing more.
        truncated: whether it was cut short there, and is worth the value of `next_observation`.
        mask: false on a reset step, which follows each episode's end and must teach nothing.
        extras: what `act` returned. On a reset step, that was for the episode's last observation.
        hidden: the memory that `act` was given, if it has one.
    """

    observation: jax.Array
    action: jax.Array
    next_observation: jax.Array
    reward: jax.Array
    bonus: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    mask: jax.Array
    extras: PyTree
    hidden: jax.Array | None = None


@pytree_dataclass
class AgentState:
    params: PyTree  # the state that `init` made
    actor: ActorState
    key: jax.Array


class Thoughts(NamedTuple):
    extras: PyTree
    hidden: jax.Array | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class FunctionsAgent(Agent):
    # (state.params, key, rollout) -> (state.params, logs), for pc.testing.check_agent
    learn_from: Callable[[PyTree, jax.Array, Rollout], tuple[PyTree, dict[str, jax.Array]]]


def from_functions(
    env: Environment,
    bonus: Bonus,
    init: Callable[[jax.Array, jax.Array], PyTree],
    act: Callable[..., tuple],
    learn: Callable[[Any, jax.Array, Rollout], tuple[Any, Mapping[str, Any]]],
    *,
    rollout_steps: int = 16,
    hidden_size: int = 0,
    carried: Callable[[Any], PyTree] = lambda state: state,
    in_turn: bool | None = None,
    workspace_bytes: int = 0,
) -> Agent:
    """An `Agent` from how it starts, acts and learns, each written for one seed.

    This steps the environments, computes the bonus and keeps the logs. Your own state is the
    agent's `state.params`. It may hold a replay, which `learn` adds each rollout to.

    Args:
        env: one seed's environments.
        bonus: of either kind.
        init: `(key, observation) -> state`, from one example observation.
        act: `(state, key, observations) -> (actions, extras)`, for N environments. `extras` is
            None, or arrays [N, ...] that `learn` and the bonus are given.
        learn: `(state, key, rollout) -> (state, logs)`. `logs` is a dict of single numbers, for
            metrics.csv. If one named "loss" stops being finite, a run ends that seed.
        rollout_steps: T, the steps of each environment between two calls of `learn`.
        hidden_size: gives the agent a memory, of float32 [N, hidden_size] that is zero as an
            episode starts. `act` then takes it last, and returns the next as a third value.
        carried: picks the part of the state that `init_from` takes from another run, such as the
            weights without the optimiser and the replay.
        in_turn: whether vmapped seeds take turns on a CPU, so that none depends on its company to
            the last bit. That copies the state, so by default they do if it is under 16 MB.
        workspace_bytes: the memory that `learn` needs beside the state, for placing seeds.
    """
    if not isinstance(env, Environment):
        raise InputError(f"env must be a pc.envs.Environment, not {env!r}.")
    check_bonus_type(bonus)
    steps = checks.check_size("rollout_steps", rollout_steps)
    hidden_size = checks.check_size("hidden_size", hidden_size, 0)
    function_checks.check_signatures(init, act, learn, bool(hidden_size))

    def own_start(key: jax.Array) -> PyTree:
        with fast_convolutions():
            state = init(key, jnp.zeros(env.observation_shape, env.observation_dtype))
        return strongly_typed(checks.as_arrays("The state that init returns", state))

    def decide(state: PyTree, key: jax.Array, seen: jax.Array, hidden: Any = None) -> tuple:
        with fast_convolutions():
            returned = act(state, key, seen, *([hidden] if hidden_size else []))
        actions, *thoughts = function_checks.checked_decision(returned, env, len(seen), hidden)
        return actions, Thoughts(*thoughts)

    def learn_from(state: PyTree, key: jax.Array, rollout: Rollout) -> tuple[PyTree, dict]:
        with fast_convolutions():
            after, logs = function_checks.checked_lesson(learn(state, key, rollout), state)
        return strongly_typed(after), logs

    def for_seeds(function: Callable, state: PyTree) -> Callable:
        takes_turns = tree_bytes(state) <= MOST_BYTES_IN_TURN if in_turn is None else in_turn
        return functools.partial(in_turn_on_cpu(function) if takes_turns else function, state)

    def start(key: jax.Array) -> AgentState:
        key, own_key, actor_key = jax.random.split(key, 3)
        state = in_turn_on_cpu(own_start)(own_key)
        actor = start_actor(env, bonus, actor_key, hidden_size, functools.partial(extras, state))
        return AgentState(params=state, actor=actor, key=key)

    def play_rollout(state: AgentState) -> tuple[AgentState, Play]:
        _, act_key, _ = jax.random.split(state.key, 3)
        actor, played = play(env, for_seeds(decide, state.params), state.actor, act_key, steps)
        return dataclasses.replace(state, actor=actor), played

    def learn_rollout(state: AgentState, played: Play) -> tuple[AgentState, Metrics]:
        key, _, learn_key = jax.random.split(state.key, 3)
        actor, scored = with_bonus(bonus, state.actor, played, played.extras.extras)
        rollout = as_rollout(played, scored.bonus)
        own, logs = for_seeds(learn_from, state.params)(learn_key, rollout)
        state = AgentState(params=own, actor=actor, key=key)
        return state, scored.metrics(logs, learnt=jnp.array(True))

    def policy(state: PyTree, key: jax.Array, seen: jax.Array, hidden: Any = None) -> Any:
        actions, thoughts = decide(state, key, seen, hidden)
        return (actions, thoughts.hidden) if hidden_size else actions

    def extras(*inputs: Any) -> PyTree:
        return decide(*inputs)[1].extras

    return FunctionsAgent(
        init=start,
        act=play_rollout,
        learn=learn_rollout,
        policy=policy,
        hidden_size=hidden_size,
        extras=extras,
        resume=functools.partial(resumed, env),
        carried=lambda state: carried(state.params),
        frames_per_step=steps * env.num_envs * env.frames_per_step,
        workspace_bytes=rollout_bytes(env, steps) + workspace_bytes,
        learn_from=learn_from,
    )


def as_rollout(played: Play, bonus: jax.Array) -> Rollout:
    """Without the count keys, which no agent may see."""
    steps = played.transitions(played.extras.extras)
    return Rollout(
        **{name: part for name, part in vars(steps).items() if not name.endswith("count_key")},
        bonus=bonus,
        truncated=played.outcome.truncated,
        mask=played.valid,
        hidden=played.hidden,
    )
