"""A directed graphical model, with a table of counts for each variable."""

import graphlib
import math
import numbers
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import DensityModel
from pseudocount_jax.density.discrete import Space, discrete_model, recode_counts
from pseudocount_jax.errors import InputError


@pytree_dataclass
class FactoredState:
    """The variables' tables, end to end. A context is one setting of a variable's parents."""

    counts: jax.Array  # [variable × context × value] int32
    totals: jax.Array  # [variable × context] int32


def factored(
    sizes: Sequence[int], parents: Sequence[Sequence[int]] | None = None, *, prior: float = 0.0
) -> DensityModel:
    """ρ(x) = Πᵢ ρᵢ(xⁱ | the parents of i), with each factor estimated from counts.

    It generalises: an x that was never seen has a pseudo-count if its parts were.

    >>> import pseudocount_jax as pc
    >>> model = factored([2, 2])  # two independent bits
    >>> state, _ = model.update_many(model.init(jax.random.key(0)), jnp.array([[0, 0], [1, 1]]))
    >>> round(float(pc.pseudo_count(model.query(state, jnp.array([0, 1])))), 4)  # 5/7
    0.7143

    Args:
        sizes: x is a vector, and x[i] is an integer below sizes[i].
        parents: for each variable, the indices of its parents. The default is no edges.
        prior: a count added to every entry of every table. With 0, each factor is empirical.
    """
    if np.ndim(sizes) != 1:
        raise InputError(f"sizes must be a list with a size for each variable, not {sizes!r}.")
    space = Space.of("sizes", sizes)
    graph = _checked_graph(len(sizes), [()] * len(sizes) if parents is None else parents)
    checks.check_non_negative("prior", prior)
    contexts = [math.prod(space.shape[parent] for parent in of) for of in graph]
    entries = [count * size for count, size in zip(contexts, space.shape, strict=True)]
    if sum(entries) > np.iinfo(np.int32).max:
        raise InputError(f"The tables would have {sum(entries):,} entries. Use fewer parents.")

    # Each variable's parents and their place values, padded with place value 0.
    parent_index = np.zeros((len(graph), max(map(len, graph))), np.int32)
    place_value = np.zeros_like(parent_index)
    for variable, of in enumerate(graph):
        parent_index[variable, : len(of)] = of
        place_value[variable, : len(of)] = np.cumprod([1, *space.sizes[of]])[:-1]
    context_start = np.cumsum([0, *contexts[:-1]], dtype=np.int32)
    entry_start = np.cumsum([0, *entries[:-1]], dtype=np.int32)

    def init() -> FactoredState:
        return FactoredState(
            counts=jnp.zeros(sum(entries), jnp.int32), totals=jnp.zeros(sum(contexts), jnp.int32)
        )

    def step(
        state: FactoredState, x: jax.Array, learn: jax.Array
    ) -> tuple[FactoredState, Recoding]:
        checks.check_shape(
            "For one seed of this model, state.counts", state.counts, (sum(entries),)
        )
        context = (x[parent_index] * place_value).sum(axis=1)
        total_index = context_start + context
        count_index = entry_start + context * space.sizes + x
        count, total = state.counts[count_index], state.totals[total_index]
        weight = jnp.float32(prior)
        others = total - count + weight * (space.sizes - 1).astype(np.float32)
        factors = recode_counts(count + weight, others, space.sizes)
        state = FactoredState(
            counts=state.counts.at[count_index].set(
                saturating_add(count, learn), unique_indices=True
            ),
            totals=state.totals.at[total_index].set(
                saturating_add(total, learn), unique_indices=True
            ),
        )
        return state, jax.tree.map(jnp.sum, factors)

    return discrete_model(space, init, step)


def _checked_graph(size: int, parents: Sequence[Sequence[int]]) -> list[list[int]]:
    if len(parents) != size:
        raise InputError(f"There are {size} variables but {len(parents)} lists of parents.")
    for variable in range(size):
        of = parents[variable]
        is_list = np.ndim(of) == 1 and all(isinstance(i, numbers.Integral) for i in of)
        if not is_list or len(set(of) & set(range(size))) != len(of):
            raise InputError(
                f"The parents of variable {variable} must be a list of distinct indices from 0 to"
                f" {size - 1}, not {of!r}."
            )
    graph = [[int(parent) for parent in parents[variable]] for variable in range(size)]
    try:
        graphlib.TopologicalSorter(dict(enumerate(graph))).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(map(str, error.args[1]))
        raise InputError(f"The graph has the cycle {cycle}. Remove one of its edges.") from None
    return graph
