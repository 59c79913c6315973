"""Chooses a function when its call is compiled, which is the first moment that JAX knows for what.

`lax.platform_dependent` would trace every choice, and cannot tell an export from a compilation.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from pseudocount_jax._common.pytree import PyTree


class Target(NamedTuple):
    is_cpu: bool
    is_export: bool


def chosen_when_compiled(
    choose: Callable[[Target], Callable], like: Callable, *arguments: PyTree
) -> PyTree:
    """`choose(target)(*arguments)`, with no gradient. Its results are shaped as `like`'s."""
    leaves, structure = jax.tree.flatten(jax.lax.stop_gradient(arguments))

    def flat(function: Callable) -> Callable:
        return lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))

    results = _primitive.bind(*leaves, choose=lambda target: flat(choose(target)), like=flat(like))
    return jax.tree.unflatten(jax.tree.structure(jax.eval_shape(like, *arguments)), results)


def _run(*leaves: jax.Array, **functions: Callable) -> list[jax.Array]:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_primitive.bind, **functions))(*leaves)


def _lower(is_cpu: bool, context: Any, *leaves: Any, choose: Callable, like: Callable) -> Any:
    target = Target(is_cpu, context.module_context.lowering_parameters.for_export)
    return mlir.lower_fun(choose(target), multiple_results=True)(context, *leaves)


def _batch(leaves: list, axes: list, *, choose: Callable, like: Callable) -> tuple[list, list]:
    mapped = functools.partial(jax.vmap, in_axes=tuple(axes))
    results = _primitive.bind(
        *leaves, choose=lambda target: mapped(choose(target)), like=mapped(like)
    )
    return results, [0] * len(results)


_primitive = Primitive("chosen_when_compiled")
_primitive.multiple_results = True
_primitive.def_impl(_run)
_primitive.def_abstract_eval(lambda *avals, choose, like: jax.make_jaxpr(like)(*avals).out_avals)
batching.primitive_batchers[_primitive] = _batch
mlir.register_lowering(_primitive, functools.partial(_lower, True), platform="cpu")
mlir.register_lowering(_primitive, functools.partial(_lower, False))
