"""From a density model's probabilities to counts (Bellemare et al. 2016, section 3.1)."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common.checks import at_least_float32
from pseudocount_jax._common.pytree import pytree_dataclass


@pytree_dataclass
class Recoding:
    """What a density model thought of x before and after learning it. All fields share a shape.

    Attributes:
        log_prob: log ρ(x), before. ρ is a probability mass, never above 1.
        log_prob_after: log ρ′(x), after.
        gain: the prediction gain, log ρ′ − log ρ. The model works it out itself, because the
            difference of two float32 logarithms is 0 for a familiar x.
        overflow: for CTS, the share of x's pixels whose context was cut short, because they had no
            node left for it. None for a model that cannot run out.
    """

    log_prob: jax.Array
    log_prob_after: jax.Array
    gain: jax.Array
    overflow: jax.Array | None = None


def pseudo_count(recoding: Recoding) -> jax.Array:
    """The pseudo-count N̂ = ρ(1 − ρ′)/(ρ′ − ρ), equation 2.

    ρ = 0 gives 0. Otherwise a gain of 0 or less gives infinity, and so does ρ = ρ′ = 1.
    The inconsistent case ρ < ρ′ = 1 gives 0.

    >>> before, after = jnp.log(0.1), jnp.log(0.12)
    >>> recoding = Recoding(log_prob=before, log_prob_after=after, gain=after - before)
    >>> round(float(pseudo_count(recoding)), 4)
    4.4
    """
    recoding = jax.tree.map(at_least_float32, recoding)
    learnt_nothing = recoding.gain <= 0
    count = _mass_elsewhere(recoding) / jnp.expm1(jnp.where(learnt_nothing, 1, recoding.gain))
    count = jnp.where(learnt_nothing, jnp.inf, count)
    return jnp.where(jnp.isneginf(recoding.log_prob), 0, count)


def log_pseudo_count_total(recoding: Recoding) -> jax.Array:
    """The logarithm of the pseudo-count total n̂ = (1 − ρ′)/(ρ′ − ρ), for which N̂ = n̂ρ.

    n̂ itself overflows for a frame, whose ρ is near e^−3000. It is infinite where ρ′ ≤ ρ.

    >>> before, after = jnp.log(0.1), jnp.log(0.12)
    >>> recoding = Recoding(log_prob=before, log_prob_after=after, gain=after - before)
    >>> round(float(jnp.exp(log_pseudo_count_total(recoding))), 3)
    44.0
    """
    recoding = jax.tree.map(at_least_float32, recoding)
    gain = jnp.where(jnp.isneginf(recoding.log_prob), jnp.inf, recoding.gain)
    learnt_nothing = (gain <= 0) | jnp.isneginf(recoding.log_prob_after)
    log_rise = recoding.log_prob_after + jnp.log(-jnp.expm1(-jnp.where(learnt_nothing, 1, gain)))
    log_total = jnp.log(_mass_elsewhere(recoding)) - jnp.where(learnt_nothing, 0, log_rise)
    return jnp.where(learnt_nothing, jnp.inf, log_total)


def _mass_elsewhere(recoding: Recoding) -> jax.Array:
    """1 − ρ′, which rounding cannot make negative."""
    return jnp.abs(jnp.expm1(jnp.minimum(recoding.log_prob_after, 0)))
