"""Craftax, navix and xminigrid, each through `from_functions`."""

import dataclasses
import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.legacy import is_legacy
from pseudocount_jax.envs.base import Environment, TaskConfig
from pseudocount_jax.envs.cells import MINIGRID_CELLS, CellCode
from pseudocount_jax.envs.from_functions import from_functions
from pseudocount_jax.envs.package_names import (
    ACHIEVEMENT,
    XMINIGRID_PREFIX,
    find_craftax,
    find_navix,
    find_xminigrid,
    import_package,
)
from pseudocount_jax.envs.pictures import planes_picture
from pseudocount_jax.errors import InputError

_NEVER = 2**31 - 1
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def craftax(name: str, num_envs: int, config: TaskConfig | None = None) -> Environment:
    """Craftax or Craftax-Classic, with the package's own observations.

    Args:
        name: "Craftax-Symbolic-v1" or "Craftax-Classic-Symbolic-v1", or either with "Pixels".
        num_envs: the environments of each seed.
        config: the episode limit.
    """
    name = find_craftax(name)
    make = importlib.import_module("craftax.craftax_env").make_craftax_env_from_name
    env = make(name, auto_reset=False)
    # Its `done` would not tell the time limit from a death.
    params = env.default_params.replace(max_timesteps=_NEVER)
    game = "craftax.craftax_classic" if "Classic" in name else "craftax.craftax"

    def step(key: jax.Array, state: Any, action: jax.Array) -> tuple:
        observation, after, reward, done, _ = env.step(key, state, action, params)
        return after, observation, reward, done

    @functools.cache
    def renderer() -> Callable[[Any], jax.Array]:
        side = importlib.import_module(f"{game}.constants").BLOCK_PIXEL_SIZE_IMG
        return jax.jit(
            importlib.import_module(f"{game}.renderer").make_craftax_pixel_renderer(side)
        )

    def achievements(state: Any) -> dict[str, jax.Array]:
        kinds = importlib.import_module(f"{game}.constants").Achievement
        return {ACHIEVEMENT + kind.name.lower(): state.achievements[kind.value] for kind in kinds}

    return from_functions(
        lambda key: env.reset(key, params)[::-1],
        step,
        num_envs,
        num_actions=env.num_actions,
        max_episode_steps=_limit(config, env.default_params.max_timesteps),
        draw=lambda state: np.asarray(renderer()(state)).clip(0, 255).astype(np.uint8),
        position=lambda state: state.player_position,
        measures=achievements,
        **(_map_picture(game) if "Symbolic" in name else {"picture": _grey}),
    )


def _map_picture(game: str) -> dict[str, Any]:
    """A symbolic observation starts with the visible map. The full game's last plane is light."""
    shape = importlib.import_module(f"{game}.envs.craftax_symbolic_env").get_map_obs_shape()
    planes = shape[2] - ("classic" not in game)

    def picture(observation: jax.Array) -> jax.Array:
        return planes_picture(observation[: math.prod(shape)].reshape(shape)[..., :planes])

    return {"picture": picture, "picture_levels": planes + 1}


def _grey(observation: jax.Array) -> jax.Array:
    return jnp.clip(jnp.matmul(255 * observation, _LUMA, precision="highest"), 0, 255).astype(
        jnp.uint8
    )


def navix(name: str, num_envs: int, config: TaskConfig | None = None) -> Environment:
    """One of navix's grid worlds. An observation is the agent's own 7×7 view, one-hot.

    Args:
        name: such as "Navix-DoorKey-8x8-v0".
        num_envs: the environments of each seed.
        config: the episode limit. By default it is that of MiniGrid's task of the same name.
    """
    name, package = find_navix(name), import_package("navix")
    env = package.make(name, observation_fn=package.observations.symbolic_first_person)
    env = env if is_legacy() else _with_minigrids_ends(name, env, package)
    env = env.replace(max_steps=_limit(config, env.max_steps))

    def reset(key: jax.Array) -> tuple:
        timestep = env.reset(key)
        return timestep, MINIGRID_CELLS.one_hot(timestep.observation)

    def step(key: jax.Array, timestep: Any, action: jax.Array) -> tuple:
        # Its public `step` would also work out a reset, in every step of a vmap.
        timestep = env._step(timestep, action)
        seen = MINIGRID_CELLS.one_hot(timestep.observation)
        return timestep, seen, timestep.reward, timestep.is_termination(), timestep.is_truncation()

    screen = jax.jit(package.observations.rgb)
    return from_functions(
        reset,
        step,
        num_envs,
        num_actions=int(env.action_space.n),
        max_episode_steps=env.max_steps,
        draw=lambda timestep: np.asarray(screen(timestep.state)),
        position=lambda timestep: timestep.state.get_player().position,
        picture=MINIGRID_CELLS.picture,
        picture_levels=MINIGRID_CELLS.levels,
    )


def _with_minigrids_ends(name: str, env: Any, package: Any) -> Any:
    """navix cuts every task at 100 steps, and lets the agent walk through DistShift's lava."""
    if "KeyCorridor" in name:
        raise InputError(
            f"{name} cannot be solved, as navix pays for a goal that it does not place. Use"
            f" {name.replace('Navix', 'MiniGrid')}."
        )
    if "DistShift" in name:
        ends = package.terminations
        env = env.replace(termination_fn=ends.compose(ends.on_goal_reached, ends.on_lava_fall))
    steps_a_cell = 10 if "DoorKey" in name else 4
    return env.replace(
        max_steps=100 if "FourRooms" in name else steps_a_cell * env.height * env.width
    )


def xminigrid(name: str, num_envs: int, config: TaskConfig | None = None) -> Environment:
    """One of xminigrid's ports of MiniGrid. An observation is the agent's own 7×7 view, one-hot.

    Args:
        name: such as "xminigrid/MiniGrid-DoorKey-8x8".
        num_envs: the environments of each seed.
        config: the episode limit, on which the reward depends too.
    """
    name = find_xminigrid(name).removeprefix(XMINIGRID_PREFIX)
    env, params = import_package("xminigrid").make(name)
    params = dataclasses.replace(params, max_steps=_limit(config, params.max_steps))
    constants = importlib.import_module("xminigrid.core.constants")
    cells = CellCode((constants.NUM_TILES, constants.NUM_COLORS))

    def reset(key: jax.Array) -> tuple:
        timestep = env.reset(params, key)
        return timestep, cells.one_hot(timestep.observation)

    def step(key: jax.Array, timestep: Any, action: jax.Array) -> tuple:
        timestep = env.step(params, timestep, action)
        seen = cells.one_hot(timestep.observation)
        return timestep, seen, timestep.reward, timestep.discount == 0

    return from_functions(
        reset,
        step,
        num_envs,
        num_actions=env.num_actions(params),
        max_episode_steps=params.max_steps,
        draw=lambda timestep: env.render(params, timestep),
        position=lambda timestep: timestep.state.agent.position,
        picture=cells.picture,
        picture_levels=cells.levels,
    )


def _limit(config: TaskConfig | None, own: int) -> int:
    return (config or TaskConfig()).max_episode_steps or int(own)
