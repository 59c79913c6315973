"""PQN (Gallici et al. 2024): Q-learning on fresh rollouts, with no replay or target network."""

import dataclasses
import functools
from typing import Annotated, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._common.readers import Count, Fraction, Positive, count
from pseudocount_jax.agents.base import Agent, AgentConfig, Losses, grad_and_losses
from pseudocount_jax.agents.from_functions import Rollout, from_functions
from pseudocount_jax.agents.minibatches import check_minibatches, shuffled_rows
from pseudocount_jax.agents.networks import QNetwork, gradient_bytes, initial_params, torso_of
from pseudocount_jax.agents.q_learning import check_plain_actions, epsilon_greedy, values_and_extras
from pseudocount_jax.agents.returns import generalised_advantages, masked_mean
from pseudocount_jax.agents.rollout import clipped, game_reward
from pseudocount_jax.agents.schedules import StepCount, annealing_factor, exploration_rate
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.bonus.building import in_one_row
from pseudocount_jax.envs import Environment


@dataclasses.dataclass(frozen=True, kw_only=True)
class PQNConfig(AgentConfig):
    """The settings of `pqn`.

    Attributes:
        epochs: passes over each rollout.
        minibatches: updates in each pass.
        trace_decay: λ of the Q(λ) return.
        max_grad_norm: gradients are clipped to this norm.
        anneal_frames: frames over which the learning rate falls to 0; 0 is never.
        final_epsilon: the last chance of a random action.
        epsilon_steps: steps, over all environments, over which that chance falls from 1.
    """

    presets = "pqn"

    learning_rate: Positive = 2.5e-4
    optimiser_epsilon: Positive = 1e-8
    epochs: Count = 2
    minibatches: Count = 4
    trace_decay: Fraction = 0.65
    max_grad_norm: Positive = 10.0
    anneal_frames: Annotated[int, count(0, 10**12)] = 0
    final_epsilon: Fraction = 0.01
    epsilon_steps: Annotated[int, count(1, 10**12)] = 40_000


class PQNState(NamedTuple):
    params: PyTree
    optimiser: optax.OptState
    num_steps: jax.Array  # the `StepCount`'s rollouts
    spare_transitions: jax.Array  # the `StepCount`'s spare


def q_lambda_targets(config: PQNConfig, rollout: Rollout, final_value: jax.Array) -> jax.Array:
    """Gₜ = rₜ + γ((1 − λ)·maxₐ Q(xₜ₊₁, a) + λ·Gₜ₊₁), with Q as it was when the agent acted."""
    value = rollout.extras["value"]
    return value + generalised_advantages(
        reward=clipped(config, game_reward(config, rollout.reward), rollout.bonus),
        value=value,
        # After an episode's end comes the reset step, which valued its last observation.
        next_value=jnp.concatenate([value[1:], final_value[None]]),
        terminated=rollout.terminated,
        truncated=rollout.truncated,
        valid=rollout.mask,
        discount=config.discount,
        trace_decay=config.trace_decay,
    )


def pqn_loss(
    q: jax.Array, action: jax.Array, target: jax.Array, mask: jax.Array
) -> tuple[jax.Array, Losses]:
    """Half the mean squared error of Q(x, a), from `q` [B, actions]."""
    taken = jnp.take_along_axis(q, action[:, None], axis=1)[:, 0]
    return masked_mean((taken - target) ** 2 / 2, mask), {"q_value": masked_mean(taken, mask)}


def pqn(
    config: PQNConfig, env: Environment, bonus: Bonus, *, network: nn.Module | None = None
) -> Agent:
    """PQN with RAdam, learning from the clipped sum of reward and bonus.

    It takes the same arguments as `ppo`. What keeps it stable is a layer norm after each hidden
    layer, which it adds to our networks. Give a `network` of your own those too.
    """
    check_plain_actions("PQN", env)
    check_minibatches(config.minibatches, env.num_envs, config.rollout_steps)
    q_network = QNetwork(torso_of(config.network, network), env.num_actions, layer_norm=True)
    optimiser = optax.chain(
        optax.clip_by_global_norm(config.max_grad_norm),
        optax.scale_by_radam(eps=config.optimiser_epsilon),
    )
    size = config.rollout_steps * env.num_envs

    def q_function(params: PyTree, observations: jax.Array) -> jax.Array:
        return jnp.asarray(q_network.apply(params, observations))

    def clock_of(state: PQNState) -> StepCount:
        return StepCount(state.num_steps, state.spare_transitions, size)

    def init(key: jax.Array, observation: jax.Array) -> PQNState:
        params = initial_params(q_network, key, observation[None])
        return PQNState(params, optimiser.init(params), jnp.int32(0), jnp.int32(0))

    def act(state: PQNState, key: jax.Array, observations: jax.Array) -> tuple[jax.Array, PyTree]:
        q, extras = values_and_extras(q_network, state.params, observations)
        epsilon = exploration_rate(
            clock_of(state), final_epsilon=config.final_epsilon, epsilon_steps=config.epsilon_steps
        )
        return epsilon_greedy(key, q, epsilon), extras

    def update(samples: tuple, state: PQNState, rows: jax.Array) -> tuple[PQNState, Losses]:
        observation, *rest = (part[rows] for part in samples)
        gradients, losses = grad_and_losses(
            lambda params: pqn_loss(q_function(params, observation), *rest), state.params
        )
        direction, moments = optimiser.update(gradients, state.optimiser)
        frames = clock_of(state).transitions * env.frames_per_step
        rate = config.learning_rate * annealing_factor(frames, config.anneal_frames)
        params = optax.tree.add_scale(state.params, -rate, direction)
        return state._replace(params=params, optimiser=moments), losses

    def learn(state: PQNState, key: jax.Array, rollout: Rollout) -> tuple[PQNState, Losses]:
        final_value = q_function(state.params, rollout.next_observation[-1]).max(axis=1)
        target = q_lambda_targets(config, rollout, final_value)
        samples = tuple(
            map(in_one_row, (rollout.observation, rollout.action, target, rollout.mask))
        )
        order = shuffled_rows(key, size, config.epochs, config.minibatches)
        state, losses = jax.lax.scan(functools.partial(update, samples), state, order)
        clock = clock_of(state).after(rollout.mask)
        state = state._replace(num_steps=clock.rollouts, spare_transitions=clock.spare)
        return state, jax.tree.map(jnp.mean, losses)

    shape, batch = tuple(env.observation_shape), size // config.minibatches
    agent = from_functions(
        env,
        bonus,
        init,
        act,
        learn,
        rollout_steps=config.rollout_steps,
        carried=lambda state: state.params,
        in_turn=True,
        workspace_bytes=gradient_bytes(q_network, shape, env.observation_dtype, batch),
    )
    return dataclasses.replace(agent, loss_names=("loss", "q_value"))
