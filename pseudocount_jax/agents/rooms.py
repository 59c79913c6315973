"""Keeps the rooms that a seed has seen, and picks a frame to show each by."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.envs import Environment, TimeStep

# The screen lags the room number, so a frame from a few steps into a visit shows the room best.
_SETTLED_STEPS = 4


@pytree_dataclass
class Atlas:
    seen: jax.Array  # [rooms] bool
    pictured_stay: jax.Array  # [rooms] int32, steps into its visit of each room's best frame
    room: jax.Array  # [N] int32
    stay: jax.Array  # [N] int32, steps in that room


@pytree_dataclass
class RoomLog:
    num_seen: jax.Array  # [] int32, distinct rooms so far
    pictured: jax.Array  # [] int32, the room that `picture` shows better than any before, or −1
    picture: jax.Array  # [H, W] uint8


def start_atlas(env: Environment, timestep: TimeStep) -> Atlas:
    return Atlas(
        seen=_visited(timestep, env.num_rooms),
        pictured_stay=jnp.zeros(env.num_rooms, jnp.int32),
        room=timestep.room,
        stay=jnp.zeros(env.num_envs, jnp.int32),
    )


def add_visits(atlas: Atlas, timestep: TimeStep) -> tuple[Atlas, RoomLog]:
    num_rooms = len(atlas.seen)
    if not num_rooms:
        nothing = jnp.zeros((0, 0), jnp.uint8)
        return atlas, RoomLog(num_seen=jnp.int32(0), pictured=jnp.int32(-1), picture=nothing)
    seen = atlas.seen | _visited(timestep, num_rooms)
    stay = jnp.minimum(jnp.where(timestep.room == atlas.room, atlas.stay + 1, 1), _SETTLED_STEPS)
    improvement = stay - atlas.pictured_stay[timestep.room]
    best = improvement.argmax()
    atlas = Atlas(
        seen=seen,
        pictured_stay=atlas.pictured_stay.at[timestep.room[best]].max(stay[best]),
        room=timestep.room,
        stay=stay,
    )
    return atlas, RoomLog(
        num_seen=seen.sum(dtype=jnp.int32),
        pictured=jnp.where(improvement[best] > 0, timestep.room[best], -1),
        picture=timestep.observation[best, ..., -1],
    )


def _visited(timestep: TimeStep, num_rooms: int) -> jax.Array:
    return jax.nn.one_hot(timestep.room, num_rooms, dtype=bool).any(axis=0)
