"""Checks on arguments. Shapes and dtypes are checked at trace time, values where concrete."""

import difflib
import importlib
import math
import numbers
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common.numerics import MAX_COUNT
from pseudocount_jax.errors import InputError

_SMALLEST, _LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
_SUM_TOLERANCE = 1e-5


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def _is_real(dtype: Any) -> bool:
    # By JAX's reckoning, as NumPy does not know bfloat16 for a float.
    return jnp.issubdtype(dtype, jnp.floating) or jnp.issubdtype(dtype, jnp.integer)


def at_least_float32(values: Any) -> jax.Array:
    """Short floats keep two or three digits, which is too few to compute with."""
    values = jnp.asarray(values)
    is_short = jnp.issubdtype(values.dtype, jnp.floating) and values.dtype.itemsize < 4
    return values.astype(jnp.float32) if is_short else values


def check_concrete(name: str, value: Any) -> None:
    if is_traced(value):
        raise InputError(f"{name} must be concrete. Make it with NumPy, or outside jit and vmap.")


def check_size(name: str, value: Any, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_frame_shape(name: str, shape: Any) -> tuple[int, int]:
    if np.shape(shape) != (2,):
        raise InputError(f"{name} must be (height, width), not {shape!r}.")
    return check_size(f"{name}'s height", shape[0]), check_size(f"{name}'s width", shape[1])


def check_non_negative(name: str, value: Any) -> None:
    """Accepts a traced value unseen, so that users can `vmap` over it."""
    if is_traced(value):
        return
    # In NumPy, because under `jit` even a concrete JAX array compares to a tracer.
    number = np.asarray(value)
    if number.ndim or not _is_real(number.dtype) or not 0 <= number < math.inf:
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r}.")


def check_fraction(name: str, value: Any, *, ends: bool = True) -> None:
    """Accepts a traced value unseen, and 0 and 1 only if `ends`."""
    check_non_negative(name, value)
    if not is_traced(value) and (float(value) > 1 or (not ends and float(value) in (0, 1))):
        raise InputError(f"{name} must lie in {'[0, 1]' if ends else '(0, 1)'}, not {value!r}.")


def check_parts(name: str, sizes: Any) -> tuple[int, ...]:
    """Several sizes, such as a MultiDiscrete space's `nvec`, or () if it is only one."""
    return tuple(check_size(name, size) for size in sizes) if np.ndim(sizes) else ()


def check_shape(name: str, value: Any, shape: tuple[int, ...]) -> None:
    if np.shape(value) != shape:
        raise InputError(f"{name} must have shape {list(shape)}, not {list(np.shape(value))}.")


def check_same_shape(**arrays: Any) -> None:
    shapes = {name: list(np.shape(array)) for name, array in arrays.items()}
    if len(set(map(tuple, shapes.values()))) > 1:
        raise InputError(f"These must all have one shape: {shapes}.")


def check_same_types(name: str, tree: Any, before: Any) -> None:
    """As a loop's state must keep. `name` starts a sentence."""

    def types(tree: Any) -> dict[str, str]:
        leaves = jax.tree.leaves_with_path(jax.eval_shape(lambda same: same, tree))
        return {jax.tree_util.keystr(at): f"{leaf.dtype}{list(leaf.shape)}" for at, leaf in leaves}

    structure: Any = jax.tree.structure(tree)
    wanted = jax.tree.structure(before)
    if structure != wanted:
        raise InputError(
            f"{name} must keep its structure, {wanted}, and is {structure}. Make every part of it"
            " at the start."
        )
    for (path, found), was in zip(types(tree).items(), types(before).values(), strict=True):
        if found != was:
            raise InputError(
                f"{name} must keep its shapes and dtypes, but state{path} went from {was} to"
                f" {found}. Make it so at the start, or cast it back."
            )


def as_arrays(name: str, tree: Any) -> Any:
    """`name` starts a sentence."""
    for leaf in jax.tree.leaves(tree):
        if not isinstance(leaf, jax.Array | np.ndarray | np.generic | numbers.Number):
            raise InputError(
                f"{name} may hold only arrays, in dicts, tuples and JAX's dataclasses, not a"
                f" {type(leaf).__name__}. Keep anything else in the factory."
            )
    return jax.tree.map(jnp.asarray, tree)


def as_results(function: str, returned: Any, *names: str) -> tuple:
    if not isinstance(returned, tuple | list) or len(returned) != len(names):
        is_several = isinstance(returned, tuple | list)
        found = f"{len(returned)} values" if is_several else type(returned).__name__
        raise InputError(f"{function} must return ({', '.join(names)}), not {found}.")
    return tuple(returned)


def check_history(name: str, value: Any) -> None:
    if np.ndim(value) != 1 or not np.size(value):
        raise InputError(
            f"{name} must have an entry for each of one or more steps, not shape"
            f" {list(np.shape(value))}. For several seeds, use jax.vmap."
        )


def as_flags(name: str, flags: ArrayLike | None, shape: tuple[int, ...]) -> jax.Array:
    """A boolean array of `shape`, all true if `flags` is None."""
    if flags is None:
        return jnp.ones(shape, bool)
    flags = jnp.asarray(flags)
    check_shape(name, flags, shape)
    if flags.dtype != bool:
        raise InputError(f"{name} must be boolean, not {flags.dtype}. Use {name}.astype(bool).")
    return flags


def as_indices(name: str, values: Any, size: int | np.ndarray, used: Any = True) -> jax.Array:
    """`values` as int32, refusing concrete ones outside [0, size) in the rows that are `used`.

    Traced values cannot be refused: pass the result through `in_range`.
    """
    values = jnp.asarray(values) if is_traced(values) else np.asarray(values)
    wanted = f"{name} must be integers from 0 to {(np.asarray(size) - 1).tolist()}"
    if not jnp.issubdtype(values.dtype, jnp.integer):
        raise InputError(f"{wanted}, not {values.dtype}.")
    if not is_traced((values, used)):
        checked = values[np.asarray(used)]
        outside = checked[(checked < 0) | (checked >= np.asarray(size))]
        if outside.size:
            raise InputError(f"{wanted}; found {outside[0]}.")
    if values.dtype.itemsize > 4:  # a cast alone would take 2³² + 1 for 1
        values = values.clip(-1 if values.dtype.kind == "i" else 0, MAX_COUNT)
    return jnp.asarray(values.astype(np.int32))


def in_range(indices: jax.Array, size: int | np.ndarray) -> jax.Array:
    return (indices >= 0) & (indices < size)


def is_bounded(low: Any, high: Any) -> Any:
    """Environments declare an unbounded coordinate by infinity, or by the largest float."""
    return (low < high) & (abs(low) < 1e30) & (abs(high) < 1e30)


class Range(NamedTuple):
    """The numbers that an argument may hold. `holds` works on NumPy and JAX arrays alike."""

    wanted: str
    holds: Callable[[Any], Any]


FINITE = Range("finite", lambda x: abs(x) <= _LARGEST)
POSITIVE = Range("finite and above 0", lambda x: (x >= _SMALLEST) & (x <= _LARGEST))
NON_NEGATIVE = Range("finite and at least 0", lambda x: (x >= 0) & (x <= _LARGEST))
UNIT = Range("in [0, 1]", lambda x: (x >= 0) & (x <= 1))
OPEN_UNIT = Range("in (0, 1)", lambda x: (x > 0) & (x < 1))


def as_numbers(name: str, values: Any, allowed: Range) -> jax.Array:
    """`values` as floats. One that is not `allowed` raises if concrete, and is NaN if traced."""
    if is_traced(values):
        values = jnp.asarray(values, float)
        return jnp.where(allowed.holds(values), values, jnp.nan)
    try:
        is_numbers = _is_real(dtype := np.asarray(values).dtype) or dtype.kind == "b"
    except ValueError:  # ragged
        is_numbers = False
    if not is_numbers:
        raise InputError(f"{name} must be numbers, not {values!r}.")
    values = np.asarray(values, np.float64)
    if (wrong := values[~allowed.holds(values)]).size:
        raise InputError(f"{name} must be {allowed.wanted}; found {wrong[0]}.")
    return jnp.asarray(values, float)


def as_number(name: str, value: Any, allowed: Range) -> jax.Array:
    value = as_numbers(name, value, allowed)
    check_shape(name, value, ())
    return value


def as_arms(name: str, values: Any, allowed: Range, num_arms: int | None = None) -> jax.Array:
    """A number for each arm. If `num_arms` is known, one number serves for all."""
    values = as_numbers(name, values, allowed)
    if num_arms is not None:
        values = values if values.ndim else jnp.full(num_arms, values)
        check_shape(name, values, (num_arms,))
    if values.ndim != 1 or not values.size:
        raise InputError(
            f"{name} must have a number for each of one or more arms, not shape"
            f" {list(values.shape)}. For a batch, use jax.vmap."
        )
    return values


def as_probabilities(name: str, values: Any) -> jax.Array:
    """As `as_distributions`, except that a traced row that is no distribution becomes NaN."""
    if not jnp.asarray(values).ndim:
        raise InputError(f"{name} must be a list of probabilities, not one number.")
    if not is_traced(values):
        return jnp.asarray(as_distributions(name, values), float)
    tolerance = _sum_tolerance(values)
    values = as_numbers(name, values, NON_NEGATIVE)
    sums = values.sum(axis=-1, keepdims=True)
    return values / jnp.where(abs(sums - 1) <= tolerance, sums, jnp.nan)


def as_weights(name: str, weights: Any) -> np.ndarray:
    """Concrete, non-negative float64 weights whose sum float32 can hold."""
    check_concrete(name, weights)
    weights = np.asarray(weights, np.float64)
    if not ((weights >= 0).all() and weights.sum() < _LARGEST):
        worst = weights.min() if weights.min() < 0 else weights.max()
        raise InputError(f"{name} must be finite and at least 0; found {worst}.")
    return weights


def as_distributions(name: str, probabilities: Any) -> np.ndarray:
    """Concrete probabilities that sum to 1 along the last axis, short of rounding."""
    given, probabilities = probabilities, as_weights(name, probabilities)
    sums = probabilities.sum(axis=-1, keepdims=True)
    if len(wrong := np.argwhere(abs(sums - 1) > _sum_tolerance(given))):
        row = wrong[0, :-1].tolist()
        raise InputError(
            f"{name}{row or ''} must sum to 1, not {sums[tuple(wrong[0])]:.6g}. Divide by the sum."
        )
    return probabilities / sums


def _sum_tolerance(probabilities: Any) -> float:
    """In bfloat16, three thirds make 1.002."""
    dtype = (jnp if is_traced(probabilities) else np).asarray(probabilities).dtype
    rounding = float(jnp.finfo(dtype).eps) if jnp.issubdtype(dtype, jnp.floating) else 0
    return max(_SUM_TOLERANCE, rounding)


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not one of `known`, with the nearest that is."""
    by_lower = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower, n=1, cutoff=0.4)
    message = f"Unknown {kind} {name!r}."
    if nearest:
        message += f" Did you mean {by_lower[nearest[0]]!r}?"
    if len(by_lower) <= 12 or not nearest:
        message += f" The choices are: {', '.join(by_lower.values())}."
    return InputError(message)


def import_extra(module: str, requirement: str, needed_by: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{needed_by} needs {module} ({error}). Install it with: pip install '{requirement}'"
        ) from None


def check_choice(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise unknown_name(kind, name, known)
