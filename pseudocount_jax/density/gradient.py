"""Density models that learn each x by one step of an optimiser."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import (
    PyTree,
    all_finite,
    pytree_dataclass,
    strongly_typed,
    tree_where,
)
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import DensityModel, mask_for, screened
from pseudocount_jax.errors import InputError

if TYPE_CHECKING:
    import optax

LogProb = Callable[[PyTree, jax.Array], jax.Array]
# (state, xs [n, ...], mask [n]) -> (state, recodings)
Learn = Callable[[PyTree, jax.Array, jax.Array], tuple[PyTree, Recoding]]


@pytree_dataclass
class GradientState:
    params: PyTree
    optimiser: PyTree


def from_log_prob(
    log_prob: LogProb,
    init: Callable[[jax.Array], PyTree],
    optimiser: "optax.GradientTransformation",
    *,
    bin_volume: float | None = None,
) -> DensityModel:
    """Any differentiable model, which learns an x by one step up its log-probability.

    A step that would leave anything NaN or infinite is not taken, and its `Recoding` is NaN.

    >>> import optax
    >>> coin = from_log_prob(
    ...     lambda logits, x: jax.nn.log_softmax(logits)[x], lambda key: jnp.zeros(2), optax.sgd(1)
    ... )
    >>> state, recoding = coin.update(coin.init(jax.random.key(0)), 1)
    >>> round(float(jnp.exp(recoding.log_prob_after)), 4)  # the logistic function at 1
    0.7311

    Args:
        log_prob: `(params, x) -> log ρ(x)`. It may return an array of terms that sum to that,
            such as one for each pixel, which keeps small gains from being rounded away. It alone
            knows which x are possible: return NaN for any other.
        init: `key -> params`.
        optimiser: any from optax. Pseudo-counts grow only as its steps shrink.
        bin_volume: needed if x is floats. A count needs a probability mass, so ρ is the density
            times this volume of the xs that count as the same. Where that reaches 1, the bin is
            wider than the model's peak, and x is taken as wholly familiar, with a gain of 0.
    """
    if not hasattr(optimiser, "update"):
        raise InputError(f"optimiser must be one such as optax.sgd(0.01), not {optimiser!r}.")
    volume = checks.as_number(
        "bin_volume", 1 if bin_volume is None else bin_volume, checks.POSITIVE
    )

    def checked(name: str, xs: Any, mask: Any) -> jax.Array:
        xs = jnp.asarray(xs)
        if bin_volume is None and jnp.issubdtype(xs.dtype, jnp.inexact):
            raise InputError(
                f"{name} is {xs.dtype}, so log_prob must be a density, and a count needs a"
                " probability mass. Give bin_volume, the volume of the xs that count as the same."
            )
        return xs

    learn = learning_in_order(log_prob, optimiser, jnp.log(volume))
    return gradient_model(init, optimiser, jax.jit(learn), checked)


def learning_in_order(log_prob: LogProb, optimiser: Any, log_volume: jax.Array | float) -> Learn:
    def step(state: GradientState, item: tuple) -> tuple[GradientState, Recoding]:
        x, mask = item

        def loss(params: PyTree) -> tuple[jax.Array, jax.Array]:
            terms = log_prob(params, x)
            return -jnp.sum(terms), terms

        gradient, before = jax.grad(loss, has_aux=True)(state.params)
        changes, optimiser_state = optimiser.update(gradient, state.optimiser, state.params)
        params = jax.tree.map(
            lambda old, change: (old + change).astype(old.dtype), state.params, changes
        )
        after = log_prob(params, x)
        learnt = GradientState(params=params, optimiser=optimiser_state)

        log_mass, log_mass_after = (jnp.sum(terms) + log_volume for terms in (before, after))
        saturated = jnp.maximum(log_mass, log_mass_after) >= 0
        recoding = Recoding(
            log_prob=jnp.minimum(log_mass, 0),
            log_prob_after=jnp.minimum(jnp.where(saturated, log_mass, log_mass_after), 0),
            gain=jnp.where(saturated, 0, jnp.sum(after - before)),
        )
        valid = all_finite((x, before, after, learnt))
        return tree_where(valid & mask, learnt, state), screened(recoding, valid=valid, mask=mask)

    return lambda state, xs, mask: jax.lax.scan(step, state, (xs, mask))


def gradient_model(
    init_params: Callable[[jax.Array], PyTree],
    optimiser: Any,
    learn: Learn,
    checked: Callable[[str, Any, Any], jax.Array],
) -> DensityModel:
    """`checked(name, xs, mask)` refuses what is no x."""

    def init(key: jax.Array) -> GradientState:
        # Copies, so that donating the state cannot use up an array that `init_params` holds.
        params = jax.tree.map(jnp.copy, strongly_typed(init_params(key)))
        return GradientState(params=params, optimiser=optimiser.init(params))

    def update(state: GradientState, x: Any) -> tuple[GradientState, Recoding]:
        state, recodings = learn(state, checked("x", x, True)[None], jnp.ones(1, bool))
        return state, jax.tree.map(lambda leaf: leaf[0], recodings)

    def update_many(state: PyTree, xs: Any, mask: Any = None) -> tuple[GradientState, Recoding]:
        mask = mask_for(xs, mask)
        return learn(state, checked("xs", xs, mask), mask)

    return DensityModel(init, update, lambda state, x: update(state, x)[1], update_many)
