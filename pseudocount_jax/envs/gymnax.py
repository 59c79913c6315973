"""gymnax's environments, behind our interface."""

import dataclasses
import math
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import check_size
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, strongly_typed, tree_where
from pseudocount_jax._common.readers import (
    count,
)
from pseudocount_jax._xla import threefry
from pseudocount_jax.envs.base import (
    Environment,
    TaskConfig,
    TimeStep,
    checked_actions,
    first_timestep,
)
from pseudocount_jax.envs.gymnax_names import find_gymnax, import_gymnax
from pseudocount_jax.envs.gymnax_screens import GRID_WORLDS, screen_of
from pseudocount_jax.envs.gymnax_views import view_of
from pseudocount_jax.errors import InputError

_OWNERS = {"deep_sea_size": "DeepSea-bsuite", "memory_length": "MemoryChain-bsuite"}
_POSITIONS = {
    **dict.fromkeys(GRID_WORLDS, lambda state: state.inner.pos),
    "DeepSea-bsuite": lambda state: jnp.stack([state.inner.row, state.inner.column], axis=1),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class GymnaxConfig(TaskConfig):
    """A setting that is None keeps gymnax's own value.

    Attributes:
        deep_sea_size: DeepSea's rows (8).
        memory_length: steps for which MemoryChain's bit must be kept (5).
    """

    deep_sea_size: Annotated[int, count(2, 200)] | None = None
    memory_length: Annotated[int, count(1, 990)] | None = None


@pytree_dataclass
class GymnaxState:
    inner: PyTree  # gymnax's states, [N, ...]
    observation: jax.Array  # gymnax's; where `ended`, the next episode's first
    ended: jax.Array  # [N] bool
    key: jax.Array


def gymnax(name: str, num_envs: int, config: GymnaxConfig | None = None) -> Environment:
    """One of gymnax's environments, for our agents.

    Observations are float32. A vector's bounded coordinates are scaled to [−1, 1], a discrete
    observation is one-hot, and a grid is as gymnax gives it. A continuous action's [−1, 1] spans
    its bounds. As everywhere here, an episode's end is followed by a reset step. To add a bonus
    to an agent of your own, see `pc.wrappers.gymnax`.

    Args:
        name: such as "MountainCar-v0", "DeepSea-bsuite" or "Breakout-MinAtar".
        num_envs: the environments of each seed.
        config: the episode limit, and DeepSea's size.
    """
    num_envs = check_size("num_envs", num_envs)
    env, params = _make(name := find_gymnax(name), config or GymnaxConfig())
    space = env.action_space(params)
    is_discrete = hasattr(space, "n")
    given = jax.eval_shape(lambda: env.reset(jax.random.key(0), params)[0])
    view = view_of(env.observation_space(params), given.shape)

    def reset(key: jax.Array) -> tuple[GymnaxState, TimeStep]:
        keys = jax.random.split(key, num_envs + 1)
        observation, inner = jax.vmap(lambda key: env.reset(key, params))(keys[1:])
        state = GymnaxState(
            inner=strongly_typed(inner),
            observation=strongly_typed(observation),
            ended=jnp.zeros(num_envs, bool),
            key=keys[0],
        )
        return state, first_timestep(jax.vmap(view.show)(observation))

    def step(state: GymnaxState, actions: ArrayLike) -> tuple[GymnaxState, TimeStep]:
        actions, valid = checked_actions(made, actions)
        if not is_discrete:
            low, high = (
                jnp.asarray(side, jnp.float32).reshape(1, -1) for side in (space.low, space.high)
            )
            actions = (high + low + actions * (high - low)) / 2
        key, keys = threefry.split(state.key, num_envs)
        observation, inner, reward, terminated, truncated, info = jax.vmap(
            lambda *args: env.step(*args, params)
        )(keys, state.inner, actions)
        inner = jax.tree.map(lambda new, old: new.reshape(old.shape), inner, state.inner)
        reward = reward.reshape(num_envs)
        # gymnax has already reset those that ended, so their reset step only shows it.
        resting = state.ended
        inner, observation = tree_where(
            resting, (state.inner, state.observation), (inner, observation)
        )
        shown = tree_where(resting, observation, info["final_observation"])
        timestep = TimeStep(
            observation=jax.vmap(view.show)(shown),
            reward=jnp.where(valid, jnp.where(resting, 0, reward), jnp.nan).astype(jnp.float32),
            terminated=terminated & ~resting,
            truncated=truncated & ~terminated & ~resting,
            first=resting,
            room=jnp.zeros(num_envs, jnp.int32),
        )
        state = GymnaxState(inner=inner, observation=observation, ended=timestep.last, key=key)
        return state, timestep

    screen = screen_of(name, env, params)
    made = Environment(
        reset=reset,
        step=step,
        draw=(lambda state: screen(state.inner)) if screen else None,
        # Where an episode has just ended, gymnax already holds the next one's start.
        positions=_POSITIONS.get(name),
        picture=view.picture,
        picture_levels=view.levels,
        num_envs=num_envs,
        num_actions=int(space.n) if is_discrete else 0,
        action_size=0 if is_discrete else math.prod(space.shape),
        observation_shape=jax.eval_shape(view.show, given).shape,
        has_frames=False,
        max_episode_steps=int(params.max_steps_in_episode),
    )
    return made


def _make(name: str, config: GymnaxConfig) -> tuple[Any, Any]:
    for own, owner in _OWNERS.items():
        if getattr(config, own) and name != owner:
            raise InputError(f"`{own}` is no setting of {name}. Leave it out.")
    options = {"size": config.deep_sea_size} if config.deep_sea_size else {}
    env, params = import_gymnax(name).make(name, **options)
    if config.memory_length:
        params = params.replace(memory_length=config.memory_length)
    if config.max_episode_steps:
        params = params.replace(max_steps_in_episode=config.max_episode_steps)
    return env, params
