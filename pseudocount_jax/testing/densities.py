"""The check that our own density models pass."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax.counts import Recoding
from pseudocount_jax.density import DensityModel
from pseudocount_jax.errors import InputError
from pseudocount_jax.testing.promises import (
    require,
    require_close,
    require_same_types,
    stacked,
)

_ROUNDING = 8 * float(np.finfo(np.float32).eps)


def check_density_model(
    model: DensityModel, xs: ArrayLike, *, space: ArrayLike | None = None, rtol: float = 1e-3
) -> None:
    """Raises an `AssertionError` that names the first promise of `DensityModel` that is broken.

    It holds several states at once, so give it a small model. Whether learning x makes it more
    probable is no such promise: see `pc.theory.check_learning_positive`.

    >>> import pseudocount_jax as pc
    >>> check_density_model(pc.density.dirichlet([1, 1, 1]), [0, 2, 2, 1], space=[0, 1, 2])

    Args:
        model: the model to check.
        xs: [n, ...], four or more xs to learn in order.
        space: [k, ...], every possible x, to check that their probabilities sum to 1.
        rtol: the relative difference allowed between two ways to one number.
    """
    xs, key = jnp.asarray(xs), jax.random.key(0)
    if not xs.ndim or len(xs) < 4:
        raise InputError(f"xs must hold four or more xs, not shape {list(xs.shape)}.")
    start = model.init(key)
    update, query, update_many = map(jax.jit, (model.update, model.query, model.update_many))
    states, recodings = [start], []
    for x in xs:
        state, recoding = update(states[-1], x)
        require_same_types(state, start)
        require_close("query must give the answer of update", query(states[-1], x), recoding, rtol)
        _check_recoding(recoding, query(state, x).log_prob, rtol)
        states.append(state)
        recodings.append(recoding)
    if space is not None:
        query_all = jax.jit(jax.vmap(model.query, (None, 0)))
        for state in states:
            total = jnp.exp(query_all(state, jnp.asarray(space)).log_prob).sum()
            require(abs(total - 1) <= rtol, f"The probabilities must sum to 1, not {total}")

    everything, some = jnp.ones(len(xs), bool), jnp.arange(len(xs)) % 3 != 1
    in_turn = states[-1], stacked(recodings)
    together = update_many(start, xs, everything)
    require_close("update_many must equal one update after another", together, in_turn, rtol)
    state, masked = update_many(start, xs, some)
    kept = start
    for x in xs[some]:
        kept = update(kept, x)[0]
    require_close("A masked x must teach nothing", state, kept, rtol)
    require((masked.gain[~some] == 0).all(), "A masked x must have a gain of 0")
    seeds = stacked([(start, xs[::-1], some), (start, xs, everything)])
    second = jax.tree.map(lambda leaf: leaf[1], jax.jit(jax.vmap(model.update_many))(*seeds))
    require_close("A vmapped seed must equal that seed alone", second, together, rtol)


def _check_recoding(recoding: Recoding, log_prob_after: jax.Array, rtol: float) -> None:
    before, after, gain = recoding.log_prob, recoding.log_prob_after, recoding.gain
    is_scalar = all(np.shape(part) == () for part in (before, after, gain))
    require(is_scalar, "A Recoding's fields must be single numbers")
    require(before <= _ROUNDING, f"log_prob must be that of a mass, at most 0, not {before}")
    require_close("log_prob_after must be log_prob once x is learnt", after, log_prob_after, rtol)
    slack = _ROUNDING * (1 + abs(before)) + rtol * abs(gain)
    require(
        gain == after - before or abs(gain - (after - before)) <= slack,
        f"The gain must be log_prob_after − log_prob, {after - before}, not {gain}",
    )
