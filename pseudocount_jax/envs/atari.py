"""Atari games, with the settings of Bellemare et al. 2016."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import check_size
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._common.readers import (
    Count,
    count,
    number,
)
from pseudocount_jax._common.settings import COMPILED_IN, Settings
from pseudocount_jax.envs.base import Environment, TimeStep, safe_actions
from pseudocount_jax.envs.emulator import Emulator, check_distinct, pool_maker
from pseudocount_jax.envs.games import ROOM_BYTE, find_game, import_envpool
from pseudocount_jax.errors import InputError

_FRAME_SKIP = 4
STACK = 4
_RAM_BYTES = 128
EMULATOR_BYTES = 1_500_000
_POOL_BUFFERS = 4  # copies of an observation that EnvPool holds, rounded up


@dataclasses.dataclass(frozen=True, kw_only=True)
class AtariConfig(Settings):
    """The settings of `atari`.

    Attributes:
        frame_size: height and width of an observation.
        sticky_actions: chance that a frame repeats the action.
        noop_max: an episode starts with 1 to this many idle frames.
        max_episode_steps: steps after which an episode is cut short.
        mode: the game's variation, as ALE numbers them (the game's first).
        difficulty: the setting of its difficulty switches, likewise.
        full_action_space: all 18 actions, and not only those that the game uses.
    """

    frame_size: Annotated[int, count(maximum=160)] = 84
    sticky_actions: Annotated[float, number(0, 1), COMPILED_IN] = 0.25
    noop_max: Count = 30
    max_episode_steps: Count = 27_000
    mode: Annotated[int, count(0, 255)] | None = None
    difficulty: Annotated[int, count(0, 3)] | None = None
    full_action_space: bool = False

    @property
    def variation(self) -> dict[str, int]:
        """How the game departs from its usual form, in EnvPool's words."""
        given = {"mode": self.mode, "difficulty": self.difficulty}
        given |= {"full_action_space": self.full_action_space or None}
        return {name: value for name, value in given.items() if value is not None}


@pytree_dataclass
class AtariState:
    """The emulators hold the real state, so each of these can be stepped only once."""

    handle: jax.Array
    next_episode_steps: jax.Array  # [N] int32, what the emulators must report next
    ram: jax.Array  # [N, 128] uint8, for analysis only


class AtariOutput(NamedTuple):
    """The answer of one seed's emulators."""

    frames: Any  # [N, stack, H, W] uint8
    reward: Any  # [N] float32
    done: Any  # [N] bool
    game_over: Any  # [N] bool
    episode_steps: Any  # [N] int32, 0 on a reset
    ram: Any  # [N, 128] uint8


def atari(
    game: str,
    num_envs: int,
    config: AtariConfig | None = None,
    *,
    seeds: Sequence[int] = (0,),
    streams: Sequence[int] | None = None,
    use_callback: bool = False,
) -> Environment:
    """An Atari game through EnvPool: frame skip 4, four stacked grey frames, and the raw score.

    A lost life does not end the episode. Unlike everything else here, the emulators are not pure:
    `seeds`, not the key, fixes their randomness, and a second `reset` continues those streams.
    Stepping from a state that was already stepped gives NaN rewards.

    Args:
        game: for example "MontezumaRevenge", "montezuma_revenge" or "ALE/MontezumaRevenge-v5".
        num_envs: the environments of each seed.
        config: the frame size, stickiness and episode limit.
        seeds: with more than one, call `reset` and `step` under a `jax.vmap` of that size.
        streams: for each seed, which of its independent random streams to play; 0 by default.
        use_callback: step through an ordered host callback, even where EnvPool's XLA calls work.
            They do not on macOS, Windows, ROCm or a TPU.
    """
    return atari_pool(
        game, num_envs, config or AtariConfig(), check_distinct(seeds), streams, use_callback
    )


def atari_pool(
    game: str,
    num_envs: int,
    config: AtariConfig,
    seeds: Sequence[int],
    streams: Sequence[int] | None,
    use_callback: bool = False,
) -> Environment:
    """`atari`, where a seed may come once for each setting of a grid."""
    game = find_game(game)
    num_envs = check_size("num_envs", num_envs)
    num_actions = _num_actions(game, config.variation)
    frames_shape = (STACK, config.frame_size, config.frame_size)

    make_pool = pool_maker(
        f"{game}-v5",
        num_envs,
        seeds,
        streams,
        img_height=config.frame_size,
        img_width=config.frame_size,
        stack_num=STACK,
        frame_skip=_FRAME_SKIP,
        noop_max=config.noop_max,
        repeat_action_probability=config.sticky_actions,
        max_episode_steps=config.max_episode_steps,
        use_fire_reset=False,
        episodic_life=False,
        reward_clip=False,
        **config.variation,
    )
    kinds = (
        (frames_shape, np.uint8),
        ((), np.float32),
        ((), bool),
        ((), bool),
        ((), np.int32),
        ((_RAM_BYTES,), np.uint8),
    )
    emulator = Emulator(
        make_pool,
        num_seeds=len(seeds),
        num_envs=num_envs,
        read=_output,
        like=AtariOutput(*(jax.ShapeDtypeStruct(*kind) for kind in kinds)),
        use_callback=use_callback,
    )

    def show(
        handle: jax.Array, output: AtariOutput, valid: ArrayLike
    ) -> tuple[AtariState, TimeStep]:
        room = output.ram[:, ROOM_BYTE[game]] if game in ROOM_BYTE else jnp.zeros(num_envs)
        timestep = TimeStep(
            observation=jnp.moveaxis(output.frames, 1, -1),
            reward=jnp.where(valid, output.reward, jnp.nan),
            terminated=output.done & output.game_over,
            truncated=output.done & ~output.game_over,
            first=output.episode_steps == 0,
            room=room.astype(jnp.int32),
        )
        next_steps = jnp.where(output.done, 0, output.episode_steps + 1)
        return AtariState(handle=handle, next_episode_steps=next_steps, ram=output.ram), timestep

    @jax.jit
    def reset(key: jax.Array) -> tuple[AtariState, TimeStep]:
        return show(*emulator.reset(key), True)

    @jax.jit
    def play(
        state: AtariState, actions: jax.Array, valid: jax.Array
    ) -> tuple[AtariState, TimeStep]:
        handle, output = emulator.step(state.handle, actions)
        return show(handle, output, valid & (output.episode_steps == state.next_episode_steps))

    def step(state: AtariState, actions: ArrayLike) -> tuple[AtariState, TimeStep]:
        return play(state, *safe_actions(actions, num_envs, num_actions))

    def resume(state: AtariState) -> AtariState:
        # Emulators that have never been reset take their first step as a reset step.
        return jax.tree.map(jnp.zeros_like, state)

    return Environment(
        reset=reset,
        step=step,
        resume=resume,
        render=emulator.render,
        num_envs=num_envs,
        num_actions=num_actions,
        observation_shape=(config.frame_size, config.frame_size, STACK),
        max_episode_steps=config.max_episode_steps,
        frames_per_step=_FRAME_SKIP,
        num_rooms=256 if game in ROOM_BYTE else 0,
        host_bytes=num_envs * (EMULATOR_BYTES + _POOL_BUFFERS * math.prod(frames_shape)),
    )


def _num_actions(game: str, variation: dict[str, int]) -> int:
    try:
        return int(import_envpool(game).make_spec(f"{game}-v5", **variation).action_space.n)
    except RuntimeError as error:
        given = " and ".join(f"`{name}={value}`" for name, value in variation.items())
        raise InputError(
            f"{game} cannot be played with {given} ({error}). ALE's manual lists each game's modes"
            " and difficulties."
        ) from None


def _output(frames: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> AtariOutput:
    return AtariOutput(
        frames=frames,
        reward=info["reward"],
        done=terminated | truncated,
        game_over=info["terminated"] != 0,
        episode_steps=info["elapsed_step"],
        ram=info["ram"],
    )
