"""Keeps each episode's raw score and length, and the seed's rooms."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.agents.rooms import Atlas, RoomLog, add_visits, start_atlas
from pseudocount_jax.envs import Environment, TimeStep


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
