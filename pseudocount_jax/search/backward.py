"""From a route to a policy: episodes start near its rewards, and move back as the agent succeeds.

This is the backward algorithm of Salimans and Chen (2018), run for each of the route's rewards at
once, so that an episode need last only until the next.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._pytree import PyTree, pytree_dataclass, strongly_typed, tree_where
from pseudocount_jax._serialization import is_key
from pseudocount_jax._settings import Settings, count, number, setting
from pseudocount_jax.envs import Environment, TimeStep
from pseudocount_jax.envs.base import Demonstration
from pseudocount_jax.errors import InputError

NO_START = _NO_LEG = -1
# A start from wherever a lost life has left the player.
NEXT_LIFE = -2
# An episode starts up to this many steps after its leg's mark.
_SPREAD = 4
_STRIDE, _NEARLY_LEARNT = 0.05, 0.2  # shares of the steps to a leg's end, and of its length
_FOCUS = 16  # steps from a mark, over which the weight of imitating falls by e
_AVERAGING, _LEAST_WEIGHT = 0.05, 0.1
_TOLERANCE = 1e-4


@dataclasses.dataclass(frozen=True, kw_only=True)
class BackwardConfig(Settings):
    route_share: float = setting(
        0.75, number(0, 1, above=True), "the share of environments that start on the route"
    )
    route_success: float = setting(
        0.2, number(0, 1, above=True), "starts move back while more episodes than this succeed"
    )
    route_patience: int = setting(
        25, count(0), "the steps by which an episode may lag behind the route"
    )

    def true_starts(self, num_envs: int) -> int:
        """The first so many environments start as usual, and only their episodes are scores."""
        if num_envs < 2:
            raise InputError("--from-route needs --num-envs of at least 2, for the true start too.")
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
    """Of [N] episodes. A leg is a stretch of the route up to a reward, or to its terminal state."""

    leg: jax.Array  # int32, or −1 for none
    owed: jax.Array  # float32, what is left to earn of what the route did
    steps_left: jax.Array  # int32
    is_trial: jax.Array  # bool, whether it began at the leg's mark, which its outcome then moves


@pytree_dataclass
class BackwardState:
    inner: PyTree
    marks: jax.Array  # [legs] float32, how far into each leg its episodes start
    successes: jax.Array  # [legs] float32, a running mean
    goals: Goals
    ended: jax.Array  # [N] bool
    has_died: jax.Array  # [N] bool, whether it ended by a lost life, short of its leg's reward
    key: jax.Array

    @property
    def steps_to_go(self) -> jax.Array:
        return self.marks.sum()


def legs_of(world: OnRoute) -> tuple[np.ndarray, np.ndarray]:
    """The steps of the route that come before each leg, and up to its end."""
    is_end = world.route.rewards > 0
    is_end[-1:] |= world.terminates
    if not is_end.any():
        raise InputError(
            f"In this environment the route's {len(is_end)} steps earn no reward and end no"
            " episode. Check that --env and its settings are the search's, or search for longer."
        )
    ends = np.flatnonzero(is_end).astype(np.int32) + 1
    return np.append(np.int32(0), ends[:-1]), ends


def moved_marks(
    marks: jax.Array, lengths: jax.Array, wins: jax.Array, tries: jax.Array, wanted: float
) -> jax.Array:
    """Back with each success and on with each failure, so they rest where `wanted` succeed.

    Long episodes are few, so the stride grows with the distance to the leg's end.
    """
    stride = jnp.maximum(1, _STRIDE * (lengths - marks))
    return jnp.clip(marks + stride * (wanted * tries - wins), 0, lengths - 1).astype(jnp.float32)


def leg_weights(successes: jax.Array, is_learnt: jax.Array) -> jax.Array:
    """The legs that fail most are practised most, but less for each one before that stops the agent
    from getting there."""
    passing = (2 + successes * is_learnt) / 3
    return (1 - successes + _LEAST_WEIGHT) * jnp.cumprod(jnp.append(1, passing[:-1]))


def backward(world: OnRoute, config: BackwardConfig) -> Environment:
    firsts, ends = map(jnp.asarray, legs_of(world))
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
            marks=jnp.float32(lengths - 1),
            successes=jnp.zeros(len(ends), jnp.float32),
            goals=Goals(
                leg=jnp.full(size, _NO_LEG, jnp.int32),
                owed=jnp.zeros(size, jnp.float32),
                steps_left=jnp.zeros(size, jnp.int32),
                is_trial=jnp.zeros(size, bool),
            ),
            ended=jnp.zeros(size, bool),
            has_died=jnp.zeros(size, bool),
            key=key,
        )
        return state, timestep

    def goals_from(start: jax.Array, leg: jax.Array, *, is_trial: bool) -> Goals:
        return Goals(
            leg=leg,
            owed=scores[ends[leg]] - scores[start],
            steps_left=ends[leg] - start + config.route_patience,
            is_trial=jnp.full(size, is_trial),
        )

    def is_learnt(state: BackwardState) -> jax.Array:
        return state.marks <= _NEARLY_LEARNT * lengths

    def log_weights(state: BackwardState) -> jax.Array:
        return jnp.log(leg_weights(state.successes, is_learnt(state)))

    def restarted(state: BackwardState) -> tuple[BackwardState, jax.Array]:
        key, leg_key, start_key = jax.random.split(state.key, 3)
        leg = jax.random.categorical(leg_key, log_weights(state), shape=(size,)).astype(jnp.int32)
        mark = state.marks.round().astype(jnp.int32)[leg]
        later = jax.random.randint(start_key, (size,), 0, jnp.minimum(_SPREAD, mark + 1))
        start = jnp.minimum(firsts[leg] + mark + later, ends[leg] - 1).astype(jnp.int32)
        is_due = state.ended & practises
        # A route shows only its own lives, and an agent plays most of a game on later ones.
        lives_on = state.has_died & is_learnt(state)[state.goals.leg]
        again = goals_from(firsts[state.goals.leg], state.goals.leg, is_trial=False)
        again = dataclasses.replace(again, owed=state.goals.owed)
        goals = tree_where(lives_on, again, goals_from(start, leg, is_trial=True))
        goals = tree_where(is_due, goals, state.goals)
        start = jnp.where(lives_on, NEXT_LIFE, start)
        return dataclasses.replace(state, key=key, goals=goals), jnp.where(is_due, start, NO_START)

    def after_winning(leg: jax.Array, state: BackwardState) -> Goals:
        """The next leg, if it is nearly learnt, as an agent reaches it otherwise than the route."""
        following = jnp.minimum(leg + 1, len(ends) - 1)
        goes_on = (following > leg) & is_learnt(state)[following]
        goals = goals_from(firsts[following], following, is_trial=False)
        return dataclasses.replace(
            goals,
            leg=jnp.where(goes_on, following, _NO_LEG),
            steps_left=jnp.where(goes_on, goals.steps_left, config.route_patience),
        )

    def step(state: BackwardState, actions: ArrayLike) -> tuple[BackwardState, TimeStep]:
        state, starts = restarted(state)
        inner, shown = world.step(state.inner, jnp.asarray(actions), starts)
        goals = dataclasses.replace(
            state.goals,
            # An emulator that was resumed has gone back to the true start.
            leg=jnp.where(shown.first & (starts == NO_START), _NO_LEG, state.goals.leg),
            owed=state.goals.owed - shown.reward,
            steps_left=state.goals.steps_left - ~shown.first,
        )
        has_leg = goals.leg != _NO_LEG
        has_won = has_leg & ((shown.reward > 0) | shown.terminated) & (goals.owed <= _TOLERANCE)
        is_cut = practises & ~shown.first & (goals.steps_left <= 0) & ~has_won & ~shown.last
        is_fatal = is_cut & has_leg & lagging_is_fatal
        has_died = world.has_lives & shown.terminated & has_leg & ~has_won
        shown = dataclasses.replace(
            shown,
            terminated=shown.terminated | is_fatal,
            truncated=shown.truncated | (is_cut & ~is_fatal),
            # A room that was handed to the agent is none that it found.
            room=jnp.where(practises, shown.room[0], shown.room),
        )
        decides = goals.is_trial & (has_won | shown.last)
        of_leg = (goals.leg[:, None] == jnp.arange(len(ends))[None]) & decides[:, None]
        tries, wins = of_leg.sum(axis=0), (of_leg & has_won[:, None]).sum(axis=0)
        change = _AVERAGING * (wins - tries * state.successes)
        after = dataclasses.replace(
            state,
            inner=inner,
            marks=moved_marks(state.marks, lengths, wins, tries, config.route_success),
            successes=jnp.clip(state.successes + change, 0, 1).astype(jnp.float32),
            goals=tree_where(has_won, after_winning(goals.leg, state), goals),
            ended=shown.last,
            has_died=has_died,
        )
        return after, shown

    def focus(state: BackwardState) -> jax.Array:
        """Far after a mark the agent has found its own way, and the route's is full of detours."""
        distances = jnp.abs(jnp.arange(len(rewards))[:, None] - (firsts + state.marks)[None])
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

    with jax.ensure_compile_time_eval():
        states, seen = replayed(actions.astype(env.zero_actions().dtype))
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
        f"The episode ends at step {step} of the route's {steps}. Check that --env and its settings"
        " are the search's, and that the route's file still has its seed for a name."
    )
