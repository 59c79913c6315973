"""The one loop of the learned bonuses: a model reads each item, and a rule makes that a reward."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.legacy import is_legacy
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.bonus.actions import Actions
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.building import in_one_row
from pseudocount_jax.bonus.learned.batches import Queue, in_batches
from pseudocount_jax.bonus.learned.encoders import Embedding
from pseudocount_jax.bonus.learned.standardising import Scales, standardised
from pseudocount_jax.bonus.moments import LARGEST
from pseudocount_jax.bonus.on_trees import on_trees
from pseudocount_jax.bonus.transitions import map_observations
from pseudocount_jax.bonus.wrapping import Answer, Result

BATCH_SIZE = 64
_MOST_GRADIENT = 40.0


class Model(NamedTuple):
    """Its items are [B, ...], and their observations are shrunk and standardised."""

    start: Callable[[jax.Array, Any], PyTree]  # (key, items) -> learner
    read: Callable[[Any, Any], PyTree]  # (learner, items) -> readings [B, ...]
    # (learner, batch) -> (learner, the readings before it learnt)
    learn: Callable[[Any, Any], tuple[Any, PyTree]]
    # By itself. Frames of floats are still standardised for it, which makes them fit in bytes.
    standardises: bool = False


class RewardRule(NamedTuple):
    """From readings to rewards, a step of N environments at a time."""

    # (memory, readings, mask, first) -> (memory, reward, info)
    step: Callable[[Any, Any, jax.Array, jax.Array], Result]
    # (readings [1, ...], num_envs) -> memory
    start: Callable[[Any, Any], PyTree] = lambda readings, num_envs: None
    is_episodic: bool = False


@pytree_dataclass
class LearnedState:
    learner: PyTree
    queue: Queue
    memory: PyTree
    scales: tuple[Scales | None, ...]  # of the observations so far, and of the actions


@pytree_dataclass
class TrainState:
    params: PyTree
    optimiser: PyTree

    @classmethod
    def start(cls, params: PyTree) -> "TrainState":
        return cls(params=params, optimiser=_optimiser().init(params))

    def apply_gradients(self, gradients: PyTree, learning_rate: Any) -> "TrainState":
        """One step of Adam."""
        direction, optimiser = _optimiser().update(gradients, self.optimiser)
        rate = jax.lax.stop_gradient(jnp.float32(learning_rate))
        params = jax.tree.map(lambda old, up: old - rate * up, self.params, direction)
        return TrainState(params=params, optimiser=optimiser)


def grad_of_mean(objective: Callable[[Any], tuple[jax.Array, PyTree]], params: PyTree) -> tuple:
    """The gradients of the mean of the losses [B] that `objective` gives, and its readings."""

    def mean_loss(params: PyTree) -> tuple[jax.Array, PyTree]:
        losses, readings = objective(params)
        return losses.mean(), readings

    return jax.grad(mean_loss, has_aux=True)(params)


def _optimiser() -> Any:
    import optax  # here, as it is slow to import

    return optax.chain(optax.clip_by_global_norm(_MOST_GRADIENT), optax.scale_by_adam())


def together(*models: Model) -> Model:
    """Their learners and readings are tuples."""

    def start(key: jax.Array, items: PyTree) -> tuple:
        keys = jax.random.split(key, len(models))
        return tuple(model.start(keys[index], items) for index, model in enumerate(models))

    def read(learners: tuple, items: PyTree) -> tuple:
        return tuple(model.read(own, items) for model, own in zip(models, learners, strict=True))

    def learn(learners: tuple, batch: PyTree) -> tuple[tuple, tuple]:
        results = [model.learn(own, batch) for model, own in zip(models, learners, strict=True)]
        learners, readings = zip(*results, strict=True)
        return learners, readings

    return Model(start, read, learn)


def learned(
    name: str,
    embedding: Embedding,
    model: Model,
    rule: RewardRule,
    *,
    beta: float | jax.Array,
    batch_size: int,
    reads_transitions: bool = True,
    actions: Actions | None = None,
    scores_outcome: bool = True,
) -> Bonus:
    """Each item is read by the model as it stands, which learns after every `batch_size` items."""
    checks.check_non_negative("beta", beta)
    batch_size = checks.check_size("batch_size", batch_size)
    shrunk: Callable[[Any], Any] = embedding.shrunk
    if reads_transitions:
        shrunk = functools.partial(map_observations, embedding.shrunk)

    scales_actions = actions is not None and not is_legacy()

    def measured(items: PyTree) -> tuple:
        """What the scales are of."""
        seen = items.next_observation if reads_transitions else items
        is_scaled = embedding.standardises and not (model.standardises and seen.ndim == 2)
        return seen if is_scaled else None, items.action if scales_actions else None

    def in_deviations(scales: tuple, items: PyTree) -> PyTree:
        standardise = functools.partial(standardised, scales[0])
        if not reads_transitions:
            return standardise(items)
        items = map_observations(standardise, items)
        return items._replace(action=standardised(scales[1], items.action))

    def measure(scales: tuple, step: tuple) -> tuple[tuple, PyTree]:
        items, mask = shrunk(step[0]), step[1]
        scales = tuple(
            own and own.add(values, mask)
            for own, values in zip(scales, measured(items), strict=True)
        )
        return scales, in_deviations(scales, items)

    def start(key: jax.Array, example: PyTree, num_envs: int | None) -> LearnedState:
        scales = tuple(map(Scales.empty, measured(example := shrunk(example))))
        learner = model.start(key, example := in_deviations(scales, example))
        memory = rule.start(jax.eval_shape(model.read, learner, example), num_envs)
        queue = Queue.empty(example, batch_size)
        return LearnedState(learner=learner, queue=queue, memory=memory, scales=scales)

    def learn(state: LearnedState, rollout: PyTree, mask: jax.Array, first: jax.Array) -> Result:
        scales, items = jax.lax.scan(measure, state.scales, (rollout, mask))
        items = jax.tree.map(in_one_row, items)
        learner, queue, readings = in_batches(
            model.learn, model.read, state.learner, state.queue, items, mask.ravel()
        )
        readings = jax.tree.map(lambda leaf: leaf.reshape(*mask.shape, *leaf.shape[1:]), readings)

        def reward_of(memory: PyTree, row: tuple) -> tuple[PyTree, tuple]:
            memory, reward, info = rule.step(memory, *row)
            return memory, (reward, info)

        memory, (reward, info) = jax.lax.scan(reward_of, state.memory, (readings, mask, first))
        state = LearnedState(learner=learner, queue=queue, memory=memory, scales=scales)
        return state, scaled(reward), info

    def score(state: LearnedState, items: PyTree) -> Answer:
        readings = model.read(state.learner, in_deviations(state.scales, shrunk(items)))
        everywhere = jnp.ones(len(jax.tree.leaves(readings)[0]), bool)
        _, reward, info = rule.step(state.memory, readings, everywhere, ~everywhere)
        return scaled(reward), info

    def scaled(reward: jax.Array) -> jax.Array:
        return jax.lax.stop_gradient(jnp.float32(beta)) * reward

    return on_trees(
        name,
        start,
        learn,
        score,
        reads_transitions=reads_transitions,
        actions=actions,
        is_episodic=rule.is_episodic,
        scores_outcome=scores_outcome,
        largest=LARGEST,
    )
