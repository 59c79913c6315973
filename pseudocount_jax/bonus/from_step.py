"""A whole bonus from the two functions that are particular to it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, strongly_typed
from pseudocount_jax.bonus.base import Transition, TransitionBonus
from pseudocount_jax.bonus.building import batch_shape, build
from pseudocount_jax.bonus.transitions import checked
from pseudocount_jax.bonus.unread import by_name
from pseudocount_jax.bonus.wrapping import Answer, Result
from pseudocount_jax.errors import InputError


def from_step(
    start: Callable[[jax.Array, Transition, Any], PyTree],
    step: Callable[[Any, Transition, jax.Array, Any], Result],
) -> TransitionBonus:
    """A `TransitionBonus` from how it starts, and what it does in one step of N environments.

    This adds `update_many`, and a `query` that takes the step and drops the new state. It pays
    nothing where `mask` is false, masks a transition that holds a NaN or an infinity, and lets no
    gradient through. `step` must itself learn nothing from what is masked.

    >>> def start(key, transition, num_envs):
    ...     return jnp.zeros(4)  # how often each action was taken
    >>> def step(counts, transitions, mask, first):
    ...     reward = 1 / jnp.sqrt(1 + counts[transitions.action])
    ...     return counts.at[transitions.action].add(mask), reward, {"most": counts.max()}
    >>> bonus = from_step(start, step)

    Args:
        start: `(key, transition, num_envs) -> state`, from one example.
        step: `(state, transitions, mask, first) -> (state, reward, info)`. `mask`, `first` and
            `reward` are [N]. `first` and `num_envs` are None if the caller left them out, which
            our agents and wrappers never do. A run logs the numbers in `info`.
    """
    if not (callable(start) and callable(step)):
        raise InputError(f"from_step takes two functions, not {start!r} and {step!r}.")

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        return strongly_typed(start(key, _as_arrays(observation), num_envs))

    def one_step(state: PyTree, row: tuple) -> tuple[PyTree, tuple]:
        after, reward, info = checks.as_results(
            "step", step(state, *row), "state", "reward", "info"
        )
        checks.check_same_types("The state that step returns", after, state)
        checks.check_shape("The reward that step returns", reward, row[1].shape)
        return strongly_typed(after), (jnp.asarray(reward, jnp.float32), info)

    def learn(state: PyTree, steps: Transition, mask: jax.Array, first: Any) -> Result:
        if len(mask) != 1:
            state, (reward, info) = jax.lax.scan(one_step, state, (steps, mask, first))
            return state, reward, info
        # Outside jit, a loop would be compiled at every call.
        state, results = one_step(state, jax.tree.map(lambda leaf: leaf[0], (steps, mask, first)))
        reward, info = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], results)
        return state, reward, info

    def score(state: PyTree, steps: Transition) -> Answer:
        everywhere = jnp.ones(batch_shape(steps, 1), bool)
        return one_step(state, (steps, everywhere, ~everywhere))[1]

    return TransitionBonus(*build(init, lambda _, steps, *__: _as_arrays(steps), learn, score))


def _as_arrays(steps: Any) -> Transition:
    return jax.tree.map(jnp.asarray, by_name(checked(steps)))
