"""A round of search: choose starts, walk from them at random, and learn from what was met."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, strongly_typed, tree_where
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.base import uniform_actions
from pseudocount_jax.errors import InputError
from pseudocount_jax.search.base import Entries, Method, Plan, Walks, is_better, reached
from pseudocount_jax.search.novelty import by_novelty

# Atari's 30 minutes. Each entry of an archive has room for a whole route.
LONGEST_ROUTE = 27_000
_SEARCH_STREAM = 0x5EA2C4


@pytree_dataclass
class Route:
    """A way from the environment's start.

    Attributes:
        actions: [room for steps, ...], of which the first `length` count.
        length: its steps.
        score: the sum of its rewards. It is −∞ until there is a route, and NaN for good once a
            reward was not finite or a novelty was NaN.
    """

    actions: jax.Array
    length: jax.Array
    score: jax.Array

    def taken(self) -> np.ndarray:
        """One seed's actions that count. Call it outside `jit`."""
        return np.asarray(self.actions)[: int(self.length)]


@pytree_dataclass
class SearchState:
    """One seed's search.

    Attributes:
        method: the archive, and the bonus's state.
        best: the route with the highest score so far, and the shortest such that was met.
        steps: the steps of the environment that all walks have taken.
        rooms_seen: [env.num_rooms] bool. It is for reports, and the search never reads it.
        key: for its draws.
    """

    method: PyTree
    best: Route
    steps: jax.Array
    rooms_seen: jax.Array
    key: jax.Array


class Searcher(NamedTuple):
    """A search, as pure functions written for one seed. Donate the state to `jax.jit`.

    Attributes:
        init: `key -> state`. Routes start at `env.reset(key)`.
        step: `state -> state`, one round.
        run: `(state, rounds) -> state`.
    """

    init: Callable[[jax.Array], SearchState]
    step: Callable[[SearchState], SearchState]
    run: Callable[[SearchState, int | jax.Array], SearchState]


class Rounds(NamedTuple):
    """The parts of a round that are the same whoever takes the walks."""

    env: Environment  # of which only the sizes are read
    method: Method
    whole_episodes: bool

    @property
    def longest(self) -> int:
        return min(self.env.max_episode_steps, LONGEST_ROUTE)

    def start(
        self, key: jax.Array, state: PyTree, observation: jax.Array, room: jax.Array
    ) -> SearchState:
        key, method_key = jax.random.split(jax.random.fold_in(key, _SEARCH_STREAM))
        moves = as_moves(self.env, self.env.zero_actions(1, self.route_size))
        root = Entries(
            state=jax.tree.map(lambda leaf: leaf[None], state),
            observation=observation[None],
            route=moves,
            length=jnp.zeros(1, jnp.int32),
            score=jnp.zeros(1, jnp.float32),
        )
        score = jnp.float32(-jnp.inf if self.whole_episodes else 0)
        return SearchState(
            method=self.method.init(method_key, root, self.env.zero_actions(1)),
            best=Route(actions=moves[0], length=jnp.int32(0), score=score),
            steps=jnp.int32(0),
            rooms_seen=jnp.arange(self.env.num_rooms) == room,
            key=key,
        )

    @property
    def route_size(self) -> int:
        return self.longest + self.method.config.walk_steps

    def plan(self, state: SearchState) -> tuple[SearchState, Plan]:
        key, choice_key, action_key, walk_key = jax.random.split(state.key, 4)
        inner, starts = self.method.choose(state.method, choice_key)
        shape = self.method.config.walk_steps, self.method.num_walks
        actions = random_actions(action_key, self.env, shape, self.method.config.repeat)
        plan = Plan(starts=starts, actions=actions, key=walk_key)
        return dataclasses.replace(state, method=inner, key=key), plan

    def learn(self, state: SearchState, plan: Plan, walks: Walks) -> SearchState:
        inner, is_sound = self.method.learn(state.method, plan, walks)
        is_sound &= (jnp.isfinite(walks.score) | ~walks.is_taken).all()
        # Where every step costs, stopping early would be best, and taking no step best of all.
        rewards = jnp.diff(walks.score, axis=0, prepend=plan.starts.score[None])
        only_costs = (state.steps == 0) & (rewards[0] < 0).all()
        best = dataclasses.replace(
            state.best, score=jnp.where(only_costs, -jnp.inf, state.best.score)
        )
        ends = walks.is_taken & (walks.is_last | ((rewards > 0) & (not self.whole_episodes)))
        best = best_route(best, plan.starts, walks, ends)
        in_room = walks.room[..., None] == jnp.arange(self.env.num_rooms)[None, None]
        return SearchState(
            method=inner,
            best=dataclasses.replace(best, score=jnp.where(is_sound, best.score, jnp.nan)),
            steps=saturating_add(state.steps, walks.is_taken.sum()),
            rooms_seen=state.rooms_seen | (in_room & walks.is_taken[..., None]).any(axis=(0, 1)),
            key=state.key,
        )


def searcher(
    env: Environment, novelty: Bonus | Method, *, whole_episodes: bool = False
) -> Searcher:
    """A search of an environment whose whole state is a pytree.

    Each round returns to some saved states, walks at random from them, and saves the newest states
    on the way. A saved state holds its key too, so a route replays exactly from `env.reset(key)`,
    and may owe its score to luck.

    >>> import pseudocount_jax as pc
    >>> search = searcher(pc.envs.maze(num_envs=1), pc.bonus.simhash(layout="stack_last"))
    >>> state = jax.jit(search.run)(search.init(jax.random.key(0)), 20)
    >>> int(state.rooms_seen.sum()) > 1
    True

    Args:
        env: made with `num_envs=1`. Routes are cut at 27,000 steps.
        novelty: any bonus, or what `by_novelty` or `by_cells` makes.
        whole_episodes: whether only a route that ends its episode can be the best. Otherwise a
            route may also stop at a reward above 0.
    """
    if not isinstance(env, Environment):
        raise InputError(f"env must be a pc.envs.Environment, not {type(env).__name__}.")
    if env.host_bytes:
        raise InputError(
            "This environment's state is in an emulator, and cannot be saved. Search one that is"
            " written in JAX, or an Atari game by pc.runs.search."
        )
    if env.num_envs != 1:
        raise InputError(f"Make the environment with num_envs=1, not {env.num_envs}.")
    method = novelty if isinstance(novelty, Method) else by_novelty(novelty)
    rounds = Rounds(env, method, whole_episodes)

    def init(key: jax.Array) -> SearchState:
        state, timestep = env.reset(key)
        return rounds.start(key, strongly_typed(state), timestep.observation[0], timestep.room[0])

    def step(state: SearchState) -> SearchState:
        state, plan = rounds.plan(state)
        return rounds.learn(state, plan, walk(env, plan, rounds.longest))

    def run(state: SearchState, rounds: int | jax.Array) -> SearchState:
        if not checks.is_traced(rounds):
            checks.check_size("rounds", np.asarray(rounds).tolist(), 0)
        return jax.lax.fori_loop(0, rounds, lambda _, state: step(state), state)

    return Searcher(init, step, run)


def as_moves(env: Environment, actions: jax.Array) -> jax.Array:
    if not (env.has_plain_actions or env.action_size):
        raise InputError("A search takes no multi-discrete actions. Number their combinations.")
    return actions.astype(jnp.uint8) if 0 < env.num_actions <= 256 else actions


def random_actions(
    key: jax.Array, env: Environment, shape: tuple[int, int], repeat: float
) -> jax.Array:
    """[T, N, ...], where each keeps the one before with chance `repeat`, and is else uniform."""
    draw_key, keep_key = jax.random.split(key)
    drawn = uniform_actions(draw_key, env, shape)
    keeps = jax.random.uniform(keep_key, shape, jnp.float32) < repeat
    last_drawn = jax.lax.cummax(jnp.where(keeps, 0, jnp.arange(shape[0])[:, None]))
    return drawn[last_drawn, jnp.arange(shape[1])[None]]


def walk(env: Environment, plan: Plan, longest: int) -> Walks:
    def step(carry: tuple, action: jax.Array) -> tuple[tuple, Walks]:
        state, score, length, goes_on = carry
        state, timestep = env.step(state, action[None])
        score, length = score + timestep.reward[0], length + 1
        is_last = timestep.last[0] | (length >= longest)
        outcome = Walks(
            state=state,
            observation=timestep.observation[0],
            move=as_moves(env, action),
            score=score,
            room=timestep.room[0],
            is_taken=goes_on,
            is_last=goes_on & is_last,
            is_safe=goes_on & ~is_last,
        )
        return (state, score, length, outcome.is_safe), outcome

    def one_walk(start: Entries, actions: jax.Array) -> Walks:
        carry = start.state, start.score, start.length, jnp.bool_(True)
        return jax.lax.scan(step, carry, actions)[1]

    return jax.vmap(one_walk, (0, 1), 1)(plan.starts, plan.actions)


def best_route(best: Route, starts: Entries, walks: Walks, ends: jax.Array) -> Route:
    """`best`, or a better route that stops at one of the steps `ends` [T, N]."""
    scores = jnp.where(ends, walks.score, -jnp.inf)
    lengths = starts.length[None] + jnp.arange(len(ends))[:, None]
    shortest = jnp.where(scores == scores.max(), lengths, jnp.iinfo(jnp.int32).max).argmin()
    end = reached(starts, walks, *jnp.unravel_index(shortest[None], ends.shape))
    found = Route(actions=end.route[0], length=end.length[0], score=scores.max())
    return tree_where(is_better(found.score, found.length, best.score, best.length), found, best)
