"""The estimate of section 5, from environments drawn from the posterior."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from pseudocount_jax._common.checks import at_least_float32, check_shape, check_size
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass


@pytree_dataclass
class Estimate:
    """A potential. Its standard error is 0 if nothing was sampled."""

    potential: jax.Array
    standard_error: jax.Array


def sampled(
    key: jax.Array,
    sample: Callable[[jax.Array], PyTree],
    optimal_policy: Callable[[PyTree], PyTree],
    value: Callable[[PyTree, PyTree], jax.Array],
    *,
    num_samples: int = 256,
) -> Estimate:
    """The exploration potential of any posterior that can be sampled.

    >>> estimate = sampled(
    ...     jax.random.key(0),
    ...     lambda key: jax.random.uniform(key, (2,)),  # the means of two arms
    ...     jnp.argmax,
    ...     lambda arm, means: means[arm],
    ... )
    >>> bool(abs(estimate.potential - 0.25) < 3 * estimate.standard_error)
    True

    Args:
        key: the source of the draws.
        sample: `key -> environment`, which may be any pytree.
        optimal_policy: `environment -> policy`, likewise.
        value: `(policy, environment) -> []`. It is called for all num_samples² pairs.
        num_samples: the standard error falls as its root, and the upward bias as itself.
    """
    keys = jax.random.split(key, check_size("num_samples", num_samples, minimum=2))
    environments = jax.vmap(sample)(keys)
    values = jax.lax.map(
        lambda policy: jax.vmap(value, (None, 0))(policy, environments),
        jax.vmap(optimal_policy)(environments),
    )
    check_shape("The result of value", values[0, 0], ())
    return sample_estimate(at_least_float32(values))


def sample_estimate(values: jax.Array) -> Estimate:
    """From the [n, n] values of each draw's optimal policy in each draw."""
    size = len(values)
    shortfalls = values.diagonal()[:, None] - values
    # A policy's own environment flatters it, so V̂ leaves that one out.
    errors = shortfalls.sum(axis=1) / (size - 1)
    # A draw counts twice: as a term of the sum, and through its share in every other V̂.
    through_others = (jnp.sign(errors)[:, None] * shortfalls).sum(axis=0) / (size - 1)
    influence = jnp.abs(errors) + through_others
    return Estimate(
        potential=jnp.abs(errors).mean(), standard_error=influence.std(ddof=1) / size**0.5
    )
