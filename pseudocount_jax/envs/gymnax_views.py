"""How a gymnax observation is shown to a network, and drawn for a model of pixels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.checks import is_bounded
from pseudocount_jax.envs.pictures import VECTOR_LEVELS, planes_picture, row_picture
from pseudocount_jax.errors import InputError


class View(NamedTuple):
    show: Callable[[jax.Array], jax.Array]  # gymnax's observation -> ours
    picture: Callable[[jax.Array], jax.Array]  # ours -> uint8 [H, W]
    levels: int


def view_of(space: Any, shape: tuple[int, ...]) -> View:
    """`shape` is that of a real observation, which a space may misstate."""
    if hasattr(space, "n") and not shape:
        size = int(space.n)
        return View(lambda x: jax.nn.one_hot(x, size, dtype=jnp.float32), planes_picture, 2)
    if len(shape) > 3:
        raise InputError(f"An observation may have up to three axes, not shape {list(shape)}.")
    if len(shape) > 1:
        planes = shape[2] if len(shape) == 3 else 1
        return View(lambda x: x.astype(jnp.float32), planes_picture, planes + 1)

    low, high = (np.asarray(side, np.float64).ravel() for side in (space.low, space.high))
    bounded = is_bounded(low, high)
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    centre, radius = np.float32((high + low) / 2), np.float32((high - low) / 2)
    return View(
        lambda x: (x.ravel() - centre).astype(jnp.float32) / radius, row_picture, VECTOR_LEVELS
    )
