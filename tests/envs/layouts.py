"""MiniGrid's layouts as arrays [x, y, (object, colour, state)], and what can be told of them."""

import warnings

import numpy as np
import pytest
from scipy import ndimage

WALL, DOOR, KEY, BALL, BOX, GOAL, LAVA, AGENT = 2, 4, 5, 6, 7, 8, 9, 10
LOCKED = 2


def farama(name):
    pytest.importorskip("minigrid")
    with warnings.catch_warnings(action="ignore"):
        return pytest.importorskip("gymnasium").make(name).unwrapped


def drawn_by(env, count):
    """Grids, with the agent in them, and the colours of the keys that boxes hide."""
    for seed in range(count):
        env.reset(seed=seed)
        hidden = np.zeros((env.width, env.height, 3), int)
        for at in np.ndindex(env.width, env.height):
            if inner := getattr(env.grid.get(*at), "contains", None):
                hidden[at] = inner.encode()
        yield with_agent(env.grid.encode(), env.agent_pos), hidden


def with_agent(grid, place):
    grid = np.array(grid)
    grid[tuple(place)] = AGENT, 0, 0
    return grid


def put(env, grid, place, heading, hidden=None):
    """Makes Farama's `env` start from this layout."""
    env.grid, _ = type(env.grid).decode(np.asarray(grid))
    for at in np.argwhere(hidden[..., 0] > 1) if hidden is not None else ():
        env.grid.get(*at).contains = type(env.grid.get(*at)).decode(*hidden[tuple(at)])
    env.agent_pos, env.agent_dir = tuple(map(int, place)), int(heading)
    env.step_count, env.carrying = 0, None


def is_solvable(grid, hidden=None):
    """Whether the goal can be reached, or with none, all that can be picked up."""
    kind, colour, state = np.moveaxis(grid, -1, 0)
    keys = np.where(kind == KEY, colour, -1)
    if hidden is not None:
        keys = np.where(hidden[..., 0] == KEY, hidden[..., 1], keys)
    reached = kind == AGENT
    while True:
        is_shut = (kind == DOOR) & (state == LOCKED) & ~np.isin(colour, keys[reached])
        regions, _ = ndimage.label(~np.isin(kind, [WALL, LAVA]) & ~is_shut)
        wider = np.isin(regions, regions[reached])
        if (wider == reached).all():
            return reached[kind == GOAL if GOAL in kind else np.isin(kind, [KEY, BALL, BOX])].all()
        reached = wider


def surprise(ours, theirs):
    """The largest z-score, between two samples, of how often a cell or a grid has each object."""

    def features(grids):
        has = np.array(grids)[..., :1] == np.arange(AGENT + 1)
        return np.hstack([has.reshape(len(has), -1), has.sum(axis=(1, 2))])

    first, second = features(ours), features(theirs)
    spread = np.vstack([first, second]).var(axis=0) * (1 / len(first) + 1 / len(second))
    return (abs(first.mean(axis=0) - second.mean(axis=0)) / np.sqrt(spread + 1e-12)).max()
