"""An embedding that is learnt by an inverse model, and perhaps by a forward one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._xla.layers import Linear, draw_mlp, mlp
from pseudocount_jax.bonus.actions import Actions
from pseudocount_jax.bonus.base import Transition
from pseudocount_jax.bonus.learned.encoders import Embedding, size_of
from pseudocount_jax.bonus.learned.training import Model, TrainState, grad_of_mean

HIDDEN = 128


class Networks(NamedTuple):
    encoder: PyTree
    inverse: tuple[Linear, ...]
    forward: tuple[Linear, ...] | None


class DynamicsOutput(NamedTuple):
    before: jax.Array  # φ(s)
    after: jax.Array  # φ(s′)
    inverse_loss: jax.Array
    forward_error: jax.Array | None  # ‖f(φ(s), a) − φ(s′)‖²


def predict_next(layers: tuple[Linear, ...], before: jax.Array, actions: jax.Array) -> jax.Array:
    """f(φ(s), a), from one-hot or continuous actions."""
    return mlp(layers, jnp.concatenate([before, actions], axis=1))


def read_step(
    embedding: Embedding, actions: Actions, nets: Networks, steps: Transition
) -> DynamicsOutput:
    before = embedding.apply(nets.encoder, steps.observation)
    after = embedding.apply(nets.encoder, steps.next_observation)
    guesses = mlp(nets.inverse, jnp.concatenate([before, after], axis=1))
    error = None
    if nets.forward:
        predicted = predict_next(nets.forward, before, actions.as_inputs(steps.action))
        error = ((predicted - after) ** 2).sum(axis=1)
    return DynamicsOutput(before, after, actions.loss(guesses, steps.action), error)


def dynamics(
    embedding: Embedding,
    actions: Actions,
    hidden: int,
    learning_rate: Any,
    loss: Callable[[Any], jax.Array] | None = None,
) -> Model:
    """With no `loss` of a reading, there is no forward model, and the loss is the inverse's."""
    checks.check_non_negative("learning_rate", learning_rate)
    hidden = checks.check_size("hidden", hidden)

    def start(key: jax.Array, steps: Transition) -> TrainState:
        keys = jax.random.split(key, 3)
        encoder = embedding.init(keys[0], steps.observation)
        size = size_of(embedding, encoder, steps.observation)
        inverse = draw_mlp(keys[1], (2 * size, hidden, actions.size))
        forward = draw_mlp(keys[2], (size + actions.size, hidden, size)) if loss else None
        return TrainState.start(Networks(encoder, inverse, forward))

    def read(learner: TrainState, steps: Transition) -> DynamicsOutput:
        return read_step(embedding, actions, learner.params, steps)

    def learn(learner: TrainState, steps: Transition) -> tuple[TrainState, DynamicsOutput]:
        def objective(nets: Networks) -> tuple[jax.Array, DynamicsOutput]:
            reading = read_step(embedding, actions, nets, steps)
            return loss(reading) if loss else reading.inverse_loss, reading

        gradients, readings = grad_of_mean(objective, learner.params)
        return learner.apply_gradients(gradients, learning_rate), readings

    return Model(start, read, learn)
