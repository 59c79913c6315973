"""Vectorised environments behind one interface."""

from pseudocount_jax.envs._atari import AtariConfig, atari
from pseudocount_jax.envs._from_functions import from_functions
from pseudocount_jax.envs._gymnax import GymnaxConfig, gymnax
from pseudocount_jax.envs._maze import MazeConfig, MazeState, maze
from pseudocount_jax.envs._packages import craftax, navix, xminigrid
from pseudocount_jax.envs._pooled import dm_control, minigrid
from pseudocount_jax.envs.base import Environment, TaskConfig, TimeStep

__all__ = [
    "AtariConfig",
    "Environment",
    "GymnaxConfig",
    "MazeConfig",
    "MazeState",
    "TaskConfig",
    "TimeStep",
    "atari",
    "craftax",
    "dm_control",
    "from_functions",
    "gymnax",
    "maze",
    "minigrid",
    "navix",
    "xminigrid",
]
