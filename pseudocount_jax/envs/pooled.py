"""MiniGrid and DeepMind Control, through EnvPool."""

import dataclasses
import functools
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import check_size
from pseudocount_jax._common.legacy import is_legacy
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.envs.base import Environment, TaskConfig, TimeStep, checked_actions
from pseudocount_jax.envs.cells import MINIGRID_CELLS
from pseudocount_jax.envs.emulator import Emulator, check_distinct, pool_maker
from pseudocount_jax.envs.multiroom import multiroom
from pseudocount_jax.envs.names import suite_of
from pseudocount_jax.envs.package_names import (
    FULL_OBSTRUCTED_MAZE,
    MULTIROOM,
    find_control,
    find_minigrid,
    find_multiroom,
    import_package,
    multirooms,
)
from pseudocount_jax.envs.pictures import with_picture

_MINIGRID_BYTES, _CONTROL_BYTES = 100_000, 5_000_000  # of one environment, rounded up
_WIDEST_ACTION = 1e6


@pytree_dataclass
class PoolState:
    """The pool holds the real state, so each of these can be stepped only once."""

    handle: jax.Array
    next_episode_steps: jax.Array  # [N] int32, what the pool must report next
    position: jax.Array  # [N, 2] int32, row and column in a grid


class PoolOutput(NamedTuple):
    observation: Any
    reward: Any
    terminated: Any
    truncated: Any
    episode_steps: Any  # 0 on a reset
    position: Any


def minigrid(
    name: str,
    num_envs: int,
    config: TaskConfig | None = None,
    *,
    seeds: Sequence[int] = (0,),
    streams: Sequence[int] | None = None,
) -> Environment:
    """A MiniGrid task. An observation is the agent's own 7×7 view, one-hot, without the mission.

    Like `atari`, it is not pure, and takes the same `seeds` and `streams`. MultiRoom is written in
    JAX, and ignores them.

    Args:
        name: such as "MiniGrid-DoorKey-8x8-v0". "MiniGrid-MultiRoom-N7-S4-v0" has 7 rooms of
            side 4 or less.
        num_envs: the environments of each seed.
        config: the episode limit, on which the reward depends too.
    """
    return minigrid_pool(name, num_envs, config or TaskConfig(), check_distinct(seeds), streams)


def dm_control(
    name: str,
    num_envs: int,
    config: TaskConfig | None = None,
    *,
    seeds: Sequence[int] = (0,),
    streams: Sequence[int] | None = None,
) -> Environment:
    """A DeepMind Control task. An observation joins the task's parts in the order of their names.

    Like `atari`, it is not pure, and takes the same `seeds` and `streams`.

    Args:
        name: such as "CartpoleSwingupSparse-v1" or "cartpole-swingup_sparse".
        num_envs: the environments of each seed.
        config: the episode limit.
    """
    return control_pool(name, num_envs, config or TaskConfig(), check_distinct(seeds), streams)


def minigrid_pool(
    name: str, num_envs: int, config: TaskConfig, seeds: Sequence[int], streams: Any
) -> Environment:
    if suite_of(name) == MULTIROOM and not is_legacy():
        return multiroom(*multirooms()[find_multiroom(name)], num_envs, config.max_episode_steps)
    name = find_minigrid(name)
    spec = _spec(name, config)
    view = spec.observation_space["image"].shape
    env = _pooled(
        name,
        spec,
        num_envs,
        seeds,
        streams,
        read=lambda seen, info: (seen["image"], info["agent_pos"][:, ::-1]),
        raw=jax.ShapeDtypeStruct(view, np.uint8),
        show=MINIGRID_CELLS.one_hot,
        num_actions=int(spec.action_space.n),
    )
    return dataclasses.replace(
        env,
        positions=lambda state: state.position,
        picture=MINIGRID_CELLS.picture,
        picture_levels=MINIGRID_CELLS.levels,
        host_bytes=num_envs * _MINIGRID_BYTES,
    )


def control_pool(
    name: str, num_envs: int, config: TaskConfig, seeds: Sequence[int], streams: Any
) -> Environment:
    name = find_control(name)
    spec = _spec(name, config)
    parts, box = sorted(spec.observation_space), spec.action_space
    # LQR's actions have no bounds, which EnvPool gives as ±10¹⁰.
    is_unbounded = (box.high - box.low > _WIDEST_ACTION) & (not is_legacy())
    low, high = np.where(is_unbounded, -1, box.low), np.where(is_unbounded, 1, box.high)

    def read(seen: dict[str, np.ndarray], info: Any) -> tuple[np.ndarray, np.ndarray]:
        rows = [seen[part].reshape(len(seen[part]), -1) for part in parts]
        return np.hstack(rows).astype(np.float32), np.zeros((len(rows[0]), 2), np.int32)

    size = sum(int(np.prod(spec.observation_space[part].shape)) for part in parts)
    env = _pooled(
        name,
        spec,
        num_envs,
        seeds,
        streams,
        read=read,
        raw=jax.ShapeDtypeStruct((size,), np.float32),
        show=lambda observation: observation,
        action_size=box.shape[0],
        # Its XLA calls need float64, and crash on anything else.
        on_host=lambda actions: (high + low + actions * (high - low)) / 2,
    )
    screen = env.render
    return dataclasses.replace(
        with_picture(env),
        render=None,
        draw=lambda state: screen() if screen and _can_render(name) else None,
        host_bytes=num_envs * _CONTROL_BYTES,
    )


def mended_options(name: str) -> dict[str, Any]:
    """Farama's agent starts in the middle room of the full maze, and EnvPool's in the next."""
    return {"agent_room": (1, 1)} if FULL_OBSTRUCTED_MAZE in name and not is_legacy() else {}


def _spec(name: str, config: TaskConfig) -> Any:
    limit = {"max_episode_steps": config.max_episode_steps} if config.max_episode_steps else {}
    return import_package("envpool").make_spec(name, **limit)


def _pooled(
    name: str,
    spec: Any,
    num_envs: int,
    seeds: Sequence[int],
    streams: Any,
    *,
    read: Callable[[Any, Any], tuple[Any, Any]],
    raw: jax.ShapeDtypeStruct,
    show: Callable[[jax.Array], jax.Array],
    on_host: Callable[[np.ndarray], np.ndarray] | None = None,
    **actions: int,
) -> Environment:
    """`read` takes the `raw` observation and the position from EnvPool's observation and info."""
    num_envs, limit = check_size("num_envs", num_envs), spec.config.max_episode_steps

    def output_of(seen: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> PoolOutput:
        observation, position = read(seen, info)
        return PoolOutput(
            observation, reward, terminated, truncated, info["elapsed_step"], position
        )

    kinds = ((), np.float32), ((), bool), ((), bool), ((), np.int32), ((2,), np.int32)
    emulator = Emulator(
        pool_maker(name, num_envs, seeds, streams, max_episode_steps=limit, **mended_options(name)),
        num_seeds=len(seeds),
        num_envs=num_envs,
        read=output_of,
        like=PoolOutput(raw, *(jax.ShapeDtypeStruct(*kind) for kind in kinds)),
        use_callback=on_host is not None,
        prepare=on_host or np.asarray,
    )

    def shown(
        handle: jax.Array, output: PoolOutput, valid: ArrayLike
    ) -> tuple[PoolState, TimeStep]:
        timestep = TimeStep(
            observation=show(output.observation),
            reward=jnp.where(valid, output.reward, jnp.nan),
            terminated=output.terminated,
            truncated=output.truncated & ~output.terminated,
            first=output.episode_steps == 0,
            room=jnp.zeros(num_envs, jnp.int32),
        )
        next_steps = jnp.where(timestep.last, 0, output.episode_steps + 1)
        return PoolState(
            handle=handle, next_episode_steps=next_steps, position=output.position
        ), timestep

    @jax.jit
    def play(state: PoolState, actions: jax.Array, valid: jax.Array) -> tuple[PoolState, TimeStep]:
        handle, output = emulator.step(state.handle, actions)
        return shown(handle, output, valid & (output.episode_steps == state.next_episode_steps))

    env: Environment = Environment(
        reset=jax.jit(lambda key: shown(*emulator.reset(key), True)),
        step=lambda state, actions: play(state, *checked_actions(env, actions)),
        # A pool that has never been reset takes its first step as a reset step.
        resume=lambda state: jax.tree.map(jnp.zeros_like, state),
        render=emulator.render,
        has_frames=False,
        num_envs=num_envs,
        num_actions=actions.get("num_actions", 0),
        action_size=actions.get("action_size", 0),
        observation_shape=jax.eval_shape(show, raw).shape,
        max_episode_steps=limit,
    )
    return env


@functools.cache
def _can_render(name: str) -> bool:
    """Asked of another process, as MuJoCo ends one that has no OpenGL."""
    program = (
        "import envpool, sys;"
        " pool = envpool.make(sys.argv[1], 'gymnasium', render_mode='rgb_array');"
        " pool.reset(); pool.render(env_ids=[0])"
    )
    command = [sys.executable, "-P", "-c", program, name]
    return not subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).returncode
