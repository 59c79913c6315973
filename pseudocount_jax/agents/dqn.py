"""Double DQN with the mixed Monte Carlo return."""

import dataclasses
import functools
from typing import Annotated, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._common.readers import (
    Count,
    Fraction,
    choice,
)
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.agents import replay as replays
from pseudocount_jax.agents.base import Agent, AgentConfig, Learner, Losses, Metrics
from pseudocount_jax.agents.networks import QNetwork, gradient_bytes, initial_params, torso_of
from pseudocount_jax.agents.optimism import optimistic_rewards
from pseudocount_jax.agents.q_learning import (
    check_plain_actions,
    dqn_update,
    epsilon_greedy,
    values_and_extras,
)
from pseudocount_jax.agents.returns import masked_mean
from pseudocount_jax.agents.rollout import (
    ActorState,
    Play,
    ScoredPlay,
    clipped,
    example_transition,
    game_reward,
    learning_reward,
    play,
    resumed,
    rollout_bytes,
    start_actor,
    with_bonus,
)
from pseudocount_jax.agents.schedules import StepCount, exploration_rate, is_target_due, updates_due
from pseudocount_jax.bonus import Bonus, Transition, on_transitions
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError

_OPTIMISERS = {
    "adam": optax.adam,
    "rmsprop": functools.partial(optax.rmsprop, decay=0.95, centered=True),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class DQNConfig(AgentConfig):
    """Steps are counted over all of a seed's environments. Only the replay counts reset steps.

    Attributes:
        optimiser: adam, or centred rmsprop.
        batch_size: transitions in an update.
        update_every: steps, over all environments, for each update.
        replay_size: steps that the replay holds.
        learning_starts: steps before the first update.
        target_every: steps between copies to the target network.
        monte_carlo: η, the Monte Carlo return's share of a target.
        final_epsilon: the last chance of a random action.
        epsilon_steps: steps over which that chance falls from 1.
        optimistic: optimistic initialisation (Machado et al. 2015).
        bonus_at_replay: work out the bonus again for each sampled step. The Monte Carlo return
            keeps the bonuses as they were earned.
    """

    presets = "dqn"

    rollout_steps: Count = 8
    optimiser: Annotated[str, choice(_OPTIMISERS)] = "adam"
    batch_size: Count = 32
    update_every: Count = 32
    replay_size: Count = 100_000
    learning_starts: Count = 5000
    target_every: Count = 2000
    monte_carlo: Fraction = 0.1
    final_epsilon: Fraction = 0.02
    epsilon_steps: Count = 40_000
    optimistic: bool = False
    bonus_at_replay: bool = False


@pytree_dataclass
class DQNState:
    learner: Learner
    target_params: PyTree
    actor: ActorState
    replay: replays.Replay
    reward_scale: jax.Array
    num_steps: jax.Array  # the `StepCount`'s rollouts
    spare_transitions: jax.Array  # the `StepCount`'s spare
    key: jax.Array

    @property
    def params(self) -> PyTree:
        return self.learner.params


class _DQN(NamedTuple):
    config: DQNConfig
    env: Environment
    bonus: Bonus
    network: QNetwork
    optimiser: optax.GradientTransformation

    @property
    def rollout_size(self) -> int:
        return self.config.rollout_steps * self.env.num_envs

    def q_function(self, params: PyTree, observations: jax.Array) -> jax.Array:
        observations = observations.reshape(len(observations), *self.env.observation_shape)
        return jnp.asarray(self.network.apply(params, observations))

    def clock(self, state: DQNState) -> StepCount:
        return StepCount(state.num_steps, state.spare_transitions, self.rollout_size)


def dqn(
    config: DQNConfig, env: Environment, bonus: Bonus, *, network: nn.Module | None = None
) -> Agent:
    """The DQN of Bellemare et al. 2016, section 6.1. See `mixed_target` for what it learns.

    It takes the same arguments as `ppo`.
    """
    check_plain_actions("DQN", env)
    _check_sizes(config, env.num_envs, replays.stack_of(env))
    if config.bonus_at_replay and config.optimistic:
        raise InputError(
            "`optimistic` scales the stored rewards. Leave out it or `bonus_at_replay`."
        )
    q_network = QNetwork(torso_of(config.network, network), env.num_actions)
    optimiser = _OPTIMISERS[config.optimiser](config.learning_rate, eps=config.optimiser_epsilon)
    parts = _DQN(config, env, bonus, q_network, optimiser)
    return Agent(
        init=functools.partial(_init, parts),
        act=functools.partial(_act, parts),
        learn=functools.partial(_learn, parts),
        policy=functools.partial(_trained_policy, parts),
        extras=lambda params, key, seen, _: values_and_extras(q_network, params, seen)[1],
        resume=functools.partial(resumed, env),
        carried=lambda state: (state.params, state.target_params),
        loss_names=("loss", "q_value"),
        frames_per_step=parts.rollout_size * env.frames_per_step,
        workspace_bytes=rollout_bytes(env, config.rollout_steps)
        + gradient_bytes(
            q_network,
            tuple(env.observation_shape),
            env.observation_dtype,
            2 * config.batch_size + env.num_envs,
        ),
    )


def _init(parts: _DQN, key: jax.Array) -> DQNState:
    key, params_key, actor_key = jax.random.split(key, 3)

    def extras(key: jax.Array, seen: jax.Array, hidden: None) -> PyTree:
        return values_and_extras(parts.network, initial_params(parts.network, key, seen), seen)[1]

    actor = start_actor(parts.env, parts.bonus, actor_key, extras=extras)
    params = initial_params(parts.network, params_key, actor.observation)
    replay = replays.empty_replay_for(parts.env, parts.config.replay_size)
    if parts.config.bonus_at_replay:
        _check_can_be_asked_later(parts, actor)
        steps = dataclasses.replace(replay.steps, game_reward=jnp.zeros_like(replay.steps.reward))
        replay = dataclasses.replace(replay, steps=steps)
    return DQNState(
        learner=Learner(params=params, optimiser=parts.optimiser.init(params)),
        target_params=jax.tree.map(jnp.copy, params),
        actor=actor,
        replay=replay,
        reward_scale=jnp.zeros((), jnp.float32),
        num_steps=jnp.zeros((), jnp.int32),
        spare_transitions=jnp.zeros((), jnp.int32),
        key=key,
    )


def _check_can_be_asked_later(parts: _DQN, actor: ActorState) -> None:
    """An episodic bonus would take a batch for its environments, if they were as many."""
    example = example_transition(parts.env, actor.observation[0])
    batch = jax.vmap(lambda: example, axis_size=parts.env.num_envs + 1)()
    try:
        jax.eval_shape(on_transitions(parts.bonus).query, actor.bonus, batch)
    except InputError as error:
        cause = str(error).partition(". ")[0]
        raise InputError(f"{cause}. Leave out `bonus_at_replay`.") from None


def _act(parts: _DQN, state: DQNState) -> tuple[DQNState, Play]:
    config = parts.config
    epsilon = exploration_rate(
        parts.clock(state), final_epsilon=config.final_epsilon, epsilon_steps=config.epsilon_steps
    )

    def policy(key: jax.Array, observations: jax.Array) -> tuple[jax.Array, PyTree]:
        think = in_turn_on_cpu(functools.partial(values_and_extras, parts.network))
        q, extras = think(state.params, observations)
        return epsilon_greedy(key, q, epsilon), extras

    _, act_key, _ = jax.random.split(state.key, 3)
    actor, played = play(parts.env, policy, state.actor, act_key, config.rollout_steps)
    return dataclasses.replace(state, actor=actor), played


def _trained_policy(
    parts: _DQN, params: PyTree, key: jax.Array, observations: jax.Array
) -> jax.Array:
    return epsilon_greedy(key, parts.q_function(params, observations), parts.config.final_epsilon)


def _learn(parts: _DQN, state: DQNState, played: Play) -> tuple[DQNState, Metrics]:
    config = parts.config
    key, _, learn_key = jax.random.split(state.key, 3)
    actor, rollout = with_bonus(parts.bonus, state.actor, played, played.extras)
    state = _remember(config, parts.env, dataclasses.replace(state, actor=actor), rollout)
    before = parts.clock(state)
    after = before.after(rollout.valid)
    due = updates_due(
        before,
        rollout.valid,
        update_every=config.update_every,
        learning_starts=config.learning_starts,
    )
    learner, losses = _update_from_replay(parts, state, due, learn_key)
    copy_now = is_target_due(before, after, target_every=config.target_every)
    state = dataclasses.replace(
        state,
        learner=learner,
        target_params=optax.tree.where(copy_now, learner.params, state.target_params),
        num_steps=after.rollouts,
        spare_transitions=after.spare,
        key=key,
    )
    return state, rollout.metrics(losses, learnt=due > 0)


def _remember(
    config: DQNConfig, env: Environment, state: DQNState, rollout: ScoredPlay
) -> DQNState:
    reward, scale = learning_reward(config, rollout), state.reward_scale
    terminated = rollout.outcome.terminated
    if config.optimistic:
        reward, scale = optimistic_rewards(
            config, rollout, scale, max_episode_steps=env.max_episode_steps
        )
        # Were a truncated episode charged for ever after, ending it sooner would pay.
        terminated = rollout.outcome.last
    steps = replays.experience_of(env, rollout, reward, terminated)
    if config.bonus_at_replay:
        steps = dataclasses.replace(steps, game_reward=rollout.outcome.reward)
    replay = replays.add(state.replay, steps, rollout.extras["value"], config.discount)
    return dataclasses.replace(state, replay=replay, reward_scale=scale)


def _with_present_bonus(
    parts: _DQN, bonus_state: PyTree, batch: replays.ReplayBatch
) -> replays.ReplayBatch:
    before, after = (
        seen.reshape(len(seen), *parts.env.observation_shape)
        for seen in (batch.observation, batch.next_observation)
    )
    assert batch.game_reward is not None
    steps = Transition(before, batch.action, after, batch.game_reward, batch.terminated)
    bonus = on_transitions(parts.bonus).query(bonus_state, steps)
    seen_reward = game_reward(parts.config, batch.game_reward)
    return dataclasses.replace(batch, reward=clipped(parts.config, seen_reward, bonus))


def _update_from_replay(
    parts: _DQN, state: DQNState, due: jax.Array, key: jax.Array
) -> tuple[Learner, Losses]:
    """Updates beyond those `due` are made and dropped: a vmapped lax.cond would copy the replay."""
    config = parts.config
    update = in_turn_on_cpu(
        functools.partial(
            dqn_update,
            q_function=parts.q_function,
            optimiser=parts.optimiser,
            discount=config.discount,
            monte_carlo=config.monte_carlo,
        )
    )

    def step(learner: Learner, turn: tuple) -> tuple[Learner, Losses]:
        key, is_due = turn
        batch = replays.sample(state.replay, key, config.batch_size, replays.stack_of(parts.env))
        if config.bonus_at_replay:
            batch = _with_present_bonus(parts, state.actor.bonus, batch)
        updated, losses = update(learner, state.target_params, batch)
        return optax.tree.where(is_due, updated, learner), losses

    most = parts.rollout_size // config.update_every
    kept = jnp.arange(most) < due
    learner, losses = jax.lax.scan(step, state.learner, (jax.random.split(key, most), kept))
    return learner, {name: masked_mean(values, kept) for name, values in losses.items()}


def _check_sizes(config: DQNConfig, num_envs: int, stack: int) -> None:
    if config.rollout_steps * num_envs % config.update_every:
        raise InputError(
            f"A rollout of {num_envs} environments × {config.rollout_steps} steps is no multiple"
            f" of `update_every` {config.update_every}. Change that, or `rollout_steps`."
        )
    # In each column, the newest row and the oldest stack − 1 cannot be sampled.
    batch_rows = -(-config.batch_size // num_envs)
    for flag, given, least in (
        ("`replay_size`", config.replay_size, (batch_rows + stack) * num_envs),
        ("`learning_starts`", config.learning_starts, (batch_rows + 1) * num_envs),
    ):
        if given < least:
            raise InputError(
                f"{flag} {given} leaves too few steps for a batch of {config.batch_size} from"
                f" {num_envs} environments. Raise it to at least {least}, or lower `batch_size`."
            )
