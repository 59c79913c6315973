"""The control of ICM and Disagreement: the error of predicting the next observation itself."""

import types

import jax
import jax.numpy as jnp

import pseudocount_jax as pc


def _pixels(params: None, observations: jax.Array) -> jax.Array:
    scale = 255 if observations.dtype == jnp.uint8 else 1
    return observations.reshape(len(observations), -1) / scale


PIXELS = types.SimpleNamespace(init=lambda key, observations: None, apply=_pixels)


def pixel_error(
    env: pc.envs.Environment, *, beta: float = 0.1, bonus_learning_rate: float = 1e-3
) -> pc.bonus.Bonus:
    """ICM whose embedding is the picture."""
    return pc.bonus.icm(
        beta,
        num_actions=env.num_actions,
        encoder=PIXELS,
        normalise=True,
        learning_rate=bonus_learning_rate,
    )
