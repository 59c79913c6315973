"""Keeps each episode's raw score and length, and the seed's rooms."""

import dataclasses

import jax
import jax.numpy as jnp

from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.agents.rooms import Atlas, RoomLog, add_visits, start_atlas
from pseudocount_jax.envs import Environment, TimeStep
from pseudocount_jax.envs.base import read_from


@pytree_dataclass
class Scorecard:
    score: jax.Array  # [N] float32, of the episode under way
    length: jax.Array  # [N] int32
    atlas: Atlas


@pytree_dataclass
class EpisodeLog:
    """One step of N environments. `score` and `length` are an episode's totals where `ended`."""

    valid: jax.Array  # [N] bool, false on a reset step
    ended: jax.Array  # [N] bool
    score: jax.Array  # [N] float32
    length: jax.Array  # [N] int32, in agent steps
    rooms: RoomLog
    # Where the environment knows them:
    cells: jax.Array | None = None  # [N, 2, 2] int32, the row and column before the step, and after
    measures: dict[str, jax.Array] | None = None  # [N] float32 each

    @property
    def opens(self) -> jax.Array:
        """Whether the step is its episode's first transition."""
        return self.length == 1


def start_scorecard(env: Environment, timestep: TimeStep) -> Scorecard:
    return Scorecard(
        score=jnp.zeros(env.num_envs, jnp.float32),
        length=jnp.zeros(env.num_envs, jnp.int32),
        atlas=start_atlas(env, timestep),
    )


def with_facts(env: Environment, log: EpisodeLog, before: PyTree, after: PyTree) -> EpisodeLog:
    """From the environment's states."""
    left, reached = (read_from(state, env.positions) for state in (before, after))
    if reached is not None:
        cells = jnp.stack([jnp.where(log.valid[:, None], left, reached), reached], axis=1)
        log = dataclasses.replace(log, cells=cells.astype(jnp.int32))
    measures = jax.tree.map(jnp.float32, read_from(after, env.measures))
    return dataclasses.replace(log, measures=measures)


def add_step(card: Scorecard, timestep: TimeStep) -> tuple[Scorecard, EpisodeLog]:
    atlas, rooms = add_visits(card.atlas, timestep)
    card = Scorecard(
        score=jnp.where(timestep.first, 0, card.score + timestep.reward),
        length=jnp.where(timestep.first, 0, saturating_add(card.length, 1)),
        atlas=atlas,
    )
    return card, EpisodeLog(
        valid=~timestep.first,
        ended=timestep.last,
        score=card.score,
        length=card.length,
        rooms=rooms,
    )
