"""What an environment implies for a bonus's arguments.

Each function takes the environment and the bonus's arguments so far. Its own keyword-only
arguments are settings of the run.
"""

import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import jax
import numpy as np

from pseudocount_jax._common.legacy import is_legacy
from pseudocount_jax._common.readers import choice, count, number
from pseudocount_jax._common.settings import COMPILED_IN
from pseudocount_jax.bonus import Encoder
from pseudocount_jax.bonus.learned.encoders import CONVOLUTIONS
from pseudocount_jax.bonus.visits import MEMORY_SIZE
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.pictures import beyond_the_row, planes_picture, row_picture
from pseudocount_jax.errors import InputError

Arguments = Mapping[str, Any]

# The papers' frames. A smaller picture is kept as it is.
_SIDE, _NATURE_SIDE, _LEVELS = 42, 84, 8


def whole_episode(env: Environment, _: Any = None) -> int:
    """With its first observation and a spare slot, so that it never counts as full."""
    return min(env.max_episode_steps + 2, 8 * MEMORY_SIZE)


def _frame_shape(env: Environment, side: int) -> tuple[int, int]:
    observation = jax.ShapeDtypeStruct(env.observation_shape, env.observation_dtype)
    height, width = jax.eval_shape(env.picture, observation).shape
    # Averaging would blur a picture of categories, such as DeepSea's one lit pixel, to black.
    if env.picture_levels and not is_legacy():
        return height, width
    # A vector is drawn as one row, whose entries must not be averaged.
    return min(height, side), width if height == 1 else min(width, side)


def _shape(env: Environment, arguments: Arguments) -> tuple[int, int]:
    return _frame_shape(env, _NATURE_SIDE if arguments.get("network") == "nature" else _SIDE)


def _cts_shape(
    env: Environment, _: Arguments, *, cts_size: Annotated[int, count(0)] | None = None
) -> tuple[int, int]:
    """The frame that CTS models.

    Args:
        cts_size: the side of the frame that CTS models; 0 is unshrunk.
    """
    if cts_size:
        return cts_size, cts_size
    return _frame_shape(env, _SIDE if cts_size is None else sys.maxsize)


def _bins_span(
    env: Environment,
    _: Arguments,
    *,
    bin_limit: Annotated[float, number(above=True), COMPILED_IN] = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of `binned`.

    Args:
        bin_limit: the bins span ± this.
    """
    if env.has_frames:
        raise InputError(
            "The bonus binned takes vectors, and this environment has frames. Use cts."
        )
    limits = np.full(env.observation_shape, bin_limit)
    return -limits, limits


def _encoder(
    env: Environment,
    arguments: Arguments,
    *,
    bonus_network: Annotated[str, choice(CONVOLUTIONS)] | None = None,
    bonus_features: Annotated[int, count(1, 4096)] | None = None,
) -> Encoder:
    """The embedding of a learned bonus.

    Args:
        bonus_network: the bonus's encoder: mlp, small or nature (as suits the observations).
        bonus_features: the size of its embedding.
    """
    if env.has_frames:  # only a stack of them shows motion, without which no action could be told
        layout = "channels_last" if "num_actions" in arguments else "stack_last"
    else:  # a large DeepSea is no picture, and averaging would merge its cells
        layout = "vector" if is_legacy() or env.picture is planes_picture else ""
    side = _NATURE_SIDE if bonus_network == "nature" else _SIDE
    return Encoder(
        size=bonus_features, network=bonus_network, layout=layout or None, shape=(side, side)
    )


# By argument, or by bonus.argument. These are no settings.
ALWAYS: dict[str, Callable[..., Any]] = {
    "num_actions": lambda env, _: env.num_actions,
    "action_size": lambda env, _: env.action_size,
    "layout": lambda env, _: "stack_last" if env.has_frames else "vector",
    "bounds": lambda env, _: None if env.has_frames else (-1, 1),
    "picture": lambda env, _: env.picture,
    "beyond": lambda env, _: beyond_the_row if env.picture is row_picture else None,
    "encoder": _encoder,
    "cts.shape": _cts_shape,
    "binned.bounds": _bins_span,
}
# These are settings, whose default is None. Where that implies None too, the constructor's holds.
UNLESS_GIVEN: dict[str, Callable[..., Any]] = {
    "shape": _shape,
    "levels": lambda env, _: env.picture_levels or _LEVELS,
    # In a single row, only the neighbour to the left is in the frame.
    "cts.depth": lambda _, arguments: 1 if arguments["shape"][0] == 1 else None,
    "memory_size": lambda env, _: None,
    **{f"{name}.memory_size": whole_episode for name in ("first_visit", "ride", "noveld")},
    "ngu.memory_size": lambda env, _: max(10, min(whole_episode(env), MEMORY_SIZE)),
}
