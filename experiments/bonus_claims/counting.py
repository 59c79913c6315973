"""The claim of the coin flips: after a random walk, N̂ is near each cell's true count."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments import which_bonus

# Ten environments, so that the whole walk fits the default memory.
_SHAPE = (1600, 10)
_GRID, _EPISODE = 42, 150
MOST_VISITS = 127


def maze_walk(seed: int) -> tuple[np.ndarray, Callable[[jax.Array], jax.Array]]:
    """The cells that it entered, [T, N], and how cells are drawn. Pictures are bytes."""
    cells, _ = which_bonus.random_walk(jax.random.key(seed), _SHAPE[0])
    drawing = functools.partial(which_bonus.pictures, jax.random.key(0), noisy=False)
    return np.asarray(cells)[:, : _SHAPE[1]], lambda cells: drawing(cells, which_bonus.empty_maze())


def grid_walk(seed: int) -> tuple[np.ndarray, Callable[[jax.Array], jax.Array]]:
    """The paper's world: an empty grid of 42×42, drawn at 84×84, with 150 steps an episode."""
    random, place, cells = np.random.default_rng(seed), np.zeros((_SHAPE[1], 2), int), []
    for step in range(_SHAPE[0]):
        moves = random.choice([[-1, 0], [0, 1], [1, 0], [0, -1]], len(place))
        place = (place * (step % _EPISODE > 0) + moves).clip(0, _GRID - 1)
        cells.append(place @ [_GRID, 1])
    cell_of_pixel = np.arange(_GRID**2).reshape(_GRID, _GRID).repeat(2, 0).repeat(2, 1)
    return np.array(cells), lambda cells: np.equal.outer(cells, cell_of_pixel) * np.uint8(255)


def ratios(bonus: pc.bonus.Bonus, seed: int, cells: np.ndarray, draw: Callable) -> pd.Series:
    """The median count over the true one, for cells of 1 visit, of 2 or 3, of 4 to 7, and so on.

    RND has no count, so 1/error stands in, times the one factor that suits it best.
    """
    entered, visits = np.unique(cells, return_counts=True)
    pictures = draw(jnp.asarray(cells))
    state = bonus.init(jax.random.key(seed), pictures[0, 0])
    state, _, _ = jax.jit(bonus.update_many)(state, pictures)
    _, info = pc.bonus.query_info(bonus, state, draw(jnp.asarray(entered)))
    is_rnd = isinstance(info, pc.bonus.RNDInfo)
    each = pd.Series(np.asarray(1 / info.error if is_rnd else info.pseudo_count) / visits)
    medians = (
        each[visits <= MOST_VISITS]
        .groupby(2 ** np.log2(visits[visits <= MOST_VISITS]).astype(int))
        .median()
    )
    return medians / np.sqrt(medians.min() * medians.max()) if is_rnd else medians


def count_ratios(seed: int) -> pd.DataFrame:
    worlds = {
        "maze": (maze_walk, pc.bonus.rnd(shape=which_bonus.SHAPE, network="mlp")),
        "grid": (grid_walk, pc.bonus.rnd()),
    }
    found = {
        (world, method): ratios(bonus, seed, *walk(seed))
        for world, (walk, rnd) in worlds.items()
        for method, bonus in {"Coin flips": pc.bonus.coin_flip(), "RND": rnd}.items()
    }
    return pd.concat(found, names=["world", "method", "visits"]).reset_index(name="ratio")
