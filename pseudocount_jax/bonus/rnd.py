"""Random network distillation (Burda et al. 2018)."""

import dataclasses
from typing import Annotated, Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, static_field, tree_where
from pseudocount_jax._common.readers import choice
from pseudocount_jax._xla.layers import Linear
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.categories import refusing_categories
from pseudocount_jax.bonus.features import VECTOR, check_layout, features, settle_layout
from pseudocount_jax.bonus.moments import LARGEST, Moments
from pseudocount_jax.bonus.normalised import normalised_if
from pseudocount_jax.bonus.on_arrays import on_arrays
from pseudocount_jax.bonus.preprocess import merges_values
from pseudocount_jax.bonus.rnd_networks import NETWORKS, draw_layers, embed


@pytree_dataclass
class RNDInfo:
    """What lay behind each reward of `rnd`.

    Attributes:
        error: the predictor's mean squared error, with the reward's shape.
    """

    error: jax.Array


@pytree_dataclass
class RNDState:
    target: tuple[Linear, ...]
    predictor: tuple[Linear, ...]
    optimiser: PyTree
    moments: Moments
    network: str = static_field()
    layout: str = static_field()
    observation_shape: tuple[int, ...] = static_field()


def rnd(
    beta: float | jax.Array = 1.0,
    *,
    normalise: bool = False,
    network: Annotated[str, choice(NETWORKS)] | None = None,
    learning_rate: float | jax.Array = 1e-4,
    layout: str | None = None,
    shape: tuple[int, int] = (42, 42),
) -> Bonus:
    """β times the error of a trained network against a fixed random one (Burda et al. 2018).

    It takes vectors and uint8 frames. Each number in them is standardised by its running mean and
    deviation, and clipped to ±5. A step of N environments is scored, and then learnt as one batch.
    The error has no natural scale, so the paper normalises it.

    Args:
        beta: the scale β.
        normalise: whether to divide the error by the deviation of its discounted sums, which go on
            across episodes. It then needs `num_envs`.
        network: "mlp", "small", or the paper's "nature", which wants `shape=(84, 84)`. By default
            "mlp" for vectors and "small" for frames.
        learning_rate: the learning rate of its Adam.
        layout: as in `simhash`.
        shape: the (height, width) to which a frame is averaged.
    """
    import optax  # here, as it is slow to import

    checks.check_non_negative("beta", beta)
    checks.check_non_negative("learning_rate", learning_rate)
    check_layout(layout)
    if network is not None:
        checks.check_choice("RND network", network, NETWORKS)
    shape = checks.check_frame_shape("shape", shape)
    adam = optax.scale_by_adam()

    def start(key: jax.Array, observation: jax.Array) -> RNDState:
        settled = settle_layout(layout, observation)
        name = network or ("mlp" if settled == VECTOR else "small")
        inputs = (observation.size,) if settled == VECTOR else shape
        target_key, predictor_key = jax.random.split(key)
        predictor = draw_layers(predictor_key, name, NETWORKS[name].predictor, inputs)
        return RNDState(
            target=draw_layers(target_key, name, NETWORKS[name].target, inputs),
            predictor=predictor,
            optimiser=adam.init(predictor),
            moments=Moments.empty(inputs),
            network=name,
            layout=settled,
            observation_shape=observation.shape,
        )

    @in_turn_on_cpu
    def distil(
        state: RNDState, rollout: jax.Array, masks: jax.Array, rate: jax.Array
    ) -> tuple[RNDState, jax.Array]:
        def step(state: RNDState, row: tuple) -> tuple[RNDState, jax.Array]:
            observations, mask = row
            inputs = features(observations, state.layout, shape)

            moments = state.moments.centred_on(inputs, mask).add(inputs, mask)
            # The first step has no earlier ones to take its scale from.
            known = tree_where(state.moments.count > 0, state.moments, moments)
            state = dataclasses.replace(state, moments=known)

            def loss(predictor: tuple[Linear, ...]) -> tuple[jax.Array, jax.Array]:
                errors = jnp.where(mask, _errors(state, predictor, inputs), 0)
                return errors.sum() / jnp.maximum(mask.sum(dtype=jnp.float32), 1), errors

            gradient, errors = jax.grad(loss, has_aux=True)(state.predictor)
            direction, optimiser = adam.update(gradient, state.optimiser)
            predictor = jax.tree.map(lambda old, up: old - rate * up, state.predictor, direction)
            # Momentum would move the predictor even where all is masked.
            predictor, optimiser = tree_where(
                mask.any(), (predictor, optimiser), (state.predictor, state.optimiser)
            )
            changes = {"predictor": predictor, "optimiser": optimiser, "moments": moments}
            return dataclasses.replace(state, **changes), errors

        return jax.lax.scan(step, state, (rollout, masks))

    def at_scale(beta: Any) -> Bonus:
        def learn(
            state: RNDState, rollout: jax.Array, mask: jax.Array
        ) -> tuple[RNDState, jax.Array, RNDInfo]:
            rate = jax.lax.stop_gradient(jnp.float32(learning_rate))
            state, errors = distil(state, rollout, mask, rate)
            return state, beta * errors, RNDInfo(error=errors)

        def score(state: RNDState, observations: jax.Array) -> tuple[jax.Array, RNDInfo]:
            errors = _errors(state, state.predictor, features(observations, state.layout, shape))
            return beta * errors, RNDInfo(error=errors)

        bonus = on_arrays(start, learn, score, largest=LARGEST)
        return refusing_categories("rnd", bonus, lambda grid: merges_values(grid, layout or VECTOR))

    return normalised_if(normalise, at_scale, beta, across_episodes=True)


def _errors(state: RNDState, predictor: tuple[Linear, ...], inputs: jax.Array) -> jax.Array:
    inputs = state.moments.standardised(inputs)
    misses = embed(state.network, predictor, inputs) - embed(state.network, state.target, inputs)
    return (misses**2).mean(axis=1)
