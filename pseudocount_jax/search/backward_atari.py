"""Atari games that can start anywhere on a route, and that look as EnvPool's do."""

import dataclasses
import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax.envs import AtariConfig, Environment, TimeStep
from pseudocount_jax.envs.atari import EMULATOR_BYTES, STACK
from pseudocount_jax.envs.base import Demonstration, safe_actions
from pseudocount_jax.envs.emulator import Emulator, emulator_seeds
from pseudocount_jax.envs.games import ROOM_BYTE, needs_reset, rom_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.search.backward import NEXT_LIFE, NO_START, OnRoute, ends_early
from pseudocount_jax.search.console import FRAME_SKIP, NUM_ACTIONS, Console


class Place(NamedTuple):
    state: np.ndarray
    frame: np.ndarray
    score: int
    spare_lives: int  # that the route loses between here and its next reward


def area_weights(length: int, size: int) -> np.ndarray:
    """[size, length], how much of each new pixel an old one covers."""
    old, new = np.arange(length + 1) / length, np.arange(size + 1)[:, None] / size
    overlap = np.minimum(old[1:], new[1:]) - np.maximum(old[:-1], new[:-1])
    return (overlap.clip(0) * size).astype(np.float32)


def lives_to_lose(lives: Sequence[int], rewards: Sequence[int]) -> list[int]:
    """From each place of a route up to its next reward. `lives` has one more than `rewards`."""
    spare = [0] * len(lives)
    last_reward = max((at for at, reward in enumerate(rewards) if reward > 0), default=-1)
    for at in range(last_reward, -1, -1):
        spare[at] = (lives[at + 1] < lives[at]) + (0 if rewards[at] > 0 else spare[at + 1])
    return spare


class Screen:
    def __init__(self, console: Console, size: int) -> None:
        height, width = console.screen().shape
        self._down, self._across = area_weights(height, size), area_weights(width, size).T

    def __call__(self, console: Console) -> np.ndarray:
        return np.rint(self._down @ console.screen() @ self._across).astype(np.uint8)


class Player:
    """One emulator. On the route, its episode ends if it loses a life that the route kept."""

    _stack: np.ndarray
    _score: int
    _spare_lives: int

    def __init__(
        self, game: str, resets: bool, config: AtariConfig, places: Sequence[Place], seed: int
    ) -> None:
        self._console, self._config, self._places = Console(rom_of(game), resets), config, places
        self._screen = Screen(self._console, config.frame_size)
        self._room_byte, self._random = ROOM_BYTE.get(game), np.random.default_rng(seed)
        self._spare_at_score = {place.score: place.spare_lives for place in reversed(places)}
        self.ended = True

    def step(self, action: int, start: int) -> TimeStep:
        console, first = self._console, self.ended or start != NO_START
        reward, terminated = 0, False
        if first:
            self._restart(start)
        else:
            sticks = self._random.random(FRAME_SKIP) < self._config.sticky_actions
            lives, stuck = console.ale.lives(), int(sticks.cumprod().sum())
            reward = console.step(console.actions[action] + NUM_ACTIONS * stuck)
            self._stack = np.dstack([self._stack[..., 1:], self._screen(console)])
            self._steps += 1
            falls_behind = self._falls_behind(reward, has_died=console.ale.lives() < lives)
            terminated = console.ale.game_over() or (self._is_on_route and falls_behind)
        self.ended = terminated or self._game_has_ended()
        room = 0 if self._room_byte is None else console.ale.getRAM()[self._room_byte]
        values: dict[str, Any] = {
            "observation": self._stack,
            "reward": np.float32(reward),
            "terminated": np.bool_(terminated),
            "truncated": np.bool_(self.ended and not terminated),
            "first": np.bool_(first),
            "room": np.int32(room),
        }
        return TimeStep(**values)

    def _falls_behind(self, reward: int, *, has_died: bool) -> bool:
        is_one_too_many = has_died and not self._spare_lives
        self._score += reward
        self._spare_lives = max(self._spare_lives - has_died, 0)
        if reward > 0:
            self._spare_lives = self._spare_at_score.get(self._score, 0)
        return is_one_too_many

    def _game_has_ended(self) -> bool:
        return self._console.ale.game_over() or self._steps >= self._config.max_episode_steps

    def _restart(self, start: int) -> None:
        if start == NEXT_LIFE and not self._game_has_ended():
            return
        self._is_on_route, self._steps = start != NO_START, max(start, 0)
        state, frame, self._score, self._spare_lives = self._places[self._steps]
        self._console.restore(state)
        if not self._steps:
            self._console.play([0] * (1 + self._random.integers(1, self._config.noop_max + 1)))
            frame = self._screen(self._console)
        self._stack = np.dstack([frame] * STACK)


class Players:
    """As much of an EnvPool pool as `Emulator` uses. Its timesteps travel as `info`."""

    def __init__(self, players: list[Player]) -> None:
        self._players = players

    def reset(self) -> tuple[None, TimeStep]:
        for player in self._players:
            player.ended = True
        return None, self.step(np.tile([0, NO_START], (len(self._players), 1)))[-1]

    def step(self, orders: np.ndarray) -> tuple[TimeStep]:
        each = [one.step(*order) for one, order in zip(self._players, orders.tolist(), strict=True)]
        return (jax.tree.map(lambda *leaves: np.stack(leaves), *each),)


def atari_on_route(
    game: str,
    num_envs: int,
    config: AtariConfig,
    frames: np.ndarray,
    seeds: Sequence[int],
    streams: Sequence[int] | None,
) -> OnRoute:
    """`frames` has the action that each frame of the route executed."""
    for name in config.variation:
        raise InputError(f"A route is of the game's usual form. Leave out `{name}`.")
    console = Console(rom_of(game), resets := needs_reset(game))
    screen, steps = Screen(console, config.frame_size), math.ceil(len(frames) / FRAME_SKIP)
    seen, lives, rewards = [(console.start, screen(console))], [console.ale.lives()], []
    by_step = np.pad(frames, (0, -len(frames) % FRAME_SKIP)).reshape(steps, FRAME_SKIP)
    for index, actions in enumerate(by_step):
        if console.ale.game_over() or index >= config.max_episode_steps:
            raise ends_early(index, steps)
        rewards.append(console.play(actions.tolist()))
        seen.append((console.save(), screen(console)))
        lives.append(console.ale.lives())
    each = zip(seen, accumulate(rewards, initial=0), lives_to_lose(lives, rewards), strict=True)
    places = [Place(*look, score, spare) for look, score, spare in each]

    def make_pool() -> Players:
        own = emulator_seeds(num_envs, seeds, streams)
        return Players([Player(game, resets, config, places, seed) for seed in own])

    example = Player(game, resets, config, places, 0).step(0, NO_START)
    emulator = Emulator(
        make_pool,
        num_seeds=len(seeds),
        num_envs=num_envs,
        read=lambda *answer: answer[-1],
        like=jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), example),
        use_callback=True,
    )

    def step(
        handle: jax.Array, actions: jax.Array, starts: jax.Array
    ) -> tuple[jax.Array, TimeStep]:
        actions, valid = safe_actions(actions, num_envs, len(console.actions))
        handle, shown = emulator.step(handle, jnp.stack([actions, starts], axis=1))
        return handle, dataclasses.replace(shown, reward=jnp.where(valid, shown.reward, jnp.nan))

    env = Environment(
        reset=emulator.reset,
        step=lambda handle, actions: step(
            handle, jnp.asarray(actions), jnp.full(num_envs, NO_START)
        ),
        num_envs=num_envs,
        num_actions=len(console.actions),
        observation_shape=example.observation.shape,
        max_episode_steps=config.max_episode_steps,
        frames_per_step=FRAME_SKIP,
        num_rooms=256 if game in ROOM_BYTE else 0,
        host_bytes=num_envs * EMULATOR_BYTES,
    )
    pictures = np.stack([place.frame for place in places])

    def observe(at: jax.Array) -> jax.Array:
        stacked = jnp.stack([jnp.maximum(at - back, 0) for back in reversed(range(STACK))], -1)
        return jnp.moveaxis(jnp.asarray(pictures)[stacked], -3, -1)

    # A step's last frame has its own action, unless the whole step stuck.
    chosen = (by_step[:, -1:] == np.array(console.actions)[None]).argmax(axis=1)
    still = (pictures == pictures[0]).all(axis=0)[..., None]
    is_whole = console.ale.game_over() or steps == config.max_episode_steps
    shown = Demonstration(
        observe, chosen, np.array(rewards, np.float32), still=still, ends_episode=is_whole
    )
    # A game that is over is no goal, though it is a terminal state.
    return OnRoute(env, step, shown, terminates=False, has_lives=True)
