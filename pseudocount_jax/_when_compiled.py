"""Acts when some code is compiled. JAX traces more than that, such as other platforms' branches."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir


def when_compiled(action: Callable[[], object], value: jax.Array) -> jax.Array:
    """`value`. If a program that uses it is compiled or run, `action` is called, and may raise."""
    return _primitive.bind(value, action=action)


def _act(value: Any, *, action: Callable[[], object]) -> Any:
    action()
    return value


_primitive = Primitive("when_compiled")
_primitive.def_abstract_eval(lambda aval, action: aval)
_primitive.def_impl(_act)
mlir.register_lowering(_primitive, lambda _, value, action: [_act(value, action=action)])
batching.defvectorized(_primitive)
