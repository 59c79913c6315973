"""The policy of the agents that learn action values, and DQN's loss and gradient step."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax

from pseudocount_jax._common.checks import at_least_float32, check_same_shape
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.agents.base import Learner, Losses, grad_and_losses
from pseudocount_jax.agents.networks import QNetwork, with_features
from pseudocount_jax.agents.replay import ReplayBatch
from pseudocount_jax.agents.returns import masked_mean, mixed_target
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError

# (params, observations [B, ...]) -> [B, actions]
QFunction = Callable[[PyTree, jax.Array], jax.Array]


def check_plain_actions(agent: str, env: Environment) -> None:
    if not env.has_plain_actions:
        kind = "continuous" if env.action_size else "multi-discrete"
        raise InputError(
            f"{agent} needs discrete actions, and this environment has {kind} actions. Use"
            " `agent='ppo'` or `agent='a2c'`."
        )


def values_and_extras(
    network: QNetwork, params: PyTree, observations: jax.Array
) -> tuple[jax.Array, dict[str, jax.Array]]:
    q, features = with_features(network, params, observations)
    return q, {"value": q.max(axis=1), "q": q, "features": features}


def epsilon_greedy(key: jax.Array, q: jax.Array, epsilon: float | jax.Array) -> jax.Array:
    """For each row of `q` [N, actions], any action with probability ε, and otherwise the best."""
    num_envs, num_actions = q.shape
    coin_key, action_key = jax.random.split(key)
    explore = jax.random.uniform(coin_key, (num_envs,)) < epsilon
    random = jax.random.randint(action_key, (num_envs,), 0, num_actions)
    return jnp.where(explore, random, q.argmax(axis=1))


def dqn_loss(
    q: jax.Array, *, action: jax.Array, target: jax.Array, valid: jax.Array
) -> tuple[jax.Array, dict[str, jax.Array]]:
    """The mean Huber loss of Q(x, a) against its target (Mnih et al. 2015), and the mean Q(x, a).

    Args:
        q: [B, actions] the online network at the observations acted on.
        action: [B] the actions taken.
        target: [B], such as `mixed_target` gives. No gradient passes through it.
        valid: [B] false on reset steps, which count for nothing.
    """
    check_same_shape(rows_of_q=q[:, 0], action=action, target=target, valid=valid)
    taken = jnp.take_along_axis(at_least_float32(q), action[:, None], axis=1)[:, 0]
    error = jnp.where(valid, taken - jax.lax.stop_gradient(target), 0)
    return masked_mean(optax.huber_loss(error), valid), {"q_value": masked_mean(taken, valid)}


def dqn_update(
    learner: Learner,
    target_params: PyTree,
    batch: ReplayBatch,
    *,
    q_function: QFunction,
    optimiser: optax.GradientTransformation,
    discount: float,
    monte_carlo: float,
) -> tuple[Learner, Losses]:
    """One step of the optimiser towards the mixed target."""
    target = mixed_target(
        reward=batch.reward,
        terminated=batch.terminated,
        next_q=q_function(learner.params, batch.next_observation),
        next_target_q=q_function(target_params, batch.next_observation),
        episode_return=batch.episode_return,
        discount=discount,
        monte_carlo=monte_carlo,
    )

    def objective(params: PyTree) -> tuple[jax.Array, Losses]:
        q = q_function(params, batch.observation)
        return dqn_loss(q, action=batch.action, target=target, valid=batch.valid)

    gradients, losses = grad_and_losses(objective, learner.params)
    return learner.apply_gradients(gradients, optimiser), losses
