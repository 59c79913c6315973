"""Refuses a user's environment in which one of our counting bonuses would see nothing change."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from pseudocount_jax.bonus.preprocess import coarse_frames
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.pictures import row_picture
from pseudocount_jax.errors import InputError
from pseudocount_jax.parts.bonuses import DECLARATIONS
from pseudocount_jax.parts.expressions import our_bonuses_in
from pseudocount_jax.testing import random_transitions

_STEPS = 200
_NARROW = 0.01  # of ±1, or of the observations' own size


def check_sight(bonus: str, env: Environment, settings: Mapping[str, Any]) -> None:
    """It plays at random for a moment."""
    if not (terms := {*our_bonuses_in(bonus)} & {"cts", "pixelcnn", "binned", "simhash"}):
        return
    seen = np.asarray(random_transitions(env, _STEPS).next_observation)
    seen = seen.reshape(-1, *env.observation_shape)
    seen = seen[np.isfinite(seen).reshape(len(seen), -1).all(axis=1)]
    if not len(seen) or not (span := np.ptp(seen, axis=0).max()):
        return
    for term in sorted(terms):
        if term in ("cts", "pixelcnn") and env.picture is not row_picture:
            if _are_blurred_alike(
                env, seen, DECLARATIONS[term].arguments(env, {"beta": 1} | dict(settings))
            ):
                raise InputError(
                    f"Once {term} has averaged this environment's pictures and cut them to a few"
                    " greys, they are all alike. Spread their values over 0–255, or give the"
                    " environment's picture_levels."
                )
        elif not env.has_frames and span < _NARROW * _scale_of(term, seen, settings):
            raise InputError(
                f"In random play, this environment's observations vary by only {span:.3g}, between"
                f" {seen.min():.6g} and {seen.max():.6g}, so {term} would hardly tell them apart."
                " Scale them to about [−1, 1], or use a bonus that does so itself, such as rnd."
            )


def _are_blurred_alike(env: Environment, seen: np.ndarray, arguments: Mapping[str, Any]) -> bool:
    frames = arguments["shape"], arguments["levels"]
    pictures = jax.jit(jax.vmap(env.picture))(seen)
    coarse = jax.jit(jax.vmap(coarse_frames("grey", *frames)))(pictures)
    return bool((pictures != pictures[:1]).any() and (coarse == coarse[:1]).all())


def _scale_of(term: str, seen: np.ndarray, settings: Mapping[str, Any]) -> float:
    if term != "simhash":
        return settings["bin_limit"] if term == "binned" else 1
    is_exact = settings["simhash_exact"]
    is_exact = (seen == seen.round()).all() if is_exact is None else is_exact
    return 0 if is_exact else max(1, abs(seen).max())
