"""Keeps each episode's raw score and length, and the seed's rooms."""

import jax
import jax.numpy as jnp

from pseudocount_jax._numerics import saturating_add
from pseudocount_jax._pytree import pytree_dataclass
from pseudocount_jax.agents.rooms import Atlas, RoomLog, add_visits, start_atlas
from pseudocount_jax.envs import Environment, TimeStep


@pytree_dataclass
class Tally:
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


def start_tally(env: Environment, timestep: TimeStep) -> Tally:
    return Tally(
        score=jnp.zeros(env.num_envs, jnp.float32),
        length=jnp.zeros(env.num_envs, jnp.int32),
        atlas=start_atlas(env, timestep),
    )


def add_step(tally: Tally, timestep: TimeStep) -> tuple[Tally, EpisodeLog]:
    atlas, rooms = add_visits(tally.atlas, timestep)
    tally = Tally(
        score=jnp.where(timestep.first, 0, tally.score + timestep.reward),
        length=jnp.where(timestep.first, 0, saturating_add(tally.length, 1)),
        atlas=atlas,
    )
    return tally, EpisodeLog(
        valid=~timestep.first,
        ended=timestep.last,
        score=tally.score,
        length=tally.length,
        rooms=rooms,
    )
