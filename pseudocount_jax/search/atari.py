"""The same rounds on an Atari game, with ale-py's emulators in other processes."""

import contextlib
import dataclasses
import queue
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._common.readers import (
    Fraction,
    count,
)
from pseudocount_jax._common.settings import Settings
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.games import ROOM_BYTE, needs_reset, rom_of
from pseudocount_jax.search import console
from pseudocount_jax.search.base import Plan, Walks
from pseudocount_jax.search.console import FRAME_SKIP, NUM_ACTIONS, Console
from pseudocount_jax.search.rounds import LONGEST_ROUTE, Rounds, SearchState

# Pitfall's score stays at 0 for long, so its rooms are all that tells two searches apart.
_ROOM_BYTE = ROOM_BYTE | {"Pitfall": 1}
# A fall looks novel, and is fatal some steps before the life is lost.
_FATAL_STEPS = 6
Order = Callable[[np.ndarray], Future]


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameConfig(Settings):
    """An Atari game, as a search plays it.

    Attributes:
        sticky_actions: chance that a frame repeats the action.
        max_episode_steps: steps after which an episode is cut short.
        past_death: the chance that a walk outlasts a lost life.
    """

    sticky_actions: Fraction = 0.25
    max_episode_steps: Annotated[int, count(1, LONGEST_ROUTE)] = LONGEST_ROUTE
    # Most games take a life long after it was doomed, so at 0 a search can be stranded.
    past_death: Fraction = 0.25


@pytree_dataclass
class Pipelined:
    """A round is planned before the last is learnt, so that emulators need not wait for the bonus.

    That is so on any number of cores, which therefore changes no result.
    """

    search: SearchState
    plan: Plan


class Game:
    def __init__(self, name: str, config: GameConfig) -> None:
        self.name, self.config, self.rom = name, config, rom_of(name)
        self.console = Console(self.rom, needs_reset(name))
        self.room_byte = _ROOM_BYTE.get(name, 0)
        self.first_room = self.console.ale.getRAM()[self.room_byte]

    def described(self) -> Environment:
        """For its sizes, which bonuses' factories read."""

        def refuse(*_: Any) -> Any:
            raise NotImplementedError("A search steps its emulators itself.")

        return Environment(
            reset=refuse,
            step=refuse,
            num_envs=1,
            num_actions=len(self.console.actions),
            observation_shape=self.console.first_observation.shape,
            max_episode_steps=self.config.max_episode_steps,
            frames_per_step=FRAME_SKIP,
            num_rooms=256 if self.name in _ROOM_BYTE else 0,
        )


def sticky_moves(key: jax.Array, actions: jax.Array, stickiness: float) -> jax.Array:
    """Each frame repeats the last with chance `stickiness`, so only a step's first few can differ
    from its action."""
    sticks = jax.random.uniform(key, (*actions.shape, FRAME_SKIP), jnp.float32) < stickiness
    return (actions + NUM_ACTIONS * jnp.cumprod(sticks, axis=-1).sum(axis=-1)).astype(jnp.uint8)


class AtariSearch:
    """One seed at a time, or one in each thread."""

    def __init__(self, game: Game, rounds: Rounds) -> None:
        self.game, self._rounds = game, rounds
        self._steps = rounds.method.config.walk_steps
        self._order, self._answer = game.console.records(self._steps)
        self._plan = jax.jit(rounds.plan, donate_argnums=0)
        self._draws = jax.jit(lambda plan: (self._moves_of(plan).T, self._ends_at_death(plan)))
        self._learn = jax.jit(self._learnt, donate_argnums=0)

    def init(self, key: jax.Array) -> Pipelined:
        start = self.game.console.start, self.game.console.first_observation, self.game.first_room
        search, plan = self._rounds.plan(self._rounds.start(key, *map(jnp.asarray, start)))
        return Pipelined(search=search, plan=plan)

    def advance(
        self, state: Pipelined, until: int, order: Order, watch: Callable[[np.ndarray], None]
    ) -> Pipelined:
        """To the first round that ends at or past `until` steps. `watch` sees the answers."""
        search, plan, steps = state.search, state.plan, int(state.search.steps)
        most, under_way = self._steps * self._rounds.method.num_walks, None
        while steps < until:
            waiting = under_way or self._ordered(plan, order)
            search, following = self._plan(search)
            # Only if it is sure to be needed, so that no frame is emulated and not counted.
            under_way = self._ordered(following, order) if steps + most < until else None
            answers = np.stack([answer.result() for answer in waiting], axis=1)
            watch(answers)
            steps += int(answers["is_taken"].sum())
            fields = {name: answers[name] for name in self._answer.names or ()}
            search, plan = self._learn(search, plan, fields), following
        return Pipelined(search=search, plan=plan)

    @contextlib.contextmanager
    def workers(self, count: int) -> Iterator[Order]:
        """Yields a function from an order to its future answer."""
        game = self.game
        arguments = (
            console.__file__,
            game.rom,
            self._steps,
            game.room_byte,
            int(game.console.resets),
        )
        command = [sys.executable, "-P", *map(str, arguments)]
        idle: queue.SimpleQueue = queue.SimpleQueue()

        def take(order: np.ndarray) -> np.ndarray:
            worker, size = idle.get(), self._steps * self._answer.itemsize
            with contextlib.suppress(BrokenPipeError):
                worker.stdin.write(order.tobytes())
                worker.stdin.flush()
            answer = worker.stdout.read(size)
            idle.put(worker)
            if len(answer) < size:
                raise ChildProcessError(
                    f"An emulator's process ended with status {worker.wait()}. Run the same"
                    " command again to go on from the last checkpoint."
                )
            return np.frombuffer(answer, self._answer)

        with contextlib.ExitStack() as held:
            for _ in range(count):
                # In a session of its own, where Ctrl-C does not end it before the search is saved.
                pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
                worker = subprocess.Popen(command, start_new_session=True, **pipes)
                held.callback(worker.communicate)
                idle.put(worker)
            threads = held.enter_context(ThreadPoolExecutor(count))
            yield lambda order: threads.submit(take, order)

    def _moves_of(self, plan: Plan) -> jax.Array:
        actions = jnp.asarray(self.game.console.actions, jnp.int32)[plan.actions]
        return sticky_moves(plan.key, actions, self.game.config.sticky_actions)

    def _ends_at_death(self, plan: Plan) -> jax.Array:
        draws = jax.random.uniform(jax.random.fold_in(plan.key, 1), plan.starts.length.shape)
        return draws >= self.game.config.past_death

    def _ordered(self, plan: Plan, order: Order) -> list[Future]:
        orders = np.empty(len(plan.starts.length), self._order)
        orders["state"] = plan.starts.state
        orders["moves"], orders["ends_at_death"] = self._draws(plan)
        orders["most_steps"] = self._rounds.longest - np.asarray(plan.starts.length)
        return [order(each) for each in orders]

    def _learnt(self, search: SearchState, plan: Plan, answers: dict[str, Any]) -> SearchState:
        steps, is_taken = jnp.arange(self._steps)[:, None], answers["is_taken"]
        is_cut = plan.starts.length[None] + steps + 1 >= self._rounds.longest
        is_last = is_taken & (answers["is_over"] | is_cut)
        fatal_steps = answers["is_fatal"].any(axis=0) * _FATAL_STEPS
        walks = Walks(
            state=answers["state"],
            observation=answers["observation"],
            move=self._moves_of(plan),
            score=plan.starts.score[None] + jnp.cumsum(answers["reward"], axis=0),
            room=answers["room"].astype(jnp.int32),
            is_taken=is_taken,
            is_last=is_last,
            is_safe=~is_last & (steps < (is_taken.sum(axis=0) - fatal_steps)[None]),
        )
        return self._rounds.learn(search, plan, walks)
