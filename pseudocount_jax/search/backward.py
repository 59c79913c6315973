"""From a route to a policy: episodes start near its rewards, and move back as the agent succeeds.

This is the backward algorithm of Salimans and Chen (2018), run for each of the route's rewards at
once, so that an episode need last only until the next.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, strongly_typed, tree_where
from pseudocount_jax._common.readers import (
    count,
    number,
)
from pseudocount_jax._common.serialization import is_key
from pseudocount_jax._common.settings import Settings
from pseudocount_jax.envs import Environment, TimeStep
from pseudocount_jax.envs.base import Demonstration
from pseudocount_jax.errors import InputError

NO_START = _NO_SEGMENT = -1
# A start from wherever a lost life has left the player.
NEXT_LIFE = -2
# An episode starts up to this many steps after its segment's start point.
_SPREAD = 4
_STRIDE, _NEARLY_LEARNT = 0.05, 0.2  # shares of the steps to a segment's end, and of its length
_FOCUS = 16  # steps from a start point, over which the weight of imitating falls by e
_AVERAGING, _LEAST_WEIGHT = 0.05, 0.1
_TOLERANCE = 1e-4


@dataclasses.dataclass(frozen=True, kw_only=True)
class BackwardConfig(Settings):
    """How episodes start along a route.

    Attributes:
        route_share: the share of environments that start on the route.
        route_success: starts move back while more episodes than this succeed.
        route_patience: the steps by which an episode may lag behind the route.
    """

    route_share: Annotated[float, number(0, 1, above=True)] = 0.75
    route_success: Annotated[float, number(0, 1, above=True)] = 0.2
    route_patience: Annotated[int, count(0)] = 25

    def true_starts(self, num_envs: int) -> int:
        """The first so many environments start as usual, and only their episodes are scores."""
        if num_envs < 2:
            raise InputError("`from_route` needs `num_envs` of at least 2, for the true start too.")
        return int(np.clip(num_envs - math.ceil(self.route_share * num_envs), 1, num_envs - 1))


class OnRoute(NamedTuple):
    """Environments that can be put anywhere on one route."""

    env: Environment  # whose `step` is not used
    # (state, actions, starts [N]). Where a start is not NO_START, it is a reset step to that place.
    step: Callable[[Any, jax.Array, jax.Array], tuple[PyTree, TimeStep]]
    route: Demonstration
    terminates: bool
    has_lives: bool = False  # whether a terminal state may be followed by a start at NEXT_LIFE


@pytree_dataclass
class Goals:
    """Of [N] episodes. A segment is the route's stretch up to a reward or its terminal state."""

    segment: jax.Array  # int32, or −1 for none
    owed: jax.Array  # float32, what is left to earn of what the route did
    steps_left: jax.Array  # int32
    is_trial: (
        jax.Array
    )  # bool, whether it began at the segment's start point, which its outcome then moves


@pytree_dataclass
class BackwardState:
    inner: PyTree
    start_points: jax.Array  # [segments] float32, how far into each segment its episodes start
    successes: jax.Array  # [segments] float32, a running mean
    goals: Goals
    ended: jax.Array  # [N] bool
    has_died: jax.Array  # [N] bool, whether it ended by a lost life, short of its segment's reward
    key: jax.Array

    @property
    def steps_to_go(self) -> jax.Array:
        return self.start_points.sum()


def segments_of(world: OnRoute) -> tuple[np.ndarray, np.ndarray]:
    """The steps of the route that come before each segment, and up to its end."""
    is_end = world.route.rewards > 0
    is_end[-1:] |= world.terminates
    if not is_end.any():
        raise InputError(
            f"In this environment the route's {len(is_end)} steps earn no reward and end no"
            " episode. Check that `env` and its settings are the search's, or search for longer."
        )
    ends = np.flatnonzero(is_end).astype(np.int32) + 1
    return np.append(np.int32(0), ends[:-1]), ends


def moved_start_points(
    start_points: jax.Array, lengths: jax.Array, wins: jax.Array, tries: jax.Array, wanted: float
) -> jax.Array:
    """Back with each success and on with each failure, so they rest where `wanted` succeed.

    Long episodes are few, so the stride grows with the distance to the segment's end.
    """
    stride = jnp.maximum(1, _STRIDE * (lengths - start_points))
    return jnp.clip(start_points + stride * (wanted * tries - wins), 0, lengths - 1).astype(
        jnp.float32
    )


def segment_weights(successes: jax.Array, is_learnt: jax.Array) -> jax.Array:
    """The segments that fail most are practised most, but less for each one before that stops the
    agent from getting there."""
    passing = (2 + successes * is_learnt) / 3
    return (1 - successes + _LEAST_WEIGHT) * jnp.cumprod(jnp.append(1, passing[:-1]))


def backward(world: OnRoute, config: BackwardConfig) -> Environment:
    firsts, ends = map(jnp.asarray, segments_of(world))
    lengths, size, rewards = ends - firsts, world.env.num_envs, world.route.rewards
    scores = jnp.asarray(np.append(0, np.cumsum(rewards, dtype=np.float64)), jnp.float32)
    practises = np.arange(size) >= config.true_starts(size)
    # Losing the reward teaches an agent not to dawdle. Where steps cost, an end would be a prize.
    lagging_is_fatal = bool((rewards >= 0).all())

    def reset(key: jax.Array) -> tuple[BackwardState, TimeStep]:
        key, own_key = jax.random.split(key)
        inner, timestep = world.env.reset(own_key)
        state = BackwardState(
            inner=inner,
            start_points=jnp.float32(lengths - 1),
            successes=jnp.zeros(len(ends), jnp.float32),
            goals=Goals(
                segment=jnp.full(size, _NO_SEGMENT, jnp.int32),
                owed=jnp.zeros(size, jnp.float32),
                steps_left=jnp.zeros(size, jnp.int32),
                is_trial=jnp.zeros(size, bool),
            ),
            ended=jnp.zeros(size, bool),
            has_died=jnp.zeros(size, bool),
            key=key,
        )
        return state, timestep

    def goals_from(start: jax.Array, segment: jax.Array, *, is_trial: bool) -> Goals:
        return Goals(
            segment=segment,
            owed=scores[ends[segment]] - scores[start],
            steps_left=ends[segment] - start + config.route_patience,
            is_trial=jnp.full(size, is_trial),
        )

    def is_learnt(state: BackwardState) -> jax.Array:
        return state.start_points <= _NEARLY_LEARNT * lengths

    def log_weights(state: BackwardState) -> jax.Array:
        return jnp.log(segment_weights(state.successes, is_learnt(state)))

    def restarted(state: BackwardState) -> tuple[BackwardState, jax.Array]:
        key, segment_key, start_key = jax.random.split(state.key, 3)
        segment = jax.random.categorical(segment_key, log_weights(state), shape=(size,)).astype(
            jnp.int32
        )
        start_point = state.start_points.round().astype(jnp.int32)[segment]
        later = jax.random.randint(start_key, (size,), 0, jnp.minimum(_SPREAD, start_point + 1))
        start = jnp.minimum(firsts[segment] + start_point + later, ends[segment] - 1).astype(
            jnp.int32
        )
        is_due = state.ended & practises
        # A route shows only its own lives, and an agent plays most of a game on later ones.
        lives_on = state.has_died & is_learnt(state)[state.goals.segment]
        again = goals_from(firsts[state.goals.segment], state.goals.segment, is_trial=False)
        again = dataclasses.replace(again, owed=state.goals.owed)
        goals = tree_where(lives_on, again, goals_from(start, segment, is_trial=True))
        goals = tree_where(is_due, goals, state.goals)
        start = jnp.where(lives_on, NEXT_LIFE, start)
        return dataclasses.replace(state, key=key, goals=goals), jnp.where(is_due, start, NO_START)

    def after_winning(segment: jax.Array, state: BackwardState) -> Goals:
        """The next segment, if nearly learnt, as an agent reaches it otherwise than the route."""
        following = jnp.minimum(segment + 1, len(ends) - 1)
        goes_on = (following > segment) & is_learnt(state)[following]
        goals = goals_from(firsts[following], following, is_trial=False)
        return dataclasses.replace(
            goals,
            segment=jnp.where(goes_on, following, _NO_SEGMENT),
            steps_left=jnp.where(goes_on, goals.steps_left, config.route_patience),
        )

    def step(state: BackwardState, actions: ArrayLike) -> tuple[BackwardState, TimeStep]:
        state, starts = restarted(state)
        inner, shown = world.step(state.inner, jnp.asarray(actions), starts)
        goals = dataclasses.replace(
            state.goals,
            # An emulator that was resumed has gone back to the true start.
            segment=jnp.where(shown.first & (starts == NO_START), _NO_SEGMENT, state.goals.segment),
            owed=state.goals.owed - shown.reward,
            steps_left=state.goals.steps_left - ~shown.first,
        )
        has_segment = goals.segment != _NO_SEGMENT
        has_won = has_segment & ((shown.reward > 0) | shown.terminated) & (goals.owed <= _TOLERANCE)
        is_cut = practises & ~shown.first & (goals.steps_left <= 0) & ~has_won & ~shown.last
        is_fatal = is_cut & has_segment & lagging_is_fatal
        has_died = world.has_lives & shown.terminated & has_segment & ~has_won
        shown = dataclasses.replace(
            shown,
            terminated=shown.terminated | is_fatal,
            truncated=shown.truncated | (is_cut & ~is_fatal),
            # A room that was handed to the agent is none that it found.
            room=jnp.where(practises, shown.room[0], shown.room),
        )
        decides = goals.is_trial & (has_won | shown.last)
        of_segment = (goals.segment[:, None] == jnp.arange(len(ends))[None]) & decides[:, None]
        tries, wins = of_segment.sum(axis=0), (of_segment & has_won[:, None]).sum(axis=0)
        change = _AVERAGING * (wins - tries * state.successes)
        after = dataclasses.replace(
            state,
            inner=inner,
            start_points=moved_start_points(
                state.start_points, lengths, wins, tries, config.route_success
            ),
            successes=jnp.clip(state.successes + change, 0, 1).astype(jnp.float32),
            goals=tree_where(has_won, after_winning(goals.segment, state), goals),
            ended=shown.last,
            has_died=has_died,
        )
        return after, shown

    def focus(state: BackwardState) -> jax.Array:
        """Far past a start point the agent has its own way, and the route's is full of detours."""
        distances = jnp.abs(jnp.arange(len(rewards))[:, None] - (firsts + state.start_points)[None])
        return jax.nn.logsumexp(log_weights(state)[None] - distances / _FOCUS, axis=1)

    return dataclasses.replace(
        world.env,
        reset=reset,
        step=step,
        resume=lambda state: dataclasses.replace(state, inner=world.env.resume(state.inner)),
        demonstration=world.route._replace(focus=focus),
        render=None,
        draw=None,
        positions=None,
        measures=None,
    )


def on_route(env: Environment, key: jax.Array, actions: np.ndarray, num_envs: int) -> OnRoute:
    """`num_envs` copies of the one `env`, whose route begins at `env.reset(key)`."""

    def play(state: PyTree, action: jax.Array) -> tuple[PyTree, tuple[PyTree, TimeStep]]:
        state, timestep = env.step(state, action[None])
        return state, (state, timestep)

    @jax.jit
    def replayed(actions: jax.Array) -> tuple[PyTree, TimeStep]:
        first = strongly_typed(env.reset(key))
        _, rest = jax.lax.scan(play, first[0], actions)
        return jax.tree.map(lambda one, many: jnp.concatenate([one[None], many]), first, rest)

    typed = actions.astype(env.zero_actions().dtype)
    compiled = replayed.lower(typed).compile()  # jax 0.7 cannot compile a scan in the block below
    with jax.ensure_compile_time_eval():
        states, seen = compiled(typed)
    if (ends := np.flatnonzero(np.asarray(seen.last)[:-1, 0])).size:
        raise ends_early(ends[0], len(actions))

    def joined(timesteps: TimeStep) -> TimeStep:
        return jax.tree.map(lambda leaf: leaf[:, 0], timesteps)

    def reset(key: jax.Array) -> tuple[PyTree, TimeStep]:
        state, timesteps = jax.vmap(env.reset)(jax.random.split(key, num_envs))
        return strongly_typed(state), joined(timesteps)

    def step(state: PyTree, actions: jax.Array, starts: jax.Array) -> tuple[PyTree, TimeStep]:
        state, timesteps = jax.vmap(env.step)(state, actions[:, None])
        # Each copy keeps its own keys, or every episode would have the route's luck.
        saved = jax.tree.map(lambda own, each: own if is_key(own) else each[starts], state, states)
        there = jax.tree.map(lambda leaf: leaf[starts, 0], seen)
        there = dataclasses.replace(there, reward=0 * there.reward, first=jnp.ones(num_envs, bool))
        return tree_where(starts != NO_START, (saved, there), (state, joined(timesteps)))

    many = dataclasses.replace(env, reset=reset, resume=jax.vmap(env.resume), num_envs=num_envs)
    shown = Demonstration(
        lambda at: seen.observation[at, 0],
        actions,
        np.asarray(seen.reward)[1:, 0],
        ends_episode=bool(np.asarray(seen.last)[-1, 0]),
    )
    return OnRoute(many, step, shown, bool(seen.terminated[-1, 0]))


def ends_early(step: int, steps: int) -> InputError:
    return InputError(
        f"The episode ends at step {step} of the route's {steps}. Check that `env` and its settings"
        " are the search's, and that the route's file still has its seed for a name."
    )
