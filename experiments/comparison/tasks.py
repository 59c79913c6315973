"""The comparison's tasks. Each tests one thing, and is named for it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import pseudocount_jax as pc
from experiments.tasks.distractions import labyrinth_with_static, labyrinth_with_tv
from experiments.tasks.fixed_labyrinths import (
    continuous_labyrinth,
    distances_from_start,
    labyrinth,
)
from experiments.tasks.wrapping import repaid
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.multiroom import OPEN_DOOR

# Rewards are so many times larger for the agent. With less, few βs both drive a young policy and
# let it settle for the goal, and the comparison would be of how well each β was guessed.
REWARD_SCALE = 10
_ROOMS = 6


class Task(NamedTuple):
    make: Callable[[int], Environment]
    frames: int
    cells: int  # that coverage is a share of
    has_reward: bool = True
    tuning_seeds: int = 2


def _in_labyrinth(make: Callable[..., Environment], side: int, frames: int, **more: Any) -> Task:
    cells = int((distances_from_start(side) >= 0).sum())
    return Task(functools.partial(make, side=side), frames, cells, **more)


def _multiroom(num_envs: int) -> Environment:
    """A square means nothing from one layout to the next, so a cell is a number of open doors."""

    def open_doors(state: Any) -> jax.Array:
        count = (state.inner.grid >= OPEN_DOOR).sum(axis=(1, 2), dtype=jnp.int32)
        return jnp.stack([count, jnp.zeros_like(count)], axis=1)

    env = pc.envs.minigrid(f"MiniGrid-MultiRoom-N{_ROOMS}-S6-v0", num_envs)
    return dataclasses.replace(env, positions=open_doors)


_without_goal = functools.partial(labyrinth, has_goal=False)
TASKS = {
    "fixed-world": _in_labyrinth(labyrinth, 13, 60_000),
    "new-layouts": Task(_multiroom, 100_000, _ROOMS),
    "noise-to-watch": _in_labyrinth(labyrinth_with_tv, 13, 120_000),
    "never-repeats": _in_labyrinth(labyrinth_with_static, 13, 120_000),
    # Here the seeds differ more than the βs do.
    "continuous-states": _in_labyrinth(continuous_labyrinth, 9, 120_000, tuning_seeds=6),
    "no-reward": _in_labyrinth(_without_goal, 21, 100_000, has_reward=False),
}


def environment(num_envs: int, *, task: str = "fixed-world") -> Environment:
    """As an environment of one's own, it gets none of the presets of the maze or of MiniGrid."""
    return repaid(TASKS[task].make(num_envs), lambda timestep: REWARD_SCALE * timestep.reward)
