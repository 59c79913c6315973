"""Lets the seeds of a `vmap` share one call that cannot itself be vmapped."""

from collections.abc import Callable
from typing import NoReturn

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._xla.turns import for_each_seed
from pseudocount_jax._xla.when_compiled import chosen_when_compiled
from pseudocount_jax.errors import InputError


def call_for_all_seeds(call: Callable[..., PyTree], num_seeds: int, *args: jax.Array) -> PyTree:
    """Calls `call` once with every seed's `args`, and returns this seed's part of the result.

    `call` sees and returns arrays with a leading axis of `num_seeds`. It runs outside the batching
    rules, on values that `vmap` takes to be unbatched, so it may have ordered effects.
    """

    @custom_vmap
    def join(*args: jax.Array) -> list[jax.Array]:
        if num_seeds > 1:
            # JAX traces this unbatched form even under vmap, so it can refuse only if it is run.
            args = chosen_when_compiled(lambda _: _refuse(num_seeds), lambda *same: same, *args)
        return [jnp.broadcast_to(arg, (num_seeds, *arg.shape)) for arg in args]

    @join.def_vmap
    def join_seeds(size: int, batched: list[bool], *args: jax.Array) -> tuple[list, list]:
        if size != num_seeds:
            _refuse(num_seeds)
        return list(for_each_seed(size, batched, args)), [False] * len(args)

    # `args` go along because a rule runs only where some argument is batched.
    @custom_vmap
    def split(result: PyTree, *args: jax.Array) -> PyTree:
        return jax.tree.map(lambda leaf: leaf[0], result)

    @split.def_vmap
    def split_seeds(size: int, batched: list, result: PyTree, *args: jax.Array) -> tuple:
        return result, jax.tree.map(lambda _: True, result)

    return split(call(*join(*args)), *args)


def _refuse(num_seeds: int) -> NoReturn:
    raise InputError(
        f"This environment was made for {num_seeds} seed(s), so reset and step must run under one"
        f" jax.vmap of size {num_seeds}. Or make it with the seeds that you map over."
    )
