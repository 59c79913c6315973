"""Refuses what the functions given to `from_functions` return wrongly, and names which it was."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError


def check_signatures(init: Callable, act: Callable, learn: Callable, has_memory: bool) -> None:
    for name, function, arguments in (
        ("init", init, ["key", "observation"]),
        ("act", act, ["state", "key", "observations", *["hidden"] * has_memory]),
        ("learn", learn, ["state", "key", "rollout"]),
    ):
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError as error:
            raise InputError(
                f"{name} must be a function {name}({', '.join(arguments)}), but: {error}."
            ) from None


def checked_decision(returned: Any, env: Environment, size: int, hidden: Any) -> tuple:
    """(actions, extras, the next memory or None)."""
    names = ["actions", "extras", *["hidden"] * (hidden is not None)]
    actions, extras, *memory = checks.as_results("act", returned, *names)
    like = env.zero_actions(size)
    checks.check_shape("The actions that act returns", actions, like.shape)
    actions, kind = jnp.asarray(actions), jnp.floating if env.action_size else jnp.integer
    if not jnp.issubdtype(actions.dtype, kind):
        raise InputError(f"The actions that act returns must be {like.dtype}, not {actions.dtype}.")
    extras = checks.as_arrays("The extras that act returns", extras)
    for path, leaf in jax.tree.leaves_with_path(extras):
        if leaf.shape[:1] != (size,):
            raise InputError(
                f"The extras that act returns must be [{size}, ...], with a row for each"
                f" environment, but extras{jax.tree_util.keystr(path)} is {list(leaf.shape)}."
            )
    for after in memory:
        checks.check_shape("The hidden that act returns", after, hidden.shape)
    return actions.astype(like.dtype), extras, jnp.float32(*memory) if memory else None


def checked_lesson(returned: Any, before: PyTree) -> tuple[PyTree, dict[str, jax.Array]]:
    state, logs = checks.as_results("learn", returned, "state", "logs")
    checks.check_same_types("The state that learn returns", state, before)
    if not isinstance(logs, Mapping):
        raise InputError(f"The logs that learn returns must be a dict, such as {{}}, not {logs!r}.")
    for name, value in logs.items():
        if not isinstance(name, str) or np.shape(value) or value is None:
            raise InputError(
                f"The logs that learn returns must be single numbers, by name, but {name!r} has"
                f" shape {list(np.shape(value))}. Take its mean."
            )
    return state, {name: jnp.float32(value) for name, value in logs.items()}
