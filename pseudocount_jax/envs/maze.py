"""A pixel maze in pure JAX, which undirected exploration does not solve."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import check_size
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._common.readers import Count
from pseudocount_jax._common.settings import Settings
from pseudocount_jax.envs.base import Environment, TimeStep, safe_actions

_MAP = """
#############
#S..#...#...#
#...........#
#...#...#...#
##########.##
#...#...#...#
#...........#
#...#...#...#
##.##########
#...#...#...#
#...........#
#...#...#..G#
#############
"""
_CELLS = np.array([list(row) for row in _MAP.split()])
_WALLS = _CELLS == "#"
_START = np.argwhere(_CELLS == "S").astype(np.int32)
_GOAL = np.argwhere(_CELLS == "G").astype(np.int32)
_MOVES = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]], np.int32)  # up, right, down, left
_ROOMS_ACROSS = 3
_ROOM_PITCH = 4
_WALL_GREY, _AGENT_GREY = 128, 255

MAZE_SHAPE = _CELLS.shape


@dataclasses.dataclass(frozen=True, kw_only=True)
class MazeConfig(Settings):
    """The settings of `maze`.

    Attributes:
        max_episode_steps: steps after which an episode is cut short.
    """

    max_episode_steps: Count = 100


@pytree_dataclass
class MazeState:
    """The true state of N mazes."""

    position: jax.Array  # [N, 2] int32, row and column
    steps: jax.Array  # [N] int32, taken in this episode


def maze(num_envs: int, config: MazeConfig | None = None) -> Environment:
    """Nine rooms joined as a snake. The only reward is 1, at a goal 36 steps from the start.

    The actions are up, right, down and left. An observation is a 13×13×1 picture with black floor,
    grey walls and a white agent; the goal is not drawn.

    >>> env = maze(num_envs=2)
    >>> state, timestep = env.reset(jax.random.key(0))
    >>> state, timestep = env.step(state, jnp.array([0, 1]))
    >>> state.position.tolist()
    [[1, 1], [1, 2]]
    """
    num_envs = check_size("num_envs", num_envs)
    max_steps = (config or MazeConfig()).max_episode_steps

    def endings(state: MazeState) -> tuple[jax.Array, jax.Array]:
        at_goal = (state.position == _GOAL).all(axis=1)
        return at_goal, (state.steps >= max_steps) & ~at_goal

    def show(state: MazeState) -> TimeStep:
        terminated, truncated = endings(state)
        room_row, room_column = ((state.position - 1) // _ROOM_PITCH).T
        return TimeStep(
            observation=jax.vmap(_draw)(state.position),
            reward=terminated.astype(jnp.float32),
            terminated=terminated,
            truncated=truncated,
            first=state.steps == 0,
            room=room_row * _ROOMS_ACROSS + room_column,
        )

    def reset(key: jax.Array) -> tuple[MazeState, TimeStep]:
        state = MazeState(
            position=jnp.tile(_START, (num_envs, 1)), steps=jnp.zeros(num_envs, jnp.int32)
        )
        return state, show(state)

    def step(state: MazeState, actions: ArrayLike) -> tuple[MazeState, TimeStep]:
        actions, valid = safe_actions(actions, num_envs, len(_MOVES))
        target = state.position + jnp.asarray(_MOVES)[actions]
        blocked = jnp.asarray(_WALLS)[target[:, 0], target[:, 1]]
        moved = jnp.where(blocked[:, None], state.position, target)
        ended = jnp.logical_or(*endings(state))
        state = MazeState(
            position=jnp.where(ended[:, None], _START, moved),
            steps=jnp.where(ended, 0, state.steps + 1),
        )
        shown = show(state)
        return state, dataclasses.replace(shown, reward=jnp.where(valid, shown.reward, jnp.nan))

    return Environment(
        reset=reset,
        step=step,
        positions=lambda state: state.position,
        count_keys=lambda state: state.position,
        picture_levels=3,
        num_envs=num_envs,
        num_actions=len(_MOVES),
        observation_shape=(*MAZE_SHAPE, 1),
        max_episode_steps=max_steps,
        num_rooms=_ROOMS_ACROSS**2,
    )


def _draw(position: jax.Array) -> jax.Array:
    rows, columns = np.indices(MAZE_SHAPE)
    here = (rows == position[0]) & (columns == position[1])
    return jnp.where(here, np.uint8(_AGENT_GREY), _WALLS * np.uint8(_WALL_GREY))[..., None]
