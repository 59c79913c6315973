"""Frozen, keyword-only dataclasses that JAX can carry through `jit`, `vmap` and `scan`."""

import dataclasses
import math
from typing import Any, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp

from pseudocount_jax._common.serialization import register_with_flax

T = TypeVar("T")
PyTree = Any


@dataclass_transform(kw_only_default=True, frozen_default=True)
def pytree_dataclass(cls: type[T]) -> type[T]:
    cls = dataclasses.dataclass(frozen=True, kw_only=True)(cls)
    register_with_flax(cls)
    return jax.tree_util.register_dataclass(cls)


def static_field() -> Any:
    """A field that is part of the tree's structure, and so is known at trace time."""
    return dataclasses.field(metadata={"static": True})


def tree_bytes(tree: PyTree) -> int:
    """The size of a tree of arrays, or of their `jax.eval_shape` stand-ins."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def tree_where(condition: jax.Array, chosen: T, otherwise: T) -> T:
    """`condition` covers the leading axes of every leaf. It copies, so keep it from big tables."""

    def pick(first: jax.Array, second: jax.Array) -> jax.Array:
        spare_axes = range(jnp.ndim(condition), jnp.ndim(first))
        return jnp.where(jnp.expand_dims(condition, tuple(spare_axes)), first, second)

    return jax.tree.map(pick, chosen, otherwise)


def all_finite(tree: PyTree) -> jax.Array:
    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()


def strongly_typed(tree: T) -> T:
    """A weakly typed leaf would change type at the first step, and cause a second trace."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), tree)
