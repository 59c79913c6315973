"""The bonus of a baseline."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.wrapping import Result, with_both_updates


@pytree_dataclass
class NoInfo:
    """There is nothing to report."""


def none() -> Bonus:
    """A bonus that is always 0, so that a baseline runs the same code as the method."""

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        return ()

    def learn(rank: int, state: PyTree, observations: PyTree, mask: Any, first: Any) -> Result:
        return state, _nothing(observations, rank), NoInfo()

    return with_both_updates(init, learn, lambda state, seen: (_nothing(seen, 1), NoInfo()))


def _nothing(observations: PyTree, batch_rank: int) -> jax.Array:
    part = observations if isinstance(observations, list) else jax.tree.leaves(observations)[0]
    return jnp.zeros(np.shape(part)[:batch_rank], jnp.float32)
