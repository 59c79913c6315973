"""A whole bonus from the two functions that are particular to it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax import _checks
from pseudocount_jax._pytree import PyTree, strongly_typed, tree_where
from pseudocount_jax.bonus.base import Transition, TransitionBonus
from pseudocount_jax.bonus.screening import are_sound, batch_shape
from pseudocount_jax.bonus.transitions import checked
from pseudocount_jax.bonus.unread import by_name
from pseudocount_jax.bonus.wrapping import Result, with_both_updates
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

    def one_step(state: PyTree, steps: Transition, mask: jax.Array, first: Any) -> Result:
        is_finite = are_sound(steps, 1)
        steps = tree_where(is_finite, steps, jax.tree.map(jnp.zeros_like, steps))
        result = step(state, steps, mask & is_finite, first)
        after, reward, info = _checks.as_results("step", result, "state", "reward", "info")
        _checks.check_same_types("The state that step returns", after, state)
        _checks.check_shape("The reward that step returns", reward, mask.shape)
        reward = jnp.where(mask & is_finite, reward, 0).astype(jnp.float32)
        return strongly_typed(after), reward, info

    def learn(rank: int, state: PyTree, steps: Transition, mask: Any, first: Any) -> Result:
        state, steps = jax.lax.stop_gradient((state, _as_arrays(steps)))
        shape = batch_shape(steps, rank)
        mask = _checks.as_flags("mask", mask, shape)
        first = None if first is None else _checks.as_flags("first", first, shape)
        if rank == 1:
            return jax.lax.stop_gradient(one_step(state, steps, mask, first))

        def advance(state: PyTree, row: tuple) -> tuple[PyTree, tuple]:
            state, reward, info = one_step(state, *row)
            return state, (reward, info)

        state, (reward, info) = jax.lax.scan(advance, state, (steps, mask, first))
        return jax.lax.stop_gradient((state, reward, info))

    def query(state: PyTree, steps: Transition) -> jax.Array:
        nowhere = jnp.zeros(batch_shape(_as_arrays(steps), 1), bool)
        _, reward, _ = learn(1, state, steps, None, nowhere)
        return reward

    return TransitionBonus(*with_both_updates(init, learn, query))


def _as_arrays(steps: Any) -> Transition:
    return jax.tree.map(jnp.asarray, by_name(checked(steps)))
