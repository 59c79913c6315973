"""Checks what a user's factories make. Nothing is computed but shapes, except where noted."""

import contextlib
import dataclasses
import inspect
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.checks import as_arrays, as_results, check_same_types
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.agents import Agent, Metrics
from pseudocount_jax.agents.networks import check_only_params
from pseudocount_jax.bonus import Bonus, Transition
from pseudocount_jax.bonus.diagnostics import scalars_of
from pseudocount_jax.bonus.wrapping import reads_transitions
from pseudocount_jax.envs import Environment, TimeStep
from pseudocount_jax.errors import InputError, is_from_users_code
from pseudocount_jax.parts.factories import users_code
from pseudocount_jax.parts.part import Part
from pseudocount_jax.runs.own_parts.hosting import hosted
from pseudocount_jax.runs.states import named_leaves

_SIZES = ("num_envs", "max_episode_steps", "frames_per_step")


class _Calls:
    """Calls a part's functions, so that their errors keep a traceback and ours name the part."""

    def __init__(self, part: Part) -> None:
        self._names = " and ".join(part.factories)

    def __call__(self, form: str, function: Callable, *args: Any, **kwargs: Any) -> Any:
        if not self._names:
            return function(*args, **kwargs)
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except TypeError as error:
            raise InputError(f"It must have a function {form}, but: {error}.") from None
        with users_code(self._names):
            return function(*args, **kwargs)


@contextlib.contextmanager
def _checking(part: Part) -> Iterator[_Calls]:
    try:
        yield _Calls(part)
    except InputError as error:
        if not part.factories or is_from_users_code(error):
            raise
        raise InputError(f"What {part.title} made is refused. {error}") from None


def check_env(part: Part, env: Environment, num_envs: int, key: jax.Array) -> PyTree:
    """Call it under `jax.eval_shape`, like the next two. Returns the environment's state."""
    with _checking(part) as call:
        actions = ["action_size"] if env.action_size else ["num_actions"] * env.has_plain_actions
        for name in (*_SIZES, *actions):
            if not isinstance(size := getattr(env, name), numbers.Integral) or size < 1:
                raise InputError(f"Its {name} must be a whole number of at least 1, not {size!r}.")
        if env.num_envs != num_envs:
            raise InputError(f"It was asked for {num_envs} environments, and has {env.num_envs}.")
        returned = call("reset(key)", env.reset, key)
        state, timestep = as_results("reset", returned, "state", "timestep")
        _check_timestep("reset", timestep, env)
        returned = call("step(state, actions)", env.step, state, env.zero_actions(num_envs))
        after, timestep = as_results("step", returned, "state", "timestep")
        _check_timestep("step", timestep, env)
        check_same_types("The state that step returns", after, state)
        picture = call("picture(observation)", env.picture, timestep.observation[0])
        if (np.ndim(picture), jnp.result_type(picture)) != (2, jnp.uint8):
            raise InputError(
                f"Its picture must be uint8 [H, W], not {_kind(picture)}. Frames are [H, W, stack],"
                " so give a single one a last axis of 1."
            )
    return state


def check_bonus(
    part: Part, bonus: Bonus, like: Transition, shape: tuple[int, int], key: jax.Array
) -> tuple[PyTree, dict[str, jax.Array]]:
    """For a rollout of `shape`. Returns the bonus's arrays, and the numbers that it reports."""
    transitions = jax.tree.map(lambda leaf: jnp.zeros((*shape, *leaf.shape), leaf.dtype), like)
    rollout = transitions if reads_transitions(bonus) else transitions.observation
    one_step = jax.tree.map(lambda leaf: leaf[0], rollout)
    example, flags = jax.tree.map(lambda leaf: leaf[0], one_step), jnp.ones(shape, bool)
    with _checking(part) as call:
        form = "init(key, example, *, num_envs=None)"
        state = as_arrays("Its state", call(form, bonus.init, key, example, num_envs=shape[1]))
        form = "update_many(state, items, mask=None, *, first=None)"
        returned = call(form, bonus.update_many, state, rollout, flags, first=flags)
        after, reward, info = as_results("update_many", returned, "state", "reward", "info")
        _check_array("The reward of update_many", reward, shape, np.float32)
        check_same_types("The state that update_many returns", after, state)
        reward = call("query(state, items)", bonus.query, state, one_step)
        _check_array("The reward of query", reward, shape[1:], np.float32)
        if part.factories:  # as the agent will call it
            in_run = hosted(bonus, shape[1])
            arrays = in_run.init(key, like, num_envs=shape[1])
            call(form, in_run.update_many, arrays, transitions, flags, first=flags)
        return named_leaves(state), scalars_of(info, shape)


def check_agent(part: Part, agent: Agent, key: jax.Array) -> tuple[PyTree, Metrics]:
    """Returns the agent's arrays, and a step's metrics."""
    with _checking(part) as call:
        state = call("init(key)", agent.init, key)
        after, metrics = as_results(
            "step", call("step(state)", agent.step, state), "state", "metrics"
        )
        check_same_types("The state that step returns", after, state)
        return named_leaves(state), metrics


def check_network(part: Part, network: nn.Module, env: Environment, key: jax.Array) -> None:
    if not isinstance(network, nn.Module):
        raise InputError(
            f"{part.title} must return a flax.linen module, such as nn.Dense(64), not {network!r}."
        )
    with _checking(part) as call:
        for batch in (3, 5):  # either alone could be some other axis by chance
            seen = jnp.zeros((batch, *env.observation_shape), env.observation_dtype)
            features, variables = call(
                "__call__(observations)", network.init_with_output, key, seen
            )
            is_matrix = getattr(features, "ndim", 0) == 2 and len(features) == batch
            if not (is_matrix and jnp.issubdtype(features.dtype, jnp.floating)):
                raise InputError(
                    f"From observations {_kind(seen)} it must give one array of floats [{batch},"
                    f" features], not {_kind(features)}. Flatten with x.reshape(len(x), -1), and"
                    " leave the heads to the agent."
                )
        check_only_params(variables)


def check_frames_are_a_stack(part: Part, env: Environment) -> None:
    """A replay keeps only the last plane, so colours would be lost. This runs `reset`."""
    if env.has_frames and env.observation_shape[-1] > 1:
        frames = np.asarray(jax.jit(env.reset)(jax.random.key(0))[1].observation)
        if (frames != frames[..., :1]).any():
            raise InputError(
                f"{part.title} has_frames, so a replay takes its planes for a stack in time, which"
                " an episode's first frame fills. They differ there. For colours or features, give"
                " float32 observations and has_frames=False."
            )


def _check_timestep(function: str, timestep: Any, env: Environment) -> None:
    if not isinstance(timestep, TimeStep):
        raise InputError(
            f"{function} must return a pc.envs.TimeStep, not {type(timestep).__name__}."
        )
    each = (env.num_envs,)
    _check_array(
        f"The observation of {function}",
        timestep.observation,
        (*each, *env.observation_shape),
        env.observation_dtype,
        f" That follows from its observation_shape, and from has_frames={env.has_frames}: frames"
        " are uint8, and anything else is float32.",
    )
    dtypes = {"reward": np.float32, "room": np.int32}
    for field in dataclasses.fields(TimeStep)[1:]:
        name, dtype = f"The {field.name} of {function}", dtypes.get(field.name, bool)
        _check_array(name, getattr(timestep, field.name), each, dtype)


def _check_array(name: str, array: Any, shape: tuple, dtype: Any, advice: str = "") -> None:
    if _kind(array) != (wanted := f"{np.dtype(dtype)}{list(shape)}"):
        raise InputError(f"{name} must be {wanted}, not {_kind(array)}.{advice}")


def _kind(array: Any) -> str:
    if not hasattr(array, "shape"):
        return f"a {type(array).__name__}"
    return f"{jnp.result_type(array)}{list(array.shape)}"
