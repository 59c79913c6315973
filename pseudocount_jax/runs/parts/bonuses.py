"""The bonuses that a run can name. Each is a factory, as a user's is, with its presets."""

import math
import sys
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax import bonus, density
from pseudocount_jax._legacy import is_legacy
from pseudocount_jax._settings import choice, count, number, optional, switch
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.bonus.forms import FORMS, capped_inverse_sqrt
from pseudocount_jax.bonus.preprocess import coarse_frames
from pseudocount_jax.bonus.rnd_networks import NETWORKS
from pseudocount_jax.density import DensityModel
from pseudocount_jax.density.context_trees.backends import AUTO, CHOICES
from pseudocount_jax.density.context_trees.model import MAX_NODES
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs._maze import MAZE_SHAPE
from pseudocount_jax.envs.pictures import beyond_the_row, row_picture
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.parts.learned_bonuses import BETA, LEARNED, MEMORY, whole_episode
from pseudocount_jax.runs.parts.options import Option
from pseudocount_jax.runs.parts.part import ByLength, Part, Presets, part_of

F = TypeVar("F", bound=Callable[..., Bonus])

BONUSES: dict[str, Part] = {}
# The model inside a count bonus, from the environment and the run's settings.
DENSITIES: dict[str, Callable[..., DensityModel]] = {}

Beta = Annotated[float, BETA]
Form = Annotated[str, Option(choice(FORMS), f"one of {', '.join(FORMS)}")]

# The papers' frames. A smaller picture is kept as it is.
_SIDE, _NATURE_SIDE, _LEVELS = 42, 84, 8
SMALLEST_TABLE, _LARGEST_TABLE = 2**18, 2**28


def declared(
    presets: Presets, model: Callable[..., DensityModel] | None = None
) -> Callable[[F], F]:
    """Makes a factory a choice of --bonus, under its own name."""

    def declare(factory: F) -> F:
        BONUSES[factory.__name__] = part_of(f"--bonus {factory.__name__}", factory, presets)
        if model:
            DENSITIES[factory.__name__] = model
        return factory

    return declare


def _frame_shape(env: Environment, side: int = _SIDE) -> tuple[int, int]:
    observation = jax.ShapeDtypeStruct(env.observation_shape, env.observation_dtype)
    height, width = jax.eval_shape(env.picture, observation).shape
    # Averaging would blur a picture of categories, such as DeepSea's one lit pixel, to black.
    if env.picture_levels and not is_legacy():
        return height, width
    # A vector is drawn as one row, whose entries must not be averaged.
    return min(height, side), width if height == 1 else min(width, side)


def _reading(env: Environment, side: int = _SIDE) -> dict[str, Any]:
    """How the bonuses that take frames or vectors are to read `env`'s observations."""
    if env.has_frames:
        return {"layout": "stack_last", "shape": _frame_shape(env, side)}
    return {"layout": "vector"}


def _counting_pictures(
    env: Environment, model: DensityModel, shape: tuple[int, int], levels: int, **options: Any
) -> Bonus:
    coarse = coarse_frames("grey", shape, levels)
    beyond = beyond_the_row if env.picture is row_picture else None
    return bonus.from_density(model, lambda x: coarse(env.picture(x)), beyond=beyond, **options)


def cts_frames(env: Environment, size: int | None, levels: int | None) -> tuple[Any, int]:
    """None keeps the picture's own levels, and its size up to the papers'. 0 keeps any size."""
    most = _SIDE if size is None else sys.maxsize
    return (size, size) if size else _frame_shape(
        env, most
    ), levels or env.picture_levels or _LEVELS


def _cts_model(env: Environment, **settings: Any) -> DensityModel:
    shape, levels = cts_frames(env, settings["cts_size"], settings["cts_levels"])
    # In a single row, only the neighbour to the left is in the frame.
    return density.cts(
        shape,
        levels,
        depth=4 if shape[0] > 1 else 1,
        max_nodes=settings["cts_nodes"] or None,
        backend=settings["cts_backend"],
    )


@declared(
    {
        "paper ppo|a2c": {"beta": 0.01},
        "quick atari dqn": {"beta": 0.01},
        "quick maze": {"beta": 0.2},
        "quick maze ppo": {"beta": 0.1},
        "quick vector": {"beta": 1.0},
        "quick vector dqn": {"beta": 0.1},
        "quick cells|craftax": {"beta": 0.002},
        "quick continuous": {"beta": 0.1},
        "paper|maze|gymnax|own|control": {"cts_nodes": 0},
        "maze": {"cts_size": MAZE_SHAPE[0], "cts_levels": 3},
        "vector": {"cts_size": None, "cts_levels": None},
        # N̂ is next to 0 for any frame that is at all new, and the gain still tells those apart.
        "search": {"bonus_form": "gain"},
        "search atari": {"cts_size": 0},
        "discrete": {"cts_size": 0},
    },
    _cts_model,
)
def cts(
    env: Environment,
    *,
    beta: Beta = 0.05,
    bonus_form: Form = "inverse_sqrt",
    cts_size: Annotated[
        int | None, Option(optional(count(0)), "side of the frame that CTS models; 0 is unshrunk")
    ] = _SIDE,
    cts_levels: Annotated[
        int | None, Option(optional(count(2, 256)), "grey levels of the frame that CTS models")
    ] = _LEVELS,
    cts_nodes: Annotated[
        int, Option(count(0), "the most nodes of a pixel; 0 is the whole tree")
    ] = MAX_NODES,
    cts_backend: Annotated[str, Option(choice(CHOICES), f"one of {', '.join(CHOICES)}")] = AUTO,
) -> Bonus:
    model = _cts_model(
        env, cts_size=cts_size, cts_levels=cts_levels, cts_nodes=cts_nodes, cts_backend=cts_backend
    )
    shape, levels = cts_frames(env, cts_size, cts_levels)
    return _counting_pictures(env, model, shape, levels, beta=beta, form=bonus_form)


def _pixelcnn_model(env: Environment, **_: Any) -> DensityModel:
    return density.pixelcnn(*cts_frames(env, None, None))


@declared({"cells|craftax": {"beta": 0.005}}, _pixelcnn_model)
def pixelcnn(
    env: Environment,
    *,
    beta: Beta = 1.0,
    gain_decay: Annotated[
        float, Option(number(), "c: the nth frame's gain is multiplied by c/√n")
    ] = 0.1,
) -> Bonus:
    paying: dict[str, Any] = {"beta": beta, "form": capped_inverse_sqrt, "gain_decay": gain_decay}
    return _counting_pictures(env, _pixelcnn_model(env), *cts_frames(env, None, None), **paying)


def _cells_for(steps: int) -> int:
    """Even if every code is new, at most 2.4% of the last ones then seem familiar."""
    return min(max(SMALLEST_TABLE, 2 ** (2 * steps - 1).bit_length()), _LARGEST_TABLE)


@declared(
    {
        "": {"simhash_table_size": ByLength(lambda frames, steps: _cells_for(steps))},
        "quick maze": {"beta": 0.1},
        "quick vector": {"beta": 1.0},
        "quick cells|craftax": {"beta": 0.005},
        "vector": {"simhash_bits": 32},
        "discrete|cells": {"simhash_exact": True},
        "own": {"simhash_exact": None},  # decided for each observation
    }
)
def simhash(
    env: Environment,
    *,
    beta: Beta = 0.01,
    simhash_bits: Annotated[int, Option(count(1, 4096), "the length of a code")] = 128,
    simhash_table_size: Annotated[
        int, Option(count(1, _LARGEST_TABLE), "cells in each row of counts (twice the run's steps)")
    ] = SMALLEST_TABLE,
    simhash_exact: Annotated[
        bool | None,
        Option(optional(switch), "count each observation apart (true where states are discrete)"),
    ] = False,
) -> Bonus:
    return bonus.simhash(
        beta,
        bits=simhash_bits,
        table_size=simhash_table_size,
        exact=simhash_exact,
        bounds=None if env.has_frames else (-1, 1),
        **_reading(env),
    )


@declared(
    {
        "paper": {"rnd_network": "nature"},
        "maze|vector": {"rnd_network": "mlp"},
        "cells|craftax": {"beta": 0.01},
    }
)
def rnd(
    env: Environment,
    *,
    beta: Beta = 0.5,
    rnd_network: Annotated[
        str, Option(choice(NETWORKS), f"one of {', '.join(NETWORKS)}")
    ] = "small",
    rnd_learning_rate: Annotated[
        float, Option(number(above=True), "the predictor's step size")
    ] = 1e-4,
) -> Bonus:
    reading = _reading(env, _NATURE_SIDE if rnd_network == "nature" else _SIDE)
    errors = bonus.rnd(network=rnd_network, learning_rate=rnd_learning_rate, **reading)
    return bonus.normalised(errors, beta, across_episodes=True)


@declared({"quick vector": {"beta": 1.0}, "quick vector dqn": {"beta": 0.1}})
def binned(
    env: Environment,
    *,
    beta: Beta = 0.05,
    bonus_form: Form = "inverse_sqrt",
    bins: Annotated[int, Option(count(2, 4096), "equal bins of each coordinate")] = 16,
    bin_limit: Annotated[
        float, Option(number(above=True), "the bins span ± this", sets_shape=True)
    ] = 1.0,
) -> Bonus:
    if env.has_frames:
        raise InputError("--bonus binned takes vectors, and this environment has frames. Use cts.")
    limits = np.full(math.prod(env.observation_shape), bin_limit)
    counts = bonus.binned(beta, bounds=(-limits, limits), bins=bins, form=bonus_form)
    return bonus.select(counts, jnp.ravel)


@declared({})
def first_visit(
    env: Environment, *, beta: Beta = 0.01, bonus_memory: Annotated[int | None, MEMORY] = None
) -> Bonus:
    return bonus.first_visit(beta=beta, memory_size=bonus_memory or whole_episode(env))


BONUSES.update(LEARNED)


@declared({})
def none(env: Environment) -> Bonus:
    return bonus.none()
