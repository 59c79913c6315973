"""What PPO and A2C share: act for T steps, estimate advantages, and learn from them."""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.agents import imitation, scales
from pseudocount_jax.agents.base import Agent, Learner, Metrics
from pseudocount_jax.agents.distributions import log_prob_of, sample
from pseudocount_jax.agents.networks import ActorCritic, gradient_bytes, initial_params, torso_of
from pseudocount_jax.agents.policy_config import OnPolicyConfig
from pseudocount_jax.agents.policy_updates import (
    ActOutput,
    PolicyLoss,
    UpdateRule,
    learn_from_rollout,
    one_step_from,
    predict,
)
from pseudocount_jax.agents.rollout import (
    ActorState,
    Play,
    play,
    resumed,
    rollout_bytes,
    start_actor,
    with_bonus,
)
from pseudocount_jax.agents.schedules import StepCount, annealing_factor
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.bonus.moments import Moments
from pseudocount_jax.bonus.wrapping import reads_transitions
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError


@pytree_dataclass
class OnPolicyState:
    params: PyTree
    optimiser: optax.OptState
    actor: ActorState
    memory: imitation.ImitationBuffer | None
    num_steps: jax.Array  # the `StepCount`'s rollouts
    spare_transitions: jax.Array  # the `StepCount`'s spare
    observation_moments: Moments | None
    reward_scale: scales.RewardScale | None
    key: jax.Array


class _OnPolicy(NamedTuple):
    config: OnPolicyConfig
    env: Environment
    bonus: Bonus
    network: ActorCritic
    method: UpdateRule


def on_policy_agent(
    config: OnPolicyConfig,
    env: Environment,
    bonus: Bonus,
    *,
    torso: nn.Module | None,
    loss: PolicyLoss,
    scale_gradient: optax.GradientTransformation,
    epochs: int = 1,
    minibatches: int = 1,
) -> Agent:
    if config.barrier_cost and not env.has_plain_actions:
        raise InputError(
            "The log barrier is for discrete actions, and neither continuous nor multi-discrete"
            " ones. Give `barrier_cost=0`."
        )
    network = ActorCritic(
        torso_of(config.network, torso),
        env.num_actions,
        num_values=2 if config.bonus_head else 1,
        action_size=env.action_size,
        hidden_size=config.gru_size if config.recurrent else 0,
        standardises=_is_on(config.normalise_observations, env),
    )
    optimiser = optax.chain(optax.clip_by_global_norm(config.max_grad_norm), scale_gradient)
    parts = _OnPolicy(config, env, bonus, network, UpdateRule(loss, optimiser, epochs, minibatches))
    rollout_size = config.rollout_steps * env.num_envs
    update_size = rollout_size // minibatches + imitation.checked_batch(config, env)
    optional = {"bonus_value_loss": config.bonus_head, "imitation_loss": config.imitation}
    return Agent(
        init=functools.partial(_init, parts),
        act=functools.partial(_act, parts),
        learn=functools.partial(_learn, parts),
        policy=functools.partial(_trained_policy, network),
        hidden_size=network.hidden_size,
        extras=lambda *inputs: _decide(network, *inputs)[1].for_the_bonus,
        resume=functools.partial(resumed, env),
        carried=lambda state: (state.params, state.observation_moments),
        loss_names=(
            "loss",
            "policy_loss",
            "value_loss",
            "entropy",
            *filter(optional.get, optional),
        ),
        frames_per_step=rollout_size * env.frames_per_step,
        workspace_bytes=rollout_bytes(env, config.rollout_steps)
        + gradient_bytes(network, tuple(env.observation_shape), env.observation_dtype, update_size),
    )


def _is_on(normalise: bool | None, env: Environment) -> bool:
    return env.action_size > 0 if normalise is None else normalise


def _init(parts: _OnPolicy, key: jax.Array) -> OnPolicyState:
    key, params_key, actor_key = jax.random.split(key, 3)
    config, env, bonus, network, _ = parts

    def extras(key: jax.Array, seen: jax.Array, hidden: jax.Array | None) -> PyTree:
        params = initial_params(network, key, seen)
        return _decide(network, params, key, seen, hidden)[1].for_the_bonus

    actor = start_actor(env, bonus, actor_key, network.hidden_size, extras)
    params = initial_params(network, params_key, actor.observation)
    return OnPolicyState(
        params=params,
        optimiser=parts.method.optimiser.init(params),
        actor=actor,
        memory=imitation.empty_memory(config, env) if config.imitation else None,
        num_steps=jnp.zeros((), jnp.int32),
        spare_transitions=jnp.zeros((), jnp.int32),
        observation_moments=Moments.empty(env.observation_shape) if network.standardises else None,
        reward_scale=scales.RewardScale.empty(env.num_envs)
        if _is_on(config.normalise_rewards, env)
        else None,
        key=key,
    )


def _decide(
    network: ActorCritic,
    params: PyTree,
    key: jax.Array,
    observations: jax.Array,
    hidden: jax.Array | None = None,
) -> tuple[jax.Array, ActOutput]:
    policy, values, hidden, features = predict(network, params, observations, one_step_from(hidden))
    actions = sample(key, policy)
    return actions, ActOutput(log_prob_of(policy, actions), values, hidden, features)


def _trained_policy(
    network: ActorCritic,
    params: PyTree,
    key: jax.Array,
    observations: jax.Array,
    hidden: jax.Array | None = None,
) -> Any:
    if (hidden is None) == bool(network.hidden_size):
        raise InputError(
            "Give hidden to the policy of a recurrent agent, and to no other. It is zeros"
            " [N, hidden_size] as an episode starts, and the policy returns the next."
        )
    actions, decision = _decide(network, params, key, observations, hidden)
    return actions if hidden is None else (actions, decision.hidden)


def _act(parts: _OnPolicy, state: OnPolicyState) -> tuple[OnPolicyState, Play]:
    def decide(*inputs: Any) -> tuple[jax.Array, ActOutput]:
        actions, output = _decide(parts.network, *inputs)
        return actions, output if reads_transitions(parts.bonus) else output._replace(features=None)

    policy = functools.partial(in_turn_on_cpu(decide), state.params)
    _, act_key, _ = jax.random.split(state.key, 3)
    actor, played = play(parts.env, policy, state.actor, act_key, parts.config.rollout_steps)
    return dataclasses.replace(state, actor=actor), played


def _learn(parts: _OnPolicy, state: OnPolicyState, played: Play) -> tuple[OnPolicyState, Metrics]:
    config, env, bonus, network, method = parts
    key, _, shuffle_key = jax.random.split(state.key, 3)
    actor, as_played = with_bonus(bonus, state.actor, played, played.extras.for_the_bonus)
    reward_scale, rollout = state.reward_scale, as_played
    if reward_scale:
        reward_scale, rollout = scales.with_rewards_scaled(config, reward_scale, rollout)
    memory, examples = state.memory, None
    if memory:
        memory = imitation.remember(config, env, memory, rollout)
        shuffle_key, draw_key = jax.random.split(shuffle_key)
        shape = method.epochs * method.minibatches, config.imitation_batch
        examples = imitation.draw(config, env, memory, draw_key, shape)
        memory, examples = imitation.with_archived(
            memory, examples, jax.random.fold_in(draw_key, 2)
        )
        examples = imitation.with_demonstration(
            config, env, actor.env, examples, jax.random.fold_in(draw_key, 1)
        )
    clock = StepCount(state.num_steps, state.spare_transitions, rollout.valid.size)
    annealing = annealing_factor(clock.transitions * env.frames_per_step, config.anneal_frames)
    learn = functools.partial(learn_from_rollout, config=config, network=network, method=method)
    learner = Learner(params=state.params, optimiser=state.optimiser)
    learner, losses = in_turn_on_cpu(learn)(
        learner, rollout, actor.observation, actor.hidden, examples, annealing, shuffle_key
    )
    clock = clock.after(rollout.valid)
    params, moments = learner.params, state.observation_moments
    if moments:
        params, moments = scales.with_observations(params, moments, rollout, env.demonstration)
    state = OnPolicyState(
        params=params,
        optimiser=learner.optimiser,
        actor=actor,
        memory=memory,
        num_steps=clock.rollouts,
        spare_transitions=clock.spare,
        observation_moments=moments,
        reward_scale=reward_scale,
        key=key,
    )
    return state, as_played.metrics(losses, learnt=jnp.array(True))
