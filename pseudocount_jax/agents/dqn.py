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
from pseudocount_jax.agents.q_learning import dqn_update, epsilon_greedy
from pseudocount_jax.agents.returns import masked_mean
from pseudocount_jax.agents.rollout import (
    ActorState,
    Play,
    Rollout,
    learning_reward,
    play,
    resumed,
    rollout_bytes,
    start_actor,
    with_bonus,
)
from pseudocount_jax.agents.schedules import StepCount, exploration_rate, is_target_due, updates_due
from pseudocount_jax.bonus import Bonus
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
    """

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
    if env.action_size:
        raise InputError(
            "DQN needs discrete actions, and this environment has continuous actions. Use"
            " `agent='ppo'` or `agent='a2c'`."
        )
    _check_sizes(config, env.num_envs, replays.stack_of(env))
    q_network = QNetwork(torso_of(config.network, network), env.num_actions)
    optimiser = _OPTIMISERS[config.optimiser](config.learning_rate, eps=config.optimiser_epsilon)
    parts = _DQN(config, env, bonus, q_network, optimiser)
    return Agent(
        init=functools.partial(_init, parts),
        act=functools.partial(_act, parts),
        learn=functools.partial(_learn, parts),
        policy=functools.partial(_trained_policy, parts),
        resume=functools.partial(resumed, env),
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
    actor = start_actor(parts.env, parts.bonus, actor_key)
    params = initial_params(parts.network, params_key, actor.observation)
    return DQNState(
        learner=Learner(params=params, optimiser=parts.optimiser.init(params)),
        target_params=jax.tree.map(jnp.copy, params),
        actor=actor,
        replay=replays.empty_replay_for(parts.env, parts.config.replay_size),
        reward_scale=jnp.zeros((), jnp.float32),
        num_steps=jnp.zeros((), jnp.int32),
        spare_transitions=jnp.zeros((), jnp.int32),
        key=key,
    )


def _act(parts: _DQN, state: DQNState) -> tuple[DQNState, Play]:
    config = parts.config
    epsilon = exploration_rate(
        parts.clock(state), final_epsilon=config.final_epsilon, epsilon_steps=config.epsilon_steps
    )

    def policy(key: jax.Array, observations: jax.Array) -> tuple[jax.Array, jax.Array]:
        q = in_turn_on_cpu(lambda *args: parts.q_function(*args))(state.params, observations)
        return epsilon_greedy(key, q, epsilon), q.max(axis=1)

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
    actor, rollout = with_bonus(parts.bonus, state.actor, played)
    state = _remember(config, parts.env, state, rollout)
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
        actor=actor,
        num_steps=after.rollouts,
        spare_transitions=after.spare,
        key=key,
    )
    return state, rollout.metrics(losses, learnt=due > 0)


def _remember(config: DQNConfig, env: Environment, state: DQNState, rollout: Rollout) -> DQNState:
    reward, scale = learning_reward(config, rollout), state.reward_scale
    terminated = rollout.outcome.terminated
    if config.optimistic:
        reward, scale = optimistic_rewards(
            config, rollout, scale, max_episode_steps=env.max_episode_steps
        )
        # Were a truncated episode charged for ever after, ending it sooner would pay.
        terminated = rollout.outcome.last
    steps = replays.experience_of(env, rollout, reward, terminated)
    replay = replays.add(state.replay, steps, rollout.extras, config.discount)
    return dataclasses.replace(state, replay=replay, reward_scale=scale)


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
