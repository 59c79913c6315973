"""A network that learns to copy a fixed random one, as the lifelong part of NovelD and NGU."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.bonus.base import Transition
from pseudocount_jax.bonus.learned.encoders import Embedding
from pseudocount_jax.bonus.learned.training import Model, TrainState, grad_of_mean
from pseudocount_jax.bonus.moments import Moments


@pytree_dataclass
class Distiller:
    predictor: TrainState
    target: PyTree
    moments: Moments | None  # of the inputs, which a user's encoder standardises for itself


class Errors(NamedTuple):
    """Squared distances between the two networks' features."""

    before: jax.Array
    after: jax.Array


def distillation(
    embedding: Embedding, learning_rate: Any, loss: Callable[[jax.Array], jax.Array]
) -> Model:
    """It learns from s′ alone, by `loss` of its squared error."""
    checks.check_non_negative("learning_rate", learning_rate)

    def start(key: jax.Array, steps: Transition) -> Distiller:
        predictor, target = (
            embedding.init(own, steps.observation) for own in jax.random.split(key)
        )
        moments = embedding.no_moments(steps.observation)
        return Distiller(predictor=TrainState.start(predictor), target=target, moments=moments)

    def errors(learner: Distiller, predictor: PyTree, observations: PyTree) -> jax.Array:
        moments: Any = learner.moments
        guess = embedding.apply(predictor, observations, moments)
        return ((guess - embedding.apply(learner.target, observations, moments)) ** 2).sum(axis=1)

    def read(learner: Distiller, steps: Transition) -> Errors:
        seen = steps.observation, steps.next_observation
        return Errors(*(errors(learner, learner.predictor.params, each) for each in seen))

    def learn(learner: Distiller, steps: Transition) -> tuple[Distiller, Errors]:
        def objective(predictor: PyTree) -> tuple[jax.Array, jax.Array]:
            after = errors(learner, predictor, steps.next_observation)
            return loss(after), after

        before = errors(learner, learner.predictor.params, steps.observation)
        gradients, after = grad_of_mean(objective, learner.predictor.params)
        predictor = learner.predictor.apply_gradients(gradients, learning_rate)
        moments, inputs = learner.moments, embedding.inputs(steps.next_observation)
        if moments:
            moments = moments.centred_on(inputs, jnp.ones(len(inputs), bool)).add(inputs)
        changed = dataclasses.replace(learner, predictor=predictor, moments=moments)
        return changed, Errors(before, after)

    return Model(start, read, learn)
