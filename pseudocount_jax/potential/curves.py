"""Measuring a long history at chosen steps, in memory that does not grow with it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import check_size, is_traced
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.errors import InputError

RECORDS_PER_DECADE = 20


@pytree_dataclass
class Curve:
    """[records] the potential after `step` steps. Standard errors are 0 if nothing was sampled."""

    step: jax.Array
    potential: jax.Array
    standard_error: jax.Array


def record_steps(steps: int, at: ArrayLike | None = None) -> np.ndarray:
    """`at`, checked. By default, log-spaced steps with every power of ten and the last."""
    if at is None:
        last = check_size("The number of steps", steps)
        spaced = 10 ** np.arange(0, np.log10(last), 1 / RECORDS_PER_DECADE)
        return np.unique(np.r_[spaced.round(), last]).astype(np.int32)
    if not is_traced(at):
        at = np.asarray(at)
        is_list = at.ndim == 1 and at.size and at.dtype.kind in "iu"
        if is_list and at[0] >= 0 and at[-1] <= steps and (at[1:] > at[:-1]).all():
            return at.astype(np.int32)
    raise InputError(f"at must be a concrete, rising list of whole numbers from 0 to {steps}.")


def measured_at(
    at: np.ndarray,
    step: Callable[[jax.Array, PyTree], PyTree],
    measure: Callable[[jax.Array, PyTree], Any],
    state: PyTree,
) -> tuple[PyTree, Any]:
    """Repeats `step(time, state)`, and stacks `measure(time, state)` after each of `at` steps."""

    def stretch(state: PyTree, span: jax.Array) -> tuple[PyTree, Any]:
        state = jax.lax.fori_loop(span[0], span[1], step, state)
        return state, measure(span[1], state)

    return jax.lax.scan(stretch, state, jnp.asarray(np.c_[np.r_[0, at[:-1]], at], jnp.int32))
