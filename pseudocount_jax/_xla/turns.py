"""Lets the seeds of a `vmap` take turns on the CPU, and go in lockstep elsewhere."""

import itertools
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from pseudocount_jax._common.pytree import PyTree

T = TypeVar("T")

# Taking turns copies the arguments. A user's state that is larger is most likely a table.
MOST_BYTES_IN_TURN = 2**24


def in_turn_on_cpu(function: Callable[..., T]) -> Callable[..., T]:
    """`function`, which the seeds of a `vmap` call one after another on the CPU.

    In lockstep, the order of XLA's sums depends on the number of seeds, and learning magnifies
    the difference.
    """
    function = jax.jit(function)  # so that an eager caller compiles it once

    def call(*args: PyTree) -> T:
        # What it closes over, such as a traced β, may differ by seed too, so that is passed in.
        traced, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
        is_passed = [isinstance(value, jax.core.Tracer) for value in traced.consts]

        def flat(passed: list[jax.Array], leaves: list[jax.Array]) -> list[jax.Array]:
            rest = iter(passed)
            pairs = zip(traced.consts, is_passed, strict=True)
            consts = [next(rest) if was_passed else value for value, was_passed in pairs]
            return jax.core.eval_jaxpr(traced.jaxpr, consts, *leaves)

        passed = list(itertools.compress(traced.consts, is_passed))
        results = _taking_turns(flat)(passed, jax.tree.leaves(args))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return call


def _taking_turns(function: Callable[..., T]) -> Callable[..., T]:
    alone = custom_vmap(function)

    def in_turn(*args: PyTree) -> T:
        return jax.lax.map(lambda own: function(*own), args)

    @alone.def_vmap
    def together(size: int, batched: list[PyTree], *args: PyTree) -> tuple[T, PyTree]:
        args = for_each_seed(size, batched, args)
        result = jax.lax.platform_dependent(*args, cpu=in_turn, default=jax.vmap(function))
        return result, jax.tree.map(lambda _: True, result)

    return alone


def for_each_seed(size: int, batched: list[PyTree], args: tuple) -> tuple:
    """The arguments of a `custom_vmap` rule, with the seed axis added wherever it is missing."""

    def with_axis(leaf: jax.Array, has_axis: bool) -> jax.Array:
        return leaf if has_axis else jnp.broadcast_to(leaf, (size, *leaf.shape))

    return jax.tree.map(with_axis, args, tuple(batched))


@custom_vmap
def most_of_any_seed(count: jax.Array) -> jax.Array:
    """A loop whose length differs between vmapped seeds would copy its state at each turn."""
    return count


@most_of_any_seed.def_vmap
def _(size: int, batched: list[bool], counts: jax.Array) -> tuple[jax.Array, bool]:
    return most_of_any_seed(counts.max()), False
