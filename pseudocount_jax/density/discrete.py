"""What the models over a small, discrete x share: checking it, and learning one at a time."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.numerics import MAX_COUNT
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import DensityModel, mask_for, screened
from pseudocount_jax.errors import InputError

# (state, x in range, whether to learn it) -> (state, recoding)
Step = Callable[[PyTree, jax.Array, jax.Array], tuple[PyTree, Recoding]]


@dataclasses.dataclass(frozen=True)
class Space:
    """x is one integer below `sizes` if that is a scalar, and else a vector of them."""

    sizes: np.ndarray

    @classmethod
    def of(cls, name: str, sizes: Any) -> "Space":
        if np.ndim(sizes) > 1 or not np.size(sizes):
            raise InputError(f"{name} must be a size or a tuple of sizes, not {sizes!r}.")
        for size in np.ravel(sizes).tolist():
            if checks.check_size(name, size) > MAX_COUNT:
                raise InputError(f"{name} may be at most {MAX_COUNT:,}, not {size:,}.")
        return cls(np.asarray(sizes, np.int32))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a table with an entry for each x."""
        return tuple(self.sizes.ravel().tolist())

    def flat_index(self, x: jax.Array) -> jax.Array:
        return jnp.ravel_multi_index(tuple(x.ravel()), self.shape, mode="clip")

    def checked(self, name: str, x: Any, mask: jax.Array | bool) -> jax.Array:
        x = jnp.asarray(x) if checks.is_traced(x) else np.asarray(x)
        checks.check_shape(name, x, np.shape(mask) + self.sizes.shape)
        return checks.as_indices(name, x, self.sizes, used=mask)


def discrete_model(space: Space, init: Callable[[], PyTree], step: Step) -> DensityModel:
    @jax.jit
    def screened_step(state: PyTree, item: tuple[jax.Array, Any]) -> tuple[PyTree, Recoding]:
        x, mask = item
        valid = checks.in_range(x, space.sizes).all()
        state, recoding = step(state, jnp.where(valid, x, 0), valid & mask)
        return state, screened(recoding, valid=valid, mask=mask)

    def update(state: PyTree, x: ArrayLike) -> tuple[PyTree, Recoding]:
        return screened_step(state, (space.checked("x", x, True), True))

    def query(state: PyTree, x: ArrayLike) -> Recoding:
        return update(state, x)[1]

    def update_many(state: PyTree, xs: Any, mask: Any = None) -> tuple[PyTree, Recoding]:
        if isinstance(xs, tuple) and space.sizes.ndim:
            raise InputError(
                "A tuple could hold the xs, or their parts. Give an array with a row for each x,"
                " such as jnp.stack([states, actions], axis=1)."
            )
        mask = mask_for(xs, mask)
        return jax.lax.scan(screened_step, state, (space.checked("xs", xs, mask), mask))

    return DensityModel(lambda key: init(), update, query, update_many)


def recode_counts(own: jax.Array, others: jax.Array, num_outcomes: Any) -> Recoding:
    """The recoding of ρ = own/(own + others), when learning adds 1 to `own`.

    With nothing to go on, ρ is uniform over `num_outcomes`, and ρ′ is 1.
    """
    empty = own + others == 0
    uniform = jnp.log(jnp.asarray(num_outcomes, jnp.float32))
    others_per_own = others / jnp.where(empty, 1, own)
    return Recoding(
        log_prob=-jnp.where(empty, uniform, jnp.log1p(others_per_own)),
        log_prob_after=-jnp.log1p(others / (own + 1)),
        gain=jnp.where(empty, uniform, jnp.log1p(others_per_own / (own + others + 1))),
    )
