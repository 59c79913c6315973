"""An `Environment` from the pure `reset` and `step` of one environment."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, strongly_typed, tree_where
from pseudocount_jax._xla.turns import most_of_any_seed
from pseudocount_jax.bonus.memory import with_rows
from pseudocount_jax.envs.base import Environment, TimeStep, checked_actions, first_timestep
from pseudocount_jax.envs.pictures import with_picture
from pseudocount_jax.errors import InputError


@pytree_dataclass
class FunctionsState:
    inner: PyTree  # the environments' own, [N, ...]
    steps: jax.Array  # [N] int32, taken in this episode
    ended: jax.Array  # [N] bool
    key: jax.Array


def from_functions(
    reset: Callable[[jax.Array], tuple[PyTree, jax.Array]],
    step: Callable[[jax.Array, Any, jax.Array], tuple],
    num_envs: int,
    *,
    max_episode_steps: int,
    num_actions: int | tuple[int, ...] = 0,
    action_size: int = 0,
    draw: Callable[[Any], np.ndarray | None] | None = None,
    position: Callable[[Any], jax.Array] | None = None,
    measures: Callable[[Any], dict[str, jax.Array]] | None = None,
    count_key: Callable[[Any], jax.Array] | None = None,
    picture: Callable[[jax.Array], jax.Array] | None = None,
    picture_levels: int | None = None,
    slow_reset: bool = False,
) -> Environment:
    """N copies of an environment that is written for one, and that does not reset itself.

    This adds the reset steps, cuts episodes short, and shows each one's true last observation.
    Observations are cast to float32, so make categories one-hot.

    >>> def reset(key):
    ...     return 0, jnp.zeros(1)
    >>> def step(key, place, action):
    ...     place += action
    ...     return place, jnp.array([place / 3]), place == 3, place == 3
    >>> env = from_functions(reset, step, num_envs=4, num_actions=2, max_episode_steps=10)
    >>> state, timestep = env.reset(jax.random.key(0))
    >>> timestep.observation.shape
    (4, 1)

    Args:
        reset: `key -> (state, observation)`.
        step: `(key, state, action) -> (state, observation, reward, terminated)`. It may return
            `truncated` as a fifth value.
        num_envs: N.
        max_episode_steps: the steps after which an episode is cut short.
        num_actions: how many discrete actions there are, or a tuple for multi-discrete. Or give:
        action_size: the length of a continuous action, whose entries lie in [−1, 1].
        draw: `state -> uint8 [H, W, 3]`, for `evaluate`'s GIF. It is called outside `jit`.
        position: `state -> [2]`, the row and column of an agent in a grid, for `evaluate`'s map
            and a run's `coverage`.
        measures: `state -> {name: number}`. episodes.csv keeps those of each episode's last state.
        count_key: `state -> array`, which a bonus may count by, and the agent does not see.
        picture: as in `Environment`. By default an observation is drawn as one row.
        picture_levels: likewise.
        slow_reset: reset only the environments whose episodes ended, one after another. That is
            faster where a reset costs many steps, and changes no result.
    """
    num_envs = checks.check_size("num_envs", num_envs)
    limit = checks.check_size("max_episode_steps", max_episode_steps)

    def reset_one(key: jax.Array) -> tuple[PyTree, jax.Array]:
        state, observation = checks.as_results("reset", reset(key), "state", "observation")
        return strongly_typed(state), _as_observation(observation)

    def step_one(key: jax.Array, state: PyTree, action: jax.Array) -> tuple:
        result = step(key, state, action)
        result = (*result, False) if isinstance(result, tuple) and len(result) == 4 else result
        names = "state", "observation", "reward", "terminated", "[truncated]"
        after, observation, *scalars = checks.as_results("step", result, *names)
        checks.check_same_types("The state that step returns", after, state)
        checks.check_shape("The observation of step", observation, shape)
        for name, value in zip(names[2:], scalars, strict=True):
            checks.check_shape(f"The {name} of step", value, ())
        reward, *flags = scalars
        flags = [jnp.asarray(flag, bool) for flag in flags]
        return strongly_typed(after), _as_observation(observation), jnp.float32(reward), *flags

    def reset_all(key: jax.Array) -> tuple[FunctionsState, TimeStep]:
        keys = jax.random.split(key, num_envs + 1)
        inner, observation = jax.vmap(reset_one)(keys[1:])
        steps = jnp.zeros(num_envs, jnp.int32)
        state = FunctionsState(inner=inner, steps=steps, ended=steps > 0, key=keys[0])
        return state, first_timestep(observation)

    def with_resets(resetting: jax.Array, keys: jax.Array, stepped: tuple) -> tuple:
        if not slow_reset:
            return jax.lax.cond(
                most_of_any_seed(resetting.any()),  # in most steps, none is due
                lambda stepped: tree_where(resetting, jax.vmap(reset_one)(keys), stepped),
                lambda stepped: stepped,
                stepped,
            )
        due = jnp.nonzero(resetting, size=num_envs, fill_value=num_envs)[0]

        def reset_next(turn: jax.Array, stepped: tuple) -> tuple:
            fresh = jax.tree.map(lambda leaf: leaf[None], reset_one(keys[due[turn] % num_envs]))
            return with_rows(stepped, due[turn][None], fresh, due[turn][None] < num_envs)

        return jax.lax.fori_loop(0, most_of_any_seed(resetting.sum()), reset_next, stepped)

    def step_all(state: FunctionsState, actions: ArrayLike) -> tuple[FunctionsState, TimeStep]:
        actions, valid = checked_actions(env, actions)
        keys, resetting = jax.random.split(state.key, num_envs + 1), state.ended
        inner, observation, reward, terminated, truncated = jax.vmap(step_one)(
            keys[1:], state.inner, actions
        )
        inner, observation = with_resets(resetting, keys[1:], (inner, observation))
        steps = jnp.where(resetting, 0, state.steps + 1)
        timestep = TimeStep(
            observation=observation,
            reward=jnp.where(valid, jnp.where(resetting, 0, reward), jnp.nan),
            terminated=terminated & ~resetting,
            truncated=(truncated | (steps >= limit)) & ~terminated & ~resetting,
            first=resetting,
            room=jnp.zeros(num_envs, jnp.int32),
        )
        return FunctionsState(inner=inner, steps=steps, ended=timestep.last, key=keys[0]), timestep

    def draw_first(state: FunctionsState) -> np.ndarray | None:
        return draw(jax.tree.map(lambda leaf: leaf[0], state.inner)) if draw else None

    shape = jax.eval_shape(lambda: reset_one(jax.random.key(0))[1]).shape

    def of_each(reader: Callable[[Any], Any] | None) -> Callable[[FunctionsState], Any] | None:
        if reader is None:
            return None
        jax.eval_shape(lambda: reader(reset_one(jax.random.key(0))[0]))  # so that a fault shows now
        return lambda state: jax.vmap(reader)(state.inner)

    env = Environment(
        reset=reset_all,
        step=step_all,
        draw=draw_first if draw else None,
        positions=(lambda state: jax.vmap(position)(state.inner)) if position else None,
        measures=of_each(measures),
        count_keys=of_each(count_key),
        has_frames=False,
        num_envs=num_envs,
        num_actions=num_actions,
        action_size=action_size,
        observation_shape=shape,
        max_episode_steps=limit,
    )
    if picture:
        return dataclasses.replace(env, picture=picture, picture_levels=picture_levels)
    return with_picture(env)


def _as_observation(observation: Any) -> jax.Array:
    if isinstance(observation, dict | tuple):
        raise InputError(
            f"An observation must be one array, not a {type(observation).__name__}. Join its parts"
            " with jnp.concatenate."
        )
    return jnp.asarray(observation, jnp.float32)
