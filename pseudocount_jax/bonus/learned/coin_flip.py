"""Pseudo-counts from a coin-flip network (Lobel et al. 2023)."""

import dataclasses
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.legacy import legacy_defaults
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._common.readers import number
from pseudocount_jax._common.settings import COMPILED_IN
from pseudocount_jax._xla.layers import Linear
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.learned.encoders import Embedding, embedding_of, size_of
from pseudocount_jax.bonus.learned.training import (
    BATCH_SIZE,
    Model,
    RewardRule,
    TrainState,
    grad_of_mean,
    learned,
)
from pseudocount_jax.bonus.memory import Memory
from pseudocount_jax.bonus.moments import Moments
from pseudocount_jax.bonus.wrapping import Result


@pytree_dataclass
class CoinFlipInfo:
    """What lay behind each reward of `coin_flip`. The fields have the reward's shape.

    Attributes:
        pseudo_count: N̂ = 1/mean f(s)².
        memory_full: 1 once the replay is full, and so forgets its oldest visits.
    """

    pseudo_count: jax.Array
    memory_full: jax.Array


class CoinNetwork(NamedTuple):
    encoder: PyTree
    head: Linear


class Visit(NamedTuple):
    observation: PyTree
    coins: jax.Array  # bool
    priority: jax.Array
    times_trained: jax.Array


@pytree_dataclass
class CoinFlipper:
    trained: TrainState
    prior: CoinNetwork  # fixed
    prior_moments: Moments
    replay: Memory  # of visits
    key: jax.Array
    averaged: CoinNetwork | None  # of the trained network's recent weights
    # Of the observations, which are standardised as they are replayed. One that was stored so would
    # tell when it came, and the network would count a state's early and late visits apart.
    moments: Moments | None


class InverseCount(NamedTuple):
    inverse_count: jax.Array
    memory_full: jax.Array


@legacy_defaults(replays=8, replay_batch=None, averaging=0, learning_rate=1e-3)
def coin_flip(
    beta: float | jax.Array = 1.0,
    *,
    coins: int = 20,
    replays: int = 16,
    replay_batch: int | None = 128,
    averaging: Annotated[float, number(), COMPILED_IN] = 0.05,
    memory_size: int = 16_384,
    encoder: Any = None,
    learning_rate: float | jax.Array = 3e-3,
    batch_size: int = BATCH_SIZE,
) -> Bonus:
    """β/√N̂, where 1/N̂ = mean f(s)², and f learns random ±1 labels of visits (Lobel et al. 2023).

    The mean of N fair coins has a mean square of 1/N. f is a trained network plus a fixed one with
    standardised outputs, so that an unseen state starts near N̂ = 1. It takes observations, and
    `info` is a `CoinFlipInfo`.

    Args:
        beta: the scale β.
        coins: the labels of each visit. A perfect fit still leaves 1/N̂ an error of √(2/coins).
        replays: the gradient steps after each batch.
        replay_batch: the visits that each of those draws, by priority. None is `batch_size`.
        averaging: counts are read from a running mean of the weights, over about so many steps
            for each visit that is kept. With 0, they are read from the latest weights.
        memory_size: the visits that are kept, each with its observation. Then it forgets its
            oldest, and with them their counts.
        encoder: an `Encoder`, or a flax module of your own.
        learning_rate: the learning rate of its Adam.
        batch_size: it learns after every so many unmasked observations.
    """
    embedding = embedding_of(encoder, 64, keeps_bytes=True)
    coins, replays = checks.check_size("coins", coins), checks.check_size("replays", replays)
    capacity = checks.check_size("memory_size", memory_size)
    drawn = batch_size if replay_batch is None else checks.check_size("replay_batch", replay_batch)
    checks.check_non_negative("learning_rate", learning_rate)
    checks.check_non_negative("averaging", averaging)

    def start(key: jax.Array, example: PyTree) -> CoinFlipper:
        keys = jax.random.split(key, 4)
        encoder = embedding.init(keys[0], example)
        size = size_of(embedding, encoder, example)
        trained = CoinNetwork(encoder, Linear.draw(keys[0], size, coins, scale=0))
        return CoinFlipper(
            trained=TrainState.start(trained),
            averaged=jax.tree.map(jnp.copy, trained) if averaging else None,
            prior=CoinNetwork(embedding.init(keys[1], example), Linear.draw(keys[2], size, coins)),
            prior_moments=Moments.empty((coins,)),
            replay=Memory.empty(new_visits(keys[0], example, coins), capacity),
            key=keys[3],
            moments=embedding.no_moments(example) if embedding.standardises else None,
        )

    def read(learner: CoinFlipper, observations: PyTree) -> InverseCount:
        f = outputs(embedding, learner, learner.averaged or learner.trained.params, observations)
        if learner.moments:  # which have yet to take the unit out of the first batch
            f = jnp.where(learner.moments.count > 0, f, 1)
        is_full = jnp.full(len(f), learner.replay.is_full, jnp.float32)
        return InverseCount((f**2).mean(axis=1), is_full)

    def learn(learner: CoinFlipper, batch: PyTree) -> tuple[CoinFlipper, InverseCount]:
        estimate, keys = read(learner, batch), jax.random.split(learner.key, 2 + replays)
        everywhere = jnp.ones(batch_size, bool)
        if moments := learner.moments:
            inputs = embedding.inputs(batch)
            moments = moments.centred_on(inputs, everywhere).add(inputs)
            learner = dataclasses.replace(learner, moments=moments)
        prior = _through(embedding, learner, learner.prior, batch)
        learner = dataclasses.replace(
            learner,
            prior_moments=learner.prior_moments.add(prior),
            replay=learner.replay.add(new_visits(keys[1], batch, coins), everywhere),
            key=keys[0],
        )

        def step(learner: CoinFlipper, key: jax.Array) -> tuple[CoinFlipper, None]:
            return replay_once(embedding, learner, key, drawn, learning_rate), None

        learner = jax.lax.scan(step, learner, keys[2:])[0]
        return with_average(learner, averaging * learner.replay.size / batch_size), estimate

    return learned(
        "coin_flip",
        embedding,
        Model(start, read, learn, standardises=True),
        RewardRule(_reward),
        beta=beta,
        batch_size=batch_size,
        reads_transitions=False,
    )


def new_visits(key: jax.Array, observations: PyTree, coins: int) -> Visit:
    size = len(jax.tree.leaves(observations)[0])
    flips = jax.random.bernoulli(key, jnp.float32(0.5), (size, coins))
    return Visit(observations, flips, jnp.ones(size, jnp.float32), jnp.zeros(size, jnp.float32))


def outputs(
    embedding: Embedding, learner: CoinFlipper, trained: CoinNetwork, observations: PyTree
) -> jax.Array:
    """f, [B, coins]."""
    prior = learner.prior_moments.standardised(
        _through(embedding, learner, learner.prior, observations)
    )
    return _through(embedding, learner, trained, observations) + prior


def priority_of(times_trained: jax.Array, inverse_count: jax.Array) -> jax.Array:
    return 0.5 / (times_trained + 1) + 0.5 * inverse_count


def replay_once(
    embedding: Embedding, learner: CoinFlipper, key: jax.Array, size: int, learning_rate: Any
) -> CoinFlipper:
    stored = learner.replay.entries
    rows = jax.random.choice(key, learner.replay.capacity, (size,), p=stored.priority)
    drawn = jax.tree.map(lambda leaf: leaf[rows], stored)

    def objective(trained: CoinNetwork) -> tuple[jax.Array, jax.Array]:
        f = outputs(embedding, learner, trained, drawn.observation)
        labels = 2 * jnp.float32(drawn.coins) - 1
        return ((f - labels) ** 2).mean(axis=1), (f**2).mean(axis=1)

    gradients, inverse_count = grad_of_mean(objective, learner.trained.params)
    trained = learner.trained.apply_gradients(gradients, learning_rate)
    times = drawn.times_trained + 1
    # A row may be drawn twice, and the order of two plain writes is not fixed.
    stored = stored._replace(
        priority=stored.priority.at[rows].min(0).at[rows].max(priority_of(times, inverse_count)),
        times_trained=stored.times_trained.at[rows].max(times),
    )
    replay = dataclasses.replace(learner.replay, entries=stored)
    return dataclasses.replace(learner, trained=trained, replay=replay)


def with_average(learner: CoinFlipper, batches: jax.Array) -> CoinFlipper:
    """Over about so many `batches`. The weights jitter, and the square of that adds to 1/N̂."""
    if learner.averaged is None:
        return learner
    share = 1 / (1 + batches)
    averaged = jax.tree.map(
        lambda old, new: old + share * (new - old), learner.averaged, learner.trained.params
    )
    return dataclasses.replace(learner, averaged=averaged)


def _through(
    embedding: Embedding, learner: CoinFlipper, network: CoinNetwork, observations: PyTree
) -> jax.Array:
    moments: Any = learner.moments
    return network.head(jax.nn.relu(embedding.apply(network.encoder, observations, moments)))


def _reward(memory: None, estimate: InverseCount, mask: jax.Array, first: jax.Array) -> Result:
    info = CoinFlipInfo(pseudo_count=1 / estimate.inverse_count, memory_full=estimate.memory_full)
    return memory, jnp.sqrt(estimate.inverse_count), info
