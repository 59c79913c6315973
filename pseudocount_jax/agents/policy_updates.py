"""An actor-critic's targets, and its gradient steps on one rollout."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.agents.base import Learner, Losses, grad_and_losses
from pseudocount_jax.agents.distributions import Distribution
from pseudocount_jax.agents.imitation import Examples, imitation_loss
from pseudocount_jax.agents.minibatches import shuffled_rows
from pseudocount_jax.agents.networks import ActorCritic, Recall, with_features
from pseudocount_jax.agents.policy_config import OnPolicyConfig
from pseudocount_jax.agents.policy_losses import Batch, log_barrier, value_loss
from pseudocount_jax.agents.returns import generalised_advantages
from pseudocount_jax.agents.rollout import ScoredPlay, clipped, game_reward, learning_reward

# (policy, values [B], batch, annealing factor) -> (loss, diagnostics)
PolicyLoss = Callable[[Distribution, jax.Array, Batch, jax.Array], tuple[jax.Array, Losses]]


class Values(NamedTuple):
    reward: jax.Array  # of the game's reward, or with no bonus head, of its sum with the bonus
    bonus: jax.Array | None


class NetworkOutput(NamedTuple):
    policy: Distribution
    values: Values
    hidden: jax.Array | None = None
    features: jax.Array | None = None


class ActOutput(NamedTuple):
    """What the policy thought as it acted."""

    log_prob: jax.Array
    values: Values
    hidden: jax.Array | None = None  # after the observation
    features: jax.Array | None = None

    @property
    def for_the_bonus(self) -> dict[str, jax.Array | None]:
        return {"value": self.values.reward, "log_prob": self.log_prob, "features": self.features}


class Samples(NamedTuple):
    """[B] transitions, with what is to be learnt from each."""

    observation: jax.Array
    batch: Batch  # whose target is that of `Values.reward`
    bonus_target: jax.Array | None
    bonus_valid: jax.Array | None = None  # where that target holds, if not where `batch` does


class UpdateRule(NamedTuple):
    """What tells PPO from A2C."""

    loss: PolicyLoss
    optimiser: optax.GradientTransformation  # gives a direction, with no learning rate or sign
    epochs: int
    minibatches: int


def predict(
    network: ActorCritic, params: PyTree, observations: jax.Array, recall: Recall | None = None
) -> NetworkOutput:
    (policy, heads, hidden), features = with_features(network, params, observations, recall)
    reward, *bonus = heads.T
    return NetworkOutput(policy, Values(reward, *(bonus or [None])), hidden, features)


def one_step_from(hidden: jax.Array | None) -> Recall | None:
    return None if hidden is None else Recall(hidden, jnp.zeros((1, len(hidden)), bool))


def make_samples(config: OnPolicyConfig, rollout: ScoredPlay, final_values: Values) -> Samples:
    """With a bonus head, reward and bonus each have a value, and their advantages are added."""
    values, outcome = rollout.extras.values, rollout.outcome
    in_episodes: dict[str, Any] = {
        "terminated": outcome.terminated,
        "truncated": outcome.truncated,
        "valid": rollout.valid,
        "discount": config.discount,
    }

    def advantages(reward: jax.Array, value: jax.Array, final: jax.Array, **how: Any) -> jax.Array:
        return generalised_advantages(
            reward=reward,
            value=value,
            # After an episode's end comes the reset step, which starts from its last observation.
            next_value=jnp.concatenate([value[1:], final[None]]),
            trace_decay=config.trace_decay,
            **in_episodes | how,
        )

    how: dict[str, Any] = {}  # the bonus's return differs from the reward's
    if final_values.bonus is None:
        reward = learning_reward(config, rollout)
        advantage = of_reward = advantages(reward, values.reward, final_values.reward)
        bonus_target = None
    else:
        reward = clipped(config, game_reward(config, outcome.reward))
        of_reward = advantages(reward, values.reward, final_values.reward)
        bonus = clipped(config, 0, rollout.bonus)
        if config.bonus_discount is not None:
            how["discount"] = config.bonus_discount
        if config.bonus_across_episodes:
            # A reset step is then a transition like any other, and earns nothing.
            never = jnp.zeros_like(rollout.valid)
            how |= {"terminated": never, "truncated": never, "valid": ~never}
            bonus = jnp.where(rollout.valid, bonus, 0)
        of_bonus = advantages(bonus, values.bonus, final_values.bonus, **how)
        advantage, bonus_target = of_reward + of_bonus, of_bonus + values.bonus
    batch = Batch(
        action=rollout.action,
        log_prob=rollout.extras.log_prob,
        advantage=advantage,
        target=of_reward + values.reward,
        valid=rollout.valid,
    )
    samples = Samples(rollout.observation, batch, bonus_target, how.get("valid"))
    return jax.tree.map(lambda leaf: leaf.reshape(rollout.valid.size, *leaf.shape[2:]), samples)


def total_loss(
    prediction: NetworkOutput,
    samples: Samples,
    examples: Examples | None,
    annealing: jax.Array,
    *,
    policy_loss: PolicyLoss,
    value_cost: float,
    imitation_cost: float,
    barrier_cost: float = 0.0,
) -> tuple[jax.Array, Losses]:
    """The sum of an update's losses. `prediction` is for the samples, and then the examples."""
    size = len(samples.batch.action)
    policy, values = jax.tree.map(lambda leaf: leaf[:size], prediction[:2])
    total, parts = policy_loss(policy, values.reward, samples.batch, annealing)
    if barrier_cost:
        total = total + barrier_cost * log_barrier(policy, samples.batch.valid)
    if samples.bonus_target is not None:
        valid = samples.batch.valid if samples.bonus_valid is None else samples.bonus_valid
        loss = value_loss(values.bonus, samples.bonus_target, valid)
        total, parts = total + value_cost * loss, parts | {"bonus_value_loss": loss}
    if examples:
        loss = imitation_loss(
            jnp.asarray(prediction.policy)[size:], prediction.values.reward[size:], examples
        )
        total, parts = total + imitation_cost * loss, parts | {"imitation_loss": loss}
    return total, parts


def policy_update(
    learner: Learner,
    samples: Samples,
    examples: Examples | None,
    annealing: jax.Array,
    recall: Recall | None = None,
    *,
    config: OnPolicyConfig,
    network: ActorCritic,
    method: UpdateRule,
) -> tuple[Learner, Losses]:
    """One gradient step, whose learning rate falls with `annealing`."""
    observations = jnp.concatenate([part.observation for part in (samples, examples) if part])

    def objective(params: PyTree) -> tuple[jax.Array, Losses]:
        return total_loss(
            predict(network, params, observations, recall),
            samples,
            examples,
            annealing,
            policy_loss=method.loss,
            value_cost=config.value_cost,
            imitation_cost=config.imitation,
            barrier_cost=config.barrier_cost,
        )

    def annealed(gradient: PyTree, state: optax.OptState) -> tuple[PyTree, optax.OptState]:
        direction, state = method.optimiser.update(gradient, state)
        return optax.tree.scale(-config.learning_rate * annealing, direction), state

    gradients, losses = grad_and_losses(objective, learner.params)
    optimiser = optax.GradientTransformation(method.optimiser.init, annealed)
    return learner.apply_gradients(gradients, optimiser), losses


def learn_from_rollout(
    learner: Learner,
    rollout: ScoredPlay,
    latest: jax.Array,
    latest_hidden: jax.Array | None,
    examples: Examples | None,
    annealing: jax.Array,
    key: jax.Array,
    *,
    config: OnPolicyConfig,
    network: ActorCritic,
    method: UpdateRule,
) -> tuple[Learner, Losses]:
    """`latest` are the observations after the rollout. `examples` has a row for each update."""
    final = predict(network, learner.params, latest, one_step_from(latest_hidden))
    samples = make_samples(config, rollout, final.values)
    update = functools.partial(policy_update, config=config, network=network, method=method)
    recall = None if rollout.hidden is None else Recall(rollout.hidden[0], ~rollout.valid)
    if method.epochs == method.minibatches == 1:
        examples = jax.tree.map(lambda leaf: leaf[0], examples)
        return update(learner, samples, examples, annealing, recall)

    def step(learner: Learner, turn: tuple) -> tuple[Learner, Losses]:
        chosen, imitated = turn
        rows, own = (chosen, None) if recall is None else whole_sequences(chosen, recall)
        return update(
            learner, jax.tree.map(lambda leaf: leaf[rows], samples), imitated, annealing, own
        )

    units = len(samples.observation) if recall is None else len(recall.hidden)
    order = shuffled_rows(key, units, method.epochs, method.minibatches)
    learner, losses = jax.lax.scan(step, learner, (order, examples))
    return learner, jax.tree.map(jnp.mean, losses)


def whole_sequences(envs: jax.Array, recall: Recall) -> tuple[jax.Array, Recall]:
    """The samples' rows for every step of `envs`, in order of time, and their recall."""
    steps, num_envs = recall.is_reset.shape
    rows = num_envs * jnp.arange(steps)[:, None] + envs[None]
    return rows.ravel(), Recall(recall.hidden[envs], recall.is_reset[:, envs])
