"""Vectorised environments behind one interface."""

from pseudocount_jax.envs.atari import AtariConfig, atari
from pseudocount_jax.envs.base import Environment, TaskConfig, TimeStep
from pseudocount_jax.envs.from_functions import from_functions
from pseudocount_jax.envs.gymnax import GymnaxConfig, gymnax
from pseudocount_jax.envs.maze import MazeConfig, MazeState, maze
from pseudocount_jax.envs.packages import craftax, navix, xminigrid
from pseudocount_jax.envs.pooled import dm_control, minigrid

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
