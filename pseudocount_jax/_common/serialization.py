"""Teaches `flax.serialization` our states, once something imports it."""

import dataclasses
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import wrapt


def register_with_flax(cls: type) -> None:
    def register(flax: ModuleType) -> None:
        flax.register_serialization_state(
            cls,
            lambda state: _to_dict(flax, state),
            lambda target, stored: _from_dict(flax, target, stored),
        )

    # Importing flax here would slow down every program that uses only a bonus.
    wrapt.register_post_import_hook(register, "flax.serialization")


def is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _fields(state: Any) -> dict[str, Any]:
    """Without the static ones, which a restored state takes from its target."""
    names = (field.name for field in dataclasses.fields(state) if not field.metadata.get("static"))
    return {name: getattr(state, name) for name in names}


def _to_dict(flax: ModuleType, state: Any) -> dict[str, Any]:
    plain = jax.tree.map(lambda x: jax.random.key_data(x) if is_key(x) else x, _fields(state))
    return flax.to_state_dict(plain)


def _from_dict(flax: ModuleType, target: Any, stored: dict[str, Any]) -> Any:
    def as_array(like: Any, leaf: Any) -> jax.Array:
        if is_key(like) and not is_key(leaf):
            impl = jax.random.key_impl(like) if isinstance(like, jax.Array) else None
            return jax.random.wrap_key_data(leaf, impl=impl)
        return jnp.asarray(leaf)  # flax gives NumPy's, which have no `.at`

    fields = _fields(target)
    restored = jax.tree.map(as_array, fields, flax.from_state_dict(fields, stored))
    return dataclasses.replace(target, **restored)
