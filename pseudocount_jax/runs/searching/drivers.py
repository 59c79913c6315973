"""Who holds a group of seeds' states and moves them on: XLA, or Atari's emulators."""

import contextlib
import functools
import itertools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.cores import compiled_side_by_side, side_by_side, usable_cores
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.envs import Environment
from pseudocount_jax.parts.envs import Wanted
from pseudocount_jax.runs.evaluation.play import screen_of
from pseudocount_jax.runs.machine.hosts import split_evenly
from pseudocount_jax.runs.own_parts import checks
from pseudocount_jax.runs.searching.config import SearchConfig
from pseudocount_jax.runs.states import arrays_of_seed, named_arrays, stack_states, state_from
from pseudocount_jax.search import Route, SearchState, replaying, searcher
from pseudocount_jax.search.atari import AtariSearch, Game, Pipelined
from pseudocount_jax.search.console import Console
from pseudocount_jax.search.novelty import NoveltyState
from pseudocount_jax.search.rounds import Rounds

Arrays = dict[str, np.ndarray]
NEVER = np.iinfo(np.int32).max
# A seed's bonus keeps about this many emulators busy.
_WORKERS_OF_A_SEED = 4


class Found(NamedTuple):
    """What one seed has found so far, on the host."""

    steps: int
    best: Route
    rooms: int
    pictures: Mapping[int, np.ndarray]  # of the rooms that are new since it was last asked
    fullness: np.ndarray  # [2] as `Archive` has it


class Driver(Protocol):
    env: Environment
    shapes: PyTree  # of one seed's state
    saved_shapes: PyTree  # of the part that a checkpoint holds
    most_seeds: int

    def holding(
        self, seeds: Sequence[int], saved: Iterable[Arrays | None]
    ) -> contextlib.AbstractContextManager:
        """Raises RouteError if what was saved cannot be what a search left."""

    def advance(self, until: Sequence[int]) -> None:
        """Until at least one seed has its `until` steps, and none is a round past them."""

    def found(self) -> list[Found]: ...

    def arrays(self, index: int) -> Arrays: ...

    def actions(self, route: Route) -> np.ndarray:
        """As the route's file holds them."""

    def replay(self, seed: int, route: Route) -> Iterator[tuple[float, Callable[[], np.ndarray]]]:
        """At the start and after each step, the score and a way to get the screen."""


def driver_of(config: SearchConfig) -> Driver:
    made = config.parts.env.build(
        Wanted(config.run.env, 1, config.seeds[:1], None), values=config.settings()
    )
    return OnAtari(config, made) if isinstance(made, Game) else InJax(config, made)


def _fullness(state: SearchState) -> np.ndarray:
    has_bonus = isinstance(state.method, NoveltyState)
    return (
        np.array(state.method.archive.fullness) if has_bonus else np.zeros((*state.steps.shape, 2))
    )


class InJax:
    most_seeds = NEVER

    def __init__(self, config: SearchConfig, env: Environment) -> None:
        if config.parts.env.factories:
            jax.eval_shape(lambda: checks.check_env(config.parts.env, env, 1, jax.random.key(0)))
        search = searcher(env, config.method(env), whole_episodes=config.run.whole_episodes)

        def advance(states: SearchState, until: jax.Array) -> SearchState:
            return jax.lax.while_loop(
                lambda states: (states.steps < until).all(), jax.vmap(search.step), states
            )

        self.env, self._advance = env, jax.jit(advance, donate_argnums=0)
        self._device = jax.local_devices()[0]
        self._init = jax.jit(lambda key: named_arrays(search.init(key)))
        self._step = jax.jit(env.step)
        self.shapes = self.saved_shapes = jax.eval_shape(search.init, jax.random.key(0))

    @contextlib.contextmanager
    def holding(self, seeds: Sequence[int], saved: Iterable[Arrays | None]) -> Iterator[None]:
        arrays = (
            own or self._init(jax.random.key(seed)) for seed, own in zip(seeds, saved, strict=True)
        )
        cores = usable_cores() if self._device.platform == "cpu" else 1
        self._shares = split_evenly(range(len(seeds)), min(cores, len(seeds)))
        self._states = [
            stack_states(
                self.shapes, itertools.islice(arrays, len(share)), len(share), self._device
            )
            for share in self._shares
        ]
        by_size = dict(zip(map(len, self._shares), self._states, strict=True))
        lowered = {n: self._advance.lower(own, np.zeros(n, np.int32)) for n, own in by_size.items()}
        compiled = compiled_side_by_side(lowered.values(), len(self._shares))
        self._programs = dict(zip(lowered, compiled, strict=True))
        yield
        del self._states

    def advance(self, until: Sequence[int]) -> None:
        def advance(share: range, states: SearchState) -> SearchState:
            if ((own := np.array(until, np.int32)[share]) == NEVER).all():
                return states
            return jax.block_until_ready(self._programs[len(share)](states, own))

        shares = zip(self._shares, self._states, strict=True)
        self._states = side_by_side([functools.partial(advance, *pair) for pair in shares])

    def found(self) -> list[Found]:
        found = []
        for states in self._states:
            steps, best, rooms = jax.tree.map(
                np.array, (states.steps, states.best, states.rooms_seen)
            )
            for at, fullness in enumerate(_fullness(states)):
                route = jax.tree.map(operator.itemgetter(at), best)
                found.append(Found(int(steps[at]), route, rooms[at].sum(), {}, fullness))
        return found

    def arrays(self, index: int) -> Arrays:
        at = next(at for at, share in enumerate(self._shares) if index in share)
        return arrays_of_seed(self._states[at], self._shares[at].index(index))

    def actions(self, route: Route) -> np.ndarray:
        return route.taken()

    def replay(self, seed: int, route: Route) -> Iterator[tuple[float, Callable[[], np.ndarray]]]:
        (state, timestep), score = self.env.reset(jax.random.key(seed)), np.float32(0)
        for action in [None, *route.taken()]:
            if action is not None:
                state, timestep = self._step(state, jnp.asarray(action, self._dtype)[None])
                score += np.asarray(timestep.reward)[0]
            yield (
                float(score),
                functools.partial(screen_of, self.env, state, timestep.observation[0]),
            )

    @property
    def _dtype(self) -> np.dtype:
        return self.env.zero_actions().dtype


class OnAtari:
    def __init__(self, config: SearchConfig, game: Game) -> None:
        self.env, self._game = game.described(), game
        method = config.method(self.env)
        self._search = AtariSearch(game, Rounds(self.env, method, config.run.whole_episodes))
        self._init, self._console_lock = jax.jit(self._search.init), threading.Lock()
        self.shapes = jax.eval_shape(self._init, jax.random.key(0))
        self.saved_shapes = replaying.without_emulators(self.shapes)
        self._workers, self._walks = config.run.workers or usable_cores(), method.num_walks
        self.most_seeds = max(1, self._workers // _WORKERS_OF_A_SEED)

    @contextlib.contextmanager
    def holding(self, seeds: Sequence[int], saved: Iterable[Arrays | None]) -> Iterator[None]:
        self._states = [
            self._restored(own) if own else self._init(jax.random.key(seed))
            for seed, own in zip(seeds, saved, strict=True)
        ]
        self._pictured = [
            set(np.flatnonzero(state.search.rooms_seen) if state.search.steps else ())
            for state in self._states
        ]
        self._pictures: list[dict[int, np.ndarray]] = [{} for _ in seeds]
        with self._search.workers(min(self._workers, 2 * self._walks * len(seeds))) as self._order:
            yield
        del self._states

    def _restored(self, arrays: Arrays) -> Pipelined:
        state = state_from(self.saved_shapes, arrays)
        best = state.search.best
        route = replaying.checked_route(best.actions, best.length).tobytes()
        (end,) = replaying.arrivals(self._game.console, [route])
        if best.score not in (end.score, -np.inf):
            raise replaying.RouteError(f"its best route scores {end.score}, and not {best.score}")
        return jax.tree.map(jnp.array, replaying.with_emulators(self._game.console, state))

    def advance(self, until: Sequence[int]) -> None:
        def advance(index: int) -> None:
            if until[index] != NEVER:
                watch = functools.partial(self._picture_new_rooms, index)
                state = self._states[index]
                self._states[index] = self._search.advance(state, until[index], self._order, watch)

        with ThreadPoolExecutor(len(until)) as threads:
            list(threads.map(advance, range(len(until))))

    def _picture_new_rooms(self, index: int, answers: np.ndarray) -> None:
        rooms, console = answers["room"], self._game.console
        seen = set(rooms[answers["is_taken"]].tolist()) if self.env.num_rooms else set()
        for room in seen - self._pictured[index]:
            # The latest, as the screen may lag behind the room's number.
            step, walk = np.argwhere(answers["is_taken"] & (rooms == room))[-1]
            with self._console_lock:
                console.restore(answers["state"][step, walk])
                console.step(0)  # a state holds no screen
                self._pictures[index][room] = console.ale.getScreenRGB()
        self._pictured[index] |= seen

    def found(self) -> list[Found]:
        pictures, self._pictures = self._pictures, [{} for _ in self._states]
        return [
            Found(
                int(own.steps),
                jax.tree.map(np.array, own.best),
                int(own.rooms_seen.sum()),
                new,
                _fullness(own),
            )
            for own, new in zip((state.search for state in self._states), pictures, strict=True)
        ]

    def arrays(self, index: int) -> Arrays:
        arrays = named_arrays(replaying.without_emulators(self._states[index]))
        return {name: np.asarray(array) for name, array in arrays.items()}

    def actions(self, route: Route) -> np.ndarray:
        return replaying.executed(route.taken())

    def replay(self, seed: int, route: Route) -> Iterator[tuple[float, Callable[[], np.ndarray]]]:
        console, score = Console(self._game.rom, self._game.console.resets), 0
        yield score, console.ale.getScreenRGB
        for move in route.taken().tolist():
            score += console.step(move)
            yield score, console.ale.getScreenRGB
