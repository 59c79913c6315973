"""Emulators' states from routes. A folder keeps only the routes, as ale-py trusts any state that
it is given, and a damaged one can crash it."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import jax
import numpy as np

from pseudocount_jax.search.base import Entries
from pseudocount_jax.search.console import FRAME_SKIP, NUM_ACTIONS, Console, frames_of

T = TypeVar("T")


class RouteError(ValueError):
    """What was stored is not what a search left."""


class Arrival(NamedTuple):
    steps: int
    state: np.ndarray
    observation: np.ndarray
    score: float


def executed(moves: np.ndarray) -> np.ndarray:
    """A route as the action of each frame."""
    frames = [0]
    for move in moves.tolist():
        frames += frames_of(move, frames[-1])
    return np.array(frames[1:], np.uint8)


def arrivals(console: Console, routes: Sequence[bytes]) -> Iterator[Arrival]:
    """Where each of the sorted `routes` leads. What they share is played once."""
    shared = list(map(_shared_steps, [b"", *routes], routes))
    forks, trail = set(shared), [Arrival(0, console.start, console.first_observation, 0)]
    for route, common in zip(routes, shared, strict=True):
        while trail[-1].steps > common:
            trail.pop()
        console.restore(trail[-1].state)
        score = trail[-1].score
        for steps, move in enumerate(route[trail[-1].steps :], trail[-1].steps + 1):
            score += console.step(move)
            if steps in forks or steps == len(route):
                trail.append(Arrival(steps, console.save(), console.observe(), score))
        yield trail[-1]


def _shared_steps(first: bytes, second: bytes) -> int:
    size = min(len(first), len(second))
    differs = np.frombuffer(first[:size], np.uint8) != np.frombuffer(second[:size], np.uint8)
    return int(np.append(differs, True).argmax())


def without_emulators(state: T) -> T:
    def stripped(part: object) -> object:
        return dataclasses.replace(part, state=None) if isinstance(part, Entries) else part

    return jax.tree.map(stripped, state, is_leaf=_is_entries)


def with_emulators(console: Console, state: T) -> T:
    """Undoes `without_emulators`.

    Raises:
        RouteError: if a route does not lead to the picture and the score that are stored with it.
    """
    parts, structure = jax.tree.flatten(state, is_leaf=_is_entries)
    states, wanted = {}, []
    for index, part in enumerate(parts):
        if _is_entries(part):
            states[index] = np.tile(console.start, (*part.length.shape, 1))
            wanted += [
                (checked_route(part.route[slot], part.length[slot]).tobytes(), index, slot)
                for slot in map(tuple, np.argwhere(part.length >= 0))
            ]
    wanted.sort()
    routes = [route for route, _, _ in wanted]
    for (_, index, slot), end in zip(wanted, arrivals(console, routes), strict=True):
        part = parts[index]
        if end.score != part.score[slot] or (end.observation != part.observation[slot]).any():
            raise RouteError(f"a route of {end.steps} steps does not lead where it did")
        states[index][slot] = end.state
    for index, own in states.items():
        parts[index] = dataclasses.replace(parts[index], state=own)
    return jax.tree.unflatten(structure, parts)


def checked_route(moves: np.ndarray, length: int) -> np.ndarray:
    if not 0 <= length <= len(moves) or (moves[:length] >= NUM_ACTIONS * (FRAME_SKIP + 1)).any():
        raise RouteError("a route holds something that is no move")
    return moves[:length]


def _is_entries(part: object) -> bool:
    return isinstance(part, Entries)
