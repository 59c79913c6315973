"""The definitions and limits of sections 3 and 5 of Bellemare et al. 2016, as functions."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import at_least_float32, check_shape
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.density import DensityModel

__all__ = ["LearningCheck", "check_learning_positive", "count_ratio_limit", "factored_rates"]


@pytree_dataclass
class LearningCheck:
    """Whether learning each x made it at least as probable. It is truthy if so.

    Attributes:
        failed: [n] where the gain was negative, or NaN. Those xs get no count bonus.
        least_gain: [] the smallest prediction gain.
    """

    failed: jax.Array
    least_gain: jax.Array

    def __bool__(self) -> bool:
        return not self.failed.any()


def check_learning_positive(model: DensityModel, xs: ArrayLike, key: jax.Array) -> LearningCheck:
    """Checks Definition 1 along the sequence `xs` [n, ...], from `model.init(key)`.

    >>> from pseudocount_jax.density import empirical
    >>> bool(check_learning_positive(empirical(3), jnp.array([0, 2, 2]), jax.random.key(0)))
    True
    """
    gains = model.update_many(model.init(key), xs)[1].gain
    return LearningCheck(failed=~(gains >= 0), least_gain=gains.min(initial=jnp.inf))


def count_ratio_limit(*, frequency: ArrayLike, ratio: ArrayLike, rate: ArrayLike) -> jax.Array:
    """The limit of N̂(x)/N(x) by Theorem 2, which is (r/ṙ)(1 − μr)/(1 − μ).

    >>> float(count_ratio_limit(frequency=0.25, ratio=1.0, rate=1.0))  # Corollary 1
    1.0

    Args:
        frequency: μ(x), the limit of the empirical distribution.
        ratio: r(x), the limit of ρ(x)/μ(x).
        rate: ṙ(x), the limit of (ρ′(x) − ρ(x))/(μ′(x) − μ(x)). Infinity gives 0.
    """
    frequency, ratio, rate = map(at_least_float32, (frequency, ratio, rate))
    return ratio / rate * (1 - frequency * ratio) / (1 - frequency)


def factored_rates(
    *, frequency: ArrayLike, conditionals: ArrayLike, parent_frequencies: ArrayLike
) -> tuple[jax.Array, jax.Array]:
    """r(x) and ṙ(x) of a `density.factored` model (the appendix's Proposition 1).

        r = Πᵢ μᵢ / μ(x)        ṙ = Σᵢ [(1 − μᵢ)/μ(parents of i)] Π_{j≠i} μⱼ / (1 − μ(x))

    The appendix prints ṙ without the division by μ(parents of i). A factor learns only when its
    parents' values occur, and measured ratios converge to the form above.

    Args:
        frequency: μ(x), which must be positive.
        conditionals: [variables] μᵢ = μ(xⁱ | the values that i's parents have in x).
        parent_frequencies: [variables] μ of those values: 1 for a variable with no parents.
    """
    frequency, conditionals = at_least_float32(frequency), at_least_float32(conditionals)
    check_shape("parent_frequencies", parent_frequencies, conditionals.shape)
    product = conditionals.prod()
    changes = (1 - conditionals) / (conditionals * jnp.asarray(parent_frequencies))
    return product / frequency, product * changes.sum() / (1 - frequency)
