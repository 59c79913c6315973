"""The disagreement of several forward models (Pathak et al. 2019)."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.legacy import legacy_defaults
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._xla.layers import draw_mlp
from pseudocount_jax.bonus.actions import Actions, NumActions
from pseudocount_jax.bonus.base import Bonus, Transition
from pseudocount_jax.bonus.learned.dynamics import predict_next
from pseudocount_jax.bonus.learned.encoders import embedding_of, size_of
from pseudocount_jax.bonus.learned.training import (
    BATCH_SIZE,
    Model,
    RewardRule,
    TrainState,
    grad_of_mean,
    learned,
)
from pseudocount_jax.bonus.normalised import normalised_if

# The share of transitions that each member learns from.
_KEPT = 0.8


@pytree_dataclass
class Ensemble:
    members: TrainState  # [members, ...]
    encoder: PyTree  # fixed
    key: jax.Array


@legacy_defaults(hidden=128, learning_rate=1e-3)
def disagreement(
    beta: float | jax.Array = 1.0,
    *,
    num_actions: NumActions | None = None,
    action_size: int | None = None,
    members: int = 5,
    hidden: int = 512,
    normalise: bool = False,
    encoder: Any = None,
    learning_rate: float | jax.Array = 3e-4,
    batch_size: int = BATCH_SIZE,
) -> Bonus:
    """β times the variance of several predictions of φ(s′), averaged over φ (Pathak et al. 2019).

    φ is random and fixed. Each forward model learns from its own random 80% of the transitions.
    Where s′ is noise, they all come to predict its mean, so the bonus fades. It takes
    transitions, and `info` is empty.

    Args:
        beta: the scale β.
        num_actions: how many discrete actions there are, or a tuple for multi-discrete. Or give:
        action_size: the length of a continuous action.
        members: how many forward models there are.
        hidden: the width of each one's hidden layer.
        normalise: whether to divide the reward by the deviation of its discounted sums, as
            `normalised` does. It then needs `num_envs`.
        encoder: an `Encoder`, or a flax module of your own.
        learning_rate: the learning rate of its Adam.
        batch_size: it takes a gradient step after every so many unmasked items.
    """
    embedding, actions = embedding_of(encoder, 64), Actions.of(num_actions, action_size)
    members, hidden = (
        checks.check_size("members", members, 2),
        checks.check_size("hidden", hidden),
    )
    checks.check_non_negative("learning_rate", learning_rate)

    def start(key: jax.Array, steps: Transition) -> Ensemble:
        keys = jax.random.split(key, 2 + members)
        fixed = embedding.init(keys[0], steps.observation)
        size = size_of(embedding, fixed, steps.observation)
        drawn = jax.vmap(lambda key: draw_mlp(key, (size + actions.size, hidden, size)))(keys[2:])
        return Ensemble(members=TrainState.start(drawn), encoder=fixed, key=keys[1])

    def predictions(params: PyTree, fixed: PyTree, steps: Transition) -> jax.Array:
        """[members, B, features]."""
        inputs = embedding.apply(fixed, steps.observation), actions.as_inputs(steps.action)
        return jax.vmap(lambda layers: predict_next(layers, *inputs))(params)

    def read(ensemble: Ensemble, steps: Transition) -> jax.Array:
        return spread(predictions(ensemble.members.params, ensemble.encoder, steps))

    def learn(ensemble: Ensemble, steps: Transition) -> tuple[Ensemble, jax.Array]:
        after = embedding.apply(ensemble.encoder, steps.next_observation)
        key, draw_key = jax.random.split(ensemble.key)
        is_own = jax.random.bernoulli(draw_key, jnp.float32(_KEPT), (members, len(after)))

        def objective(params: PyTree) -> tuple[jax.Array, jax.Array]:
            predicted = predictions(params, ensemble.encoder, steps)
            errors = ((predicted - after[None]) ** 2).mean(axis=2)
            return jnp.where(is_own, errors, 0).sum(axis=0), spread(predicted)

        gradients, readings = grad_of_mean(objective, ensemble.members.params)
        trained = ensemble.members.apply_gradients(gradients, learning_rate)
        return dataclasses.replace(ensemble, members=trained, key=key), readings

    model, rule = Model(start, read, learn), RewardRule(lambda memory, read, *_: (memory, read, {}))

    def at_scale(beta: Any) -> Bonus:
        return learned(
            "disagreement",
            embedding,
            model,
            rule,
            beta=beta,
            batch_size=batch_size,
            actions=actions,
            scores_outcome=False,
        )

    return normalised_if(normalise, at_scale, beta)


def spread(predictions: jax.Array) -> jax.Array:
    """[members, B, features] -> [B]."""
    return predictions.var(axis=0).mean(axis=1)
