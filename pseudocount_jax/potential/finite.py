"""Definition 1, for a class of n environments."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.checks import FINITE, Range
from pseudocount_jax._common.numerics import log1p_minus
from pseudocount_jax.errors import InputError

_LOGARITHM = Range("finite or −inf", lambda x: x < np.inf)


def finite(
    weights: ArrayLike, values: ArrayLike, *, estimates: ArrayLike | None = None
) -> jax.Array:
    """The exploration potential `Σᵢ wᵢ |Vᵢ(πᵢ) − V̂(πᵢ)|`, where πᵢ is optimal in environment i.

    >>> float(finite([0.5, 0.5], [[1, 0], [0, 1]]))
    0.5

    Args:
        weights: [n] the posterior.
        values: [n, n], with the value of πᵢ in environment j at [i, j].
        estimates: [n] the agent's own V̂(πᵢ) (Remark 2). The default is the posterior mean.
    """
    weights, values = _checked(weights, values)
    if estimates is None:
        return weighted_potential(weights, values)
    estimates = checks.as_numbers("estimates", estimates, FINITE)
    checks.check_shape("estimates", estimates, weights.shape)
    return (weights * jnp.abs(values.diagonal() - estimates)).sum()


def finite_dearden(
    weights: ArrayLike, values: ArrayLike, *, best_estimate: ArrayLike | None = None
) -> jax.Array:
    """`Σᵢ wᵢ |Vᵢ(πᵢ) − V̂*|`, the variant after Dearden et al. 1999 (Leike 2016, section 5).

    `weights` and `values` are as for `finite`. V̂* is `best_estimate`, or else the greatest
    posterior mean value among the πᵢ.
    """
    weights, values = _checked(weights, values)
    own = values.diagonal()
    if best_estimate is not None:
        errors = own - checks.as_number("best_estimate", best_estimate, FINITE)
    else:
        greedy = values[(values * weights[None]).sum(axis=1).argmax()]
        errors = ((own[:, None] - greedy[None]) * weights[None]).sum(axis=1)
    return (weights * jnp.abs(errors)).sum()


def finite_information_gain(weights: ArrayLike, likelihoods: ArrayLike) -> jax.Array:
    """The expected information, in nats, that the next percept gives about the environment.

    Args:
        weights: [n] the posterior.
        likelihoods: [n, percepts] each environment's probability of each percept.
    """
    weights = _as_weights(weights)
    likelihoods = checks.as_probabilities("likelihoods", likelihoods)
    checks.check_shape("likelihoods", likelihoods, (len(weights), likelihoods.shape[-1]))
    weights = weights[:, None]
    mixture = (weights * likelihoods).sum(axis=0, keepdims=True)
    # Measured from the likeliest environment, so that similar ones do not cancel.
    apart = likelihoods - likelihoods[weights.argmax()][None]
    excess = (apart - (weights * apart).sum(axis=0, keepdims=True)) / mixture
    # ξ (r log r − r + 1) with r = 1 + excess, which is never negative.
    log_ratio = jnp.log(likelihoods) - jnp.log(mixture)
    near = likelihoods * log1p_minus(excess, log_ratio) + mixture * excess**2
    far = jnp.where(likelihoods == 0, 0, likelihoods * log_ratio) - likelihoods + mixture
    terms = jnp.where(jnp.abs(excess) < 0.5, near, far)
    return (weights * jnp.where(mixture == 0, 0, terms)).sum()


def posterior(weights: ArrayLike, log_likelihoods: ArrayLike) -> jax.Array:
    """[n] `weights` after Bayes' rule, given each environment's log-probability of what was seen.

    A weight below 1e-38 becomes 0 for good. Over a long history, sum the log-likelihoods and
    start from the prior each time.

    >>> posterior([0.5, 0.5], np.log([0.3, 0.1])).round(4).tolist()
    [0.75, 0.25]
    """
    weights = _as_weights(weights)
    logs = checks.as_numbers("log_likelihoods", log_likelihoods, _LOGARITHM)
    checks.check_shape("log_likelihoods", logs, weights.shape)
    logs = logs - jnp.where(weights > 0, logs, -jnp.inf).max()
    weights = jax.nn.softmax(jnp.log(weights) + logs)
    if not checks.is_traced(weights) and jnp.isnan(weights).any():
        raise InputError("No environment with any weight can give what was seen. Widen the class.")
    return weights


def weighted_potential(weights: jax.Array, values: jax.Array) -> jax.Array:
    """`finite`, unchecked. Values are subtracted first, which keeps a tiny potential accurate."""
    errors = ((values.diagonal()[:, None] - values) * weights[None]).sum(axis=1)
    return (weights * jnp.abs(errors)).sum()


def _as_weights(weights: ArrayLike) -> jax.Array:
    weights = checks.as_probabilities("weights", weights)
    checks.check_shape("weights", weights, weights.shape[-1:])
    return weights


def _checked(weights: ArrayLike, values: ArrayLike) -> tuple[jax.Array, jax.Array]:
    weights, values = _as_weights(weights), checks.as_numbers("values", values, FINITE)
    checks.check_shape("values", values, weights.shape * 2)
    return weights, values
