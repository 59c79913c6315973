"""Draws an observation that is no frame, for the bonuses that model pixels."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax.bonus.beyond import distance_beyond
from pseudocount_jax.envs.base import Environment

VECTOR_LEVELS = 16


def with_picture(env: Environment) -> Environment:
    """A user's environment that has neither frames nor a picture is drawn as a vector is."""
    env = dataclasses.replace(env, observation_shape=tuple(env.observation_shape))
    if env.has_frames or env.picture is not Environment.picture:
        return env
    return dataclasses.replace(env, picture=row_picture, picture_levels=VECTOR_LEVELS)


def planes_picture(observation: jax.Array) -> jax.Array:
    """A grey for each plane, and black for none. Where several are set, the last shows."""
    planes = observation if observation.ndim == 3 else jnp.atleast_2d(observation)[..., None]
    ranks = np.arange(1, planes.shape[2] + 1)
    greys = (255 * ranks // len(ranks)).astype(np.uint8)
    return jnp.where(planes > 0, greys[None, None], 0).max(axis=2).astype(jnp.uint8)


def row_picture(observation: jax.Array) -> jax.Array:
    return jnp.clip(128 * (observation.ravel()[None] + 1), 0, 255).astype(jnp.uint8)


def beyond_the_row(observation: jax.Array) -> jax.Array:
    """How many of its levels each number lies beyond what `row_picture` can show."""
    return distance_beyond((observation.ravel() + 1) * (VECTOR_LEVELS / 2), VECTOR_LEVELS)
