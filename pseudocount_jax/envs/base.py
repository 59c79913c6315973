"""The interface through which agents see an environment."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, tree_where
from pseudocount_jax._common.readers import (
    Count,
)
from pseudocount_jax._common.settings import Settings
from pseudocount_jax.bonus import Transition
from pseudocount_jax.bonus.actions import Actions
from pseudocount_jax.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaskConfig(Settings):
    """A setting that is None keeps the package's own value.

    Attributes:
        max_episode_steps: steps after which an episode is cut short.
    """

    max_episode_steps: Count | None = None


@pytree_dataclass
class TimeStep:
    """What N environments show after one step.

    An episode's last step has its true last observation. The step after it is the reset step: it
    ignores the action, and returns a new episode's first observation with `first` set. The reset
    step is no transition, so leave it out of losses, replay, bonuses and frame counts.
    """

    observation: jax.Array  # [N, ...]; see `Environment.has_frames`
    reward: jax.Array  # [N] float32, the raw change in score
    terminated: jax.Array  # [N] bool, the episode is over and worth nothing more
    truncated: jax.Array  # [N] bool, the episode was cut short and did not terminate
    first: jax.Array  # [N] bool
    room: jax.Array  # [N] int32, for analysis only; 0 where there are no rooms

    @property
    def last(self) -> jax.Array:
        return self.terminated | self.truncated


class Demonstration(NamedTuple):
    """One episode's steps, from its start."""

    observe: Callable[[jax.Array], jax.Array]  # steps [...] -> what each action was taken from
    actions: np.ndarray
    rewards: np.ndarray
    # The environment's state -> [steps] the log of each one's weight in imitation, if they differ.
    focus: Callable[[PyTree], jax.Array] | None = None
    # Of frames, the pixels that are the same at every step.
    still: np.ndarray | None = None
    ends_episode: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Environment:
    """One seed's N environments.

    An action out of range raises if it is concrete. If it is traced, its reward is NaN.

    Attributes:
        reset: `key -> (state, timestep)`.
        step: `(state, actions) -> (state, timestep)`, for integer actions [N], multi-discrete ones
            [N, parts], or continuous ones [N, action_size].
        resume: `state -> state`, for a state that another process saved. Where the episodes
            under way cannot be restored, the next step is a reset step.
        render: `() -> [H, W, 3]`, the first environment's screen, where that is not its
            observation. Call it outside `jit`.
        draw: `state -> [H, W, 3]`, likewise, where the screen follows from the state. It gives None
            if this machine cannot draw it.
        positions: `state -> [N, 2]`, each agent's row and column in a grid, for analysis only.
            A run's `coverage` counts them.
        measures: `state -> {name: [N]}`, numbers that episodes.csv keeps as each episode ends.
        count_keys: `state -> [N, ...]`, equal only where two states are to count as one. A bonus
            finds them in its transitions, and the agent does not see them.
        picture: one observation as a uint8 grey frame [H, W], for the bonuses that model pixels.
        picture_levels: the number of greys that tells its parts apart, if that is known.
        has_frames: whether an observation is uint8 frames [H, W, stack], with the newest last.
            If not, it is a float32 array of any shape.
        num_actions: how many discrete actions there are, or 0. A tuple makes them multi-discrete,
            with so many choices for each part.
        action_size: the length of a continuous action, or 0. Its entries are clipped to [−1, 1].
        frames_per_step: the emulator frames in one step of one environment.
        num_rooms: a bound on `TimeStep.room`, or 0 where there are no rooms.
        host_bytes: the memory that a seed needs outside JAX.
        demonstration: a route for self-imitation to draw on too. `from_route` sets it.
    """

    reset: Callable[[jax.Array], tuple[PyTree, TimeStep]]
    step: Callable[[PyTree, ArrayLike], tuple[PyTree, TimeStep]]
    resume: Callable[[PyTree], PyTree] = lambda state: state
    render: Callable[[], np.ndarray] | None = None
    draw: Callable[[PyTree], np.ndarray | None] | None = None
    positions: Callable[[PyTree], jax.Array] | None = None
    measures: Callable[[PyTree], dict[str, jax.Array]] | None = None
    count_keys: Callable[[PyTree], jax.Array] | None = None
    picture: Callable[[jax.Array], jax.Array] = lambda observation: observation[..., -1]
    picture_levels: int | None = None
    has_frames: bool = True
    num_envs: int
    num_actions: Any = 0
    action_size: int = 0
    observation_shape: tuple[int, ...]
    max_episode_steps: int
    frames_per_step: int = 1
    num_rooms: int = 0
    host_bytes: int = 0
    demonstration: Demonstration | None = None

    def __post_init__(self) -> None:
        if parts := checks.check_parts("num_actions", self.num_actions):
            object.__setattr__(self, "num_actions", parts)
        if bool(self.num_actions) == bool(self.action_size):
            raise InputError("Give num_actions for discrete actions, or else action_size.")

    def zero_actions(self, *shape: int) -> jax.Array:
        """Actions of that shape and the right dtype, to trace with."""
        if self.action_size:
            return jnp.zeros((*shape, self.action_size), jnp.float32)
        return jnp.zeros((*shape, *np.shape(self.num_actions)), jnp.int32)

    @property
    def has_plain_actions(self) -> bool:
        """Whether an action is one integer."""
        return not (self.action_size or np.ndim(self.num_actions))

    @property
    def observation_dtype(self) -> np.dtype:
        return np.dtype(np.uint8 if self.has_frames else np.float32)


def read_from(state: PyTree, reader: Callable[[PyTree], PyTree] | None) -> PyTree:
    """An environment's `positions`, `measures` or `count_keys`, or None if it does not know them.

    One that wraps another in a state of its own inherits readers that cannot read that.
    """
    try:
        return reader(state) if reader else None
    except AttributeError:
        return None


def first_timestep(observation: jax.Array) -> TimeStep:
    nowhere = jnp.zeros(len(observation), bool)
    return TimeStep(
        observation=observation,
        reward=nowhere.astype(jnp.float32),
        terminated=nowhere,
        truncated=nowhere,
        first=~nowhere,
        room=nowhere.astype(jnp.int32),
    )


def as_executed(actions: jax.Array) -> jax.Array:
    return jnp.clip(actions, -1, 1) if jnp.issubdtype(actions.dtype, jnp.floating) else actions


def transitions_to(
    outcome: TimeStep,
    observation: jax.Array,
    action: jax.Array,
    extras: PyTree = None,
    count_keys: tuple[PyTree, PyTree] = (None, None),
) -> Transition:
    """A reset step starts where it ends, so that not even a masked one spans two episodes."""
    before, key = tree_where(
        outcome.first, (outcome.observation, count_keys[1]), (observation, count_keys[0])
    )
    step = before, as_executed(action), outcome.observation, outcome.reward, outcome.terminated
    return Transition(*step, extras, key, count_keys[1])


def count_keys_of(env: Environment, before: PyTree, after: PyTree) -> tuple[PyTree, PyTree]:
    return read_from(before, env.count_keys), read_from(after, env.count_keys)


def uniform_actions(key: jax.Array, env: Environment, shape: tuple[int, ...]) -> jax.Array:
    shape = env.zero_actions(*shape).shape
    if env.action_size:
        return jax.random.uniform(key, shape, jnp.float32, -1, 1)
    return jax.random.randint(key, shape, 0, np.broadcast_to(env.num_actions, shape), jnp.int32)


def safe_actions(
    actions: ArrayLike, num_envs: int, num_actions: int
) -> tuple[jax.Array, jax.Array]:
    """The actions as int32, with 0 for any that is out of range, and which were in range."""
    checks.check_shape("actions", actions, (num_envs,))
    actions = checks.as_indices("actions", actions, num_actions)
    valid = checks.in_range(actions, num_actions)
    return jnp.where(valid, actions, 0), valid


def checked_actions(env: Environment, actions: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """As `safe_actions`, for any kind. A continuous one is clipped, and must be finite."""
    if env.has_plain_actions:
        return safe_actions(actions, env.num_envs, env.num_actions)
    if not env.action_size:
        checks.check_shape("actions", actions, (env.num_envs, len(env.num_actions)))
        kind = Actions.of(env.num_actions, None)
        valid = kind.are_in_range(actions := kind.checked(actions, 1, None))
        return jnp.where(valid[:, None], actions, 0), valid
    checks.check_shape("actions", actions, (env.num_envs, env.action_size))
    actions = checks.as_numbers("actions", actions, checks.FINITE).astype(jnp.float32)
    valid = ~jnp.isnan(actions).any(axis=1)
    return as_executed(jnp.where(valid[:, None], actions, 0)), valid
