"""Models with a number for each state, or for each state-action pair."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import DensityModel, screened
from pseudocount_jax.density.discrete import Space, discrete_model, recode_counts
from pseudocount_jax.errors import InputError


@pytree_dataclass
class CountsState:
    counts: jax.Array  # [states] int32, flat
    total: jax.Array  # [] int32


@pytree_dataclass
class StepSizeState:
    probs: jax.Array  # [states] float32, flat
    lost: jax.Array  # [states] what rounding left out of `probs`, which late steps fall below
    total: jax.Array  # [] int32


def empirical(num_states: int | tuple[int, ...]) -> DensityModel:
    """The empirical distribution N(x)/n, whose pseudo-count is the real count.

    It is uniform before the first observation. While it has seen one state only, that state has
    ρ = ρ′ = 1, and so an infinite pseudo-count.

    >>> import pseudocount_jax as pc
    >>> model = empirical((3, 2))  # pairs of 3 states and 2 actions
    >>> pairs = jnp.array([[0, 1], [2, 0], [0, 1]])
    >>> state, _ = model.update_many(model.init(jax.random.key(0)), pairs)
    >>> round(float(pc.pseudo_count(model.query(state, (0, 1)))), 4)
    2.0

    Args:
        num_states: x is an integer below this. Give (states, actions) to count pairs x = [s, a].
    """
    space = Space.of("num_states", num_states)
    return _count_model(space, np.zeros(space.shape))


def dirichlet(prior: ArrayLike) -> DensityModel:
    """The estimator (N(x) + φ(x))/(n + Σφ) of Corollary 1, whose pseudo-count is N(x) + φ(x).

    Args:
        prior: φ, as [states] weights. Give [states, actions] weights to count pairs x = [s, a].
    """
    weights = checks.as_weights("prior", prior)
    sizes = weights.shape if weights.ndim != 1 else len(weights)
    return _count_model(Space.of("The prior's shape", sizes), weights)


def step_size(
    num_states: int | tuple[int, ...], schedule: float | Callable[[jax.Array], Any]
) -> DensityModel:
    """The model ρₙ = (1 − αₙ)ρₙ₋₁ + αₙ·1{xₙ = x} of section 5, which starts uniform.

    An update costs time in proportion to the number of states.

    Args:
        num_states: as in `empirical`.
        schedule: αₙ in [0, 1], as a constant or a function of n = 1.0, 2.0, ... With `1 / n` this
            is the empirical distribution. A later α outside [0, 1] gives a NaN recoding.
    """
    space = Space.of("num_states", num_states)
    size = int(np.prod(space.shape))
    rate_at = schedule if callable(schedule) else lambda n: schedule
    with jax.ensure_compile_time_eval():
        first_rate = rate_at(jnp.float32(1))
        if not checks.is_traced(first_rate) and not 0 <= first_rate <= 1:
            raise InputError(f"Step sizes must lie in [0, 1], and the first is {first_rate}.")

    def init() -> StepSizeState:
        return StepSizeState(
            probs=jnp.full(size, 1 / size, jnp.float32),
            lost=jnp.zeros(size, jnp.float32),
            total=jnp.zeros((), jnp.int32),
        )

    def step(state: StepSizeState, x: jax.Array, learn: jax.Array) -> tuple[Any, Recoding]:
        rate = jnp.asarray(rate_at(state.total.astype(jnp.float32) + 1), jnp.float32)
        usable = (rate >= 0) & (rate <= 1)
        is_x = jnp.arange(size) == space.flat_index(x)
        own, others = jnp.where(is_x, state.probs, 0).sum(), jnp.where(is_x, 0, state.probs).sum()
        moved = rate * others
        recoding = Recoding(
            log_prob=-jnp.log1p(others / own),
            log_prob_after=-jnp.log1p((1 - rate) * others / (own + moved)),
            gain=jnp.log1p(moved / jnp.where(moved == 0, 1, own)),
        )
        # Kahan's compensated sum. Scaling `lost` too lets α = 1 forget everything exactly.
        change = jnp.where(is_x, moved, -rate * state.probs) + (1 - rate) * state.lost
        probs = state.probs + change
        learnt = StepSizeState(
            probs=probs, lost=change - (probs - state.probs), total=saturating_add(state.total, 1)
        )
        state = jax.tree.map(lambda new, old: jnp.where(learn & usable, new, old), learnt, state)
        return state, screened(recoding, valid=usable)

    return discrete_model(space, init, step)


def _count_model(space: Space, prior: np.ndarray) -> DensityModel:
    prior = prior.ravel()
    # Sums from both ends: the total minus one dominant weight would cancel.
    before, after = (np.r_[0, part[:-1].cumsum()] for part in (prior, prior[::-1]))
    priors = np.stack([prior, before + after[::-1]], axis=1).astype(np.float32)

    def init() -> CountsState:
        return CountsState(counts=jnp.zeros(len(prior), jnp.int32), total=jnp.zeros((), jnp.int32))

    def step(state: CountsState, x: jax.Array, learn: jax.Array) -> tuple[CountsState, Recoding]:
        checks.check_shape("For one seed of this model, state.counts", state.counts, prior.shape)
        index = space.flat_index(x)
        count = state.counts[index]
        own_prior, others_prior = jnp.asarray(priors)[index]
        recoding = recode_counts(count + own_prior, state.total - count + others_prior, len(prior))
        state = CountsState(
            counts=state.counts.at[index].set(saturating_add(count, learn)),
            total=saturating_add(state.total, learn),
        )
        return state, recoding

    return discrete_model(space, init, step)
