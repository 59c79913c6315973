"""Acting in the environments, and computing the bonus."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, strongly_typed
from pseudocount_jax.agents.base import AgentConfig, Metrics
from pseudocount_jax.agents.episodes import (
    EpisodeLog,
    Scorecard,
    add_step,
    start_scorecard,
    with_facts,
)
from pseudocount_jax.agents.recurrence import reset_hidden
from pseudocount_jax.bonus import Bonus, Transition, on_transitions
from pseudocount_jax.bonus.diagnostics import overflow_of, scalars_of
from pseudocount_jax.bonus.wrapping import reads_transitions
from pseudocount_jax.envs import Environment, TimeStep
from pseudocount_jax.envs.base import count_keys_of, read_from, transitions_to

# (key, observations [N, ...]) -> (actions [N], whatever the learner wants kept)
# With a memory it also takes `hidden`, and what it keeps has the next as its `hidden`.
Policy = Callable[..., tuple[jax.Array, PyTree]]
# (key, observations [N, ...], hidden or None) -> a Transition's extras. Only their shapes are used.
Extras = Callable[[jax.Array, jax.Array, Any], PyTree]


@pytree_dataclass
class ActorState:
    env: PyTree
    bonus: PyTree
    observation: jax.Array  # [N, ...], what the next action will be chosen from
    tally: Scorecard
    hidden: jax.Array | None  # [N, H], the memory of an agent that has one


@pytree_dataclass
class Play:
    """[T, N] transitions. Each took `action` from `observation`, and arrived at `outcome`."""

    observation: jax.Array
    action: jax.Array
    extras: PyTree  # from the policy
    outcome: TimeStep
    log: EpisodeLog
    hidden: jax.Array | None = None  # the memory before the step
    count_keys: tuple[PyTree, PyTree] = (None, None)  # before the step, and after

    @property
    def valid(self) -> jax.Array:
        """False on reset steps, which are no transitions."""
        return ~self.outcome.first

    def transitions(self, extras: PyTree = None) -> Transition:
        return transitions_to(self.outcome, self.observation, self.action, extras, self.count_keys)


@pytree_dataclass
class ScoredPlay(Play):
    bonus: jax.Array  # for the transition
    overflow: jax.Array  # of the bonus's model, there
    bonus_scalars: dict[str, jax.Array]

    def metrics(self, losses: dict[str, jax.Array], learnt: jax.Array) -> Metrics:
        return Metrics(
            log=self.log,
            bonus=self.bonus,
            overflow=self.overflow,
            bonus_scalars=self.bonus_scalars,
            losses=losses,
            learnt=learnt,
        )


def game_reward(config: AgentConfig, reward: jax.Array) -> jax.Array:
    """As the agent may see it. Times 0 keeps the NaN by which an environment reports a fault."""
    return reward * (0 if config.bonus_only else 1)


def learning_reward(
    config: AgentConfig, rollout: ScoredPlay, scale: jax.Array | float = 1
) -> jax.Array:
    """The game's reward over `scale`, plus the bonus, clipped as one."""
    return clipped(config, game_reward(config, rollout.outcome.reward) / scale, rollout.bonus)


def clipped(config: AgentConfig, reward: ArrayLike, bonus: jax.Array | None = None) -> jax.Array:
    """The clipped sum. A bonus that the clip would swallow by itself is added after it."""
    limit = jnp.where(config.reward_clip > 0, config.reward_clip, jnp.inf)
    together = jnp.clip(reward if bonus is None else reward + bonus, -limit, limit)
    if bonus is None or config.clips_any_bonus:
        return together
    is_large = abs(bonus) > limit * (1 + 1e-5)  # one that reaches the limit may be rounded up
    return jnp.where(is_large, jnp.clip(reward, -limit, limit) + bonus, together)


def rollout_bytes(env: Environment, steps: int) -> int:
    """A rollout's observations, its outcomes', and two shuffled or transposed copies."""
    return (
        4 * steps * env.num_envs * math.prod(env.observation_shape) * env.observation_dtype.itemsize
    )


def example_transition(
    env: Environment, observation: jax.Array | None = None, extras: PyTree = None
) -> Transition:
    if observation is None:
        observation = jnp.zeros(env.observation_shape, env.observation_dtype)
    nothing = jnp.zeros((), jnp.float32)
    step = observation, env.zero_actions(), observation, nothing, nothing > 0
    return Transition(*step, extras, *[_example_count_key(env)] * 2)


def _example_count_key(env: Environment) -> PyTree:
    if env.count_keys is None:
        return None
    return _one_like(lambda key: read_from(env.reset(key)[0], env.count_keys))


def example_extras(env: Environment, extras: Extras, hidden_size: int) -> PyTree:
    """Zeros, like those of one environment."""

    def of_all(key: jax.Array) -> PyTree:
        seen = jnp.zeros((env.num_envs, *env.observation_shape), env.observation_dtype)
        return extras(key, seen, first_hidden(env, hidden_size))

    return _one_like(of_all)


def _one_like(of_all: Callable[[jax.Array], PyTree]) -> PyTree:
    shapes = jax.eval_shape(lambda: of_all(jax.random.key(0)))
    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape[1:], leaf.dtype), shapes)


def first_hidden(env: Environment, size: int) -> jax.Array | None:
    return jnp.zeros((env.num_envs, size), jnp.float32) if size else None


def start_actor(
    env: Environment,
    bonus: Bonus,
    key: jax.Array,
    hidden_size: int = 0,
    extras: Extras | None = None,
) -> ActorState:
    env_key, bonus_key = jax.random.split(key)
    env_state, timestep = env.reset(env_key)
    like = example_extras(env, extras, hidden_size) if extras and reads_transitions(bonus) else None
    example = example_transition(env, timestep.observation[0], like)
    return ActorState(
        env=strongly_typed(env_state),
        bonus=strongly_typed(on_transitions(bonus).init(bonus_key, example, num_envs=env.num_envs)),
        observation=timestep.observation,
        tally=start_scorecard(env, timestep),
        hidden=first_hidden(env, hidden_size),
    )


def play(
    env: Environment, policy: Policy, actor: ActorState, key: jax.Array, steps: int
) -> tuple[ActorState, Play]:
    def act(actor: ActorState, key: jax.Array) -> tuple[ActorState, Play]:
        observation, hidden = actor.observation, actor.hidden
        action, extras = policy(key, observation, *([] if hidden is None else [hidden]))
        env_state, outcome = env.step(actor.env, action)
        tally, log = add_step(actor.tally, outcome)
        log = with_facts(env, log, actor.env, env_state)
        count_keys = count_keys_of(env, actor.env, env_state)
        actor = ActorState(
            env=env_state,
            bonus=None,
            observation=outcome.observation,
            tally=tally,
            hidden=None if hidden is None else reset_hidden(extras.hidden, outcome.first),
        )
        return actor, Play(
            observation=observation,
            action=action,
            extras=extras,
            outcome=outcome,
            log=log,
            hidden=hidden,
            count_keys=count_keys,
        )

    without_bonus = dataclasses.replace(actor, bonus=None)  # which the loop need not carry
    after, played = jax.lax.scan(act, without_bonus, jax.random.split(key, steps))
    return dataclasses.replace(after, bonus=actor.bonus), played


def with_bonus(
    bonus: Bonus, actor: ActorState, played: Play, extras: PyTree = None
) -> tuple[ActorState, ScoredPlay]:
    """No action depends on the bonus, so a whole rollout can be scored at once, which is faster."""
    state, intrinsic, info = on_transitions(bonus).update_many(
        actor.bonus, played.transitions(extras), played.valid, first=played.log.opens
    )
    rollout = ScoredPlay(
        **vars(played),
        bonus=intrinsic,
        overflow=overflow_of(info, played.valid.shape),
        bonus_scalars=scalars_of(info, played.valid.shape),
    )
    return dataclasses.replace(actor, bonus=strongly_typed(state)), rollout


def resumed(env: Environment, state: PyTree) -> PyTree:
    """An agent's state, which another process saved."""
    actor = dataclasses.replace(state.actor, env=env.resume(state.actor.env))
    return dataclasses.replace(state, actor=actor)
