"""Gives `build` its observations as one array, for the bonuses that take no other kind."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.bonus.base import Bonus, Transition
from pseudocount_jax.bonus.building import build
from pseudocount_jax.bonus.unread import NotNumbers, WideIntegers, readable
from pseudocount_jax.bonus.wrapping import Ask, Result
from pseudocount_jax.errors import InputError


@pytree_dataclass
class CountInfo:
    """What lay behind each reward of a count bonus. The fields have the reward's shape.

    Attributes:
        pseudo_count: N̂.
        gain: the prediction gain.
        overflow: the share of pixels that CTS had no node left for; 0 for any other model.
    """

    pseudo_count: jax.Array
    gain: jax.Array
    overflow: jax.Array


def on_arrays(
    start: Callable[[jax.Array, jax.Array], Any],
    learn: Callable[[Any, jax.Array, jax.Array], tuple[Any, jax.Array, PyTree]],
    score: Ask,
    *,
    largest: float = math.inf,
    counts_exactly: bool = False,
) -> Bonus:
    """A bonus from three functions that are given only finite arrays of the right shape.

    Args:
        start: `(key, observation) -> state`, which must have an `observation_shape`.
        learn: `(state, rollout [T, N, ...], mask [T, N]) -> (state, reward, info)`, of T × N each.
        score: `(state, observations [N, ...]) -> (reward, info)`.
        largest: an observation with a larger entry counts as infinite.
        counts_exactly: whether whole numbers name states, so that their sizes do not matter.
    """

    def read(state: Any, observations: Any, rank: int, mask: Any) -> jax.Array:
        observations = _as_array(observations, counts_exactly)
        _check_batch(observations.shape, ("T", "N")[-rank:], state.observation_shape)
        return observations

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        observation = _as_array(observation, counts_exactly)
        state = start(key, observation)
        # A trace, so that an observation that does not suit is refused here and now.
        jax.eval_shape(score, state, observation[None])
        return state

    def learn_rollout(state: PyTree, rollout: jax.Array, mask: jax.Array, first: Any) -> Result:
        state, *results = learn(state, rollout, mask)
        reward, info = jax.tree.map(lambda leaf: leaf.reshape(mask.shape), results)
        return state, reward, info

    return build(init, read, learn_rollout, score, largest=largest)


def _as_array(observations: Any, counts_exactly: bool) -> jax.Array:
    if isinstance(observations, Transition):
        raise InputError(
            "This bonus takes observations. To give it transitions, wrap it in"
            " pc.bonus.on_transitions(bonus)."
        )
    observations = readable(observations)
    if isinstance(observations, WideIntegers):
        observations = observations.names if counts_exactly else observations.sizes
    if isinstance(observations, NotNumbers):
        raise InputError(
            "This bonus takes an array of numbers, not text or ragged lists. Pick another part of"
            " the observation with pc.bonus.select(bonus, 'name')."
        )
    leaves, structure = jax.tree.flatten(observations)
    is_numbers = isinstance(observations, list) and all(
        isinstance(leaf, numbers.Number) for leaf in leaves
    )
    if not (is_numbers or (leaves and jax.tree_util.treedef_is_leaf(structure))):
        raise InputError(
            f"This bonus takes an array, not {structure}. Pick one part of an observation with"
            " pc.bonus.select(bonus, 'name'), or stack a list of observations into an array."
        )
    return jax.lax.stop_gradient(jnp.asarray(observations))


def _check_batch(shape: tuple[int, ...], axes: tuple[str, ...], each: tuple[int, ...]) -> None:
    if len(shape) < len(axes) or shape[len(axes) :] != each:
        raise InputError(
            f"The observations must have shape [{', '.join(map(str, axes + each))}], to match the"
            f" observation given to init, not {list(shape)}. update and query take [N, ...], and"
            " update_many takes [T, N, ...]. For another shape or layout, call init again."
        )
