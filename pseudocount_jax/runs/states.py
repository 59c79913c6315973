"""Between seeds' states, stacked on a device, and the named arrays of one seed's checkpoint."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._common.serialization import is_key
from pseudocount_jax.agents import Agent
from pseudocount_jax.errors import InputError

# A large array goes to and from the device in pieces of this size, and is never copied whole.
_PIECE_BYTES = 2**26


def state_shapes(agent: Agent) -> PyTree:
    return jax.eval_shape(lambda: agent.init(jax.random.key(0)))  # this way, it takes no device


def array_shapes(shapes: PyTree) -> dict[str, Any]:
    return jax.eval_shape(named_arrays, shapes)


def named_arrays(state: PyTree) -> dict[str, jax.Array]:
    """The leaves by path. These names are part of the run folder's format."""
    return {
        name: jax.random.key_data(leaf) if is_key(leaf) else leaf
        for name, leaf in named_leaves(state).items()
        if leaf.size
    }


def named_leaves(state: PyTree) -> dict[str, Any]:
    leaves = [(_name(path), leaf) for path, leaf in jax.tree.leaves_with_path(state)]
    if twice := [name for name, count in Counter(name for name, _ in leaves).items() if count > 1]:
        raise InputError(f"Two arrays of the state would be saved as {twice[0]!r}. Rename a key.")
    return dict(leaves)


def names_within(shapes: PyTree, pick: Callable[[PyTree], PyTree]) -> list[str]:
    """Those of the arrays in the part of a state that `pick` takes."""
    return jax.tree.leaves(pick(jax.tree.map_with_path(lambda path, _: _name(path), shapes)))


def arrays_of_seed(states: PyTree, index: int) -> dict[str, np.ndarray]:
    def take(stack: jax.Array) -> np.ndarray:
        if all(device.platform == "cpu" for device in stack.devices()):
            return np.asarray(stack)[index, ...]  # a view, where indexing first would copy
        return fetch_in_pieces(stack, index)

    return {name: take(stack) for name, stack in named_arrays(states).items()}


def fetch_in_pieces(stack: jax.Array, index: int) -> np.ndarray:
    """`stack[index]` on the host. Indexing would first make a whole copy on the device."""
    array = np.empty(stack.shape[1:], stack.dtype)
    if array.nbytes <= _PIECE_BYTES:
        return np.asarray(stack[index])
    rows = _rows_in_a_piece(array)
    for row in range(0, len(array), rows):
        start = min(row, len(array) - rows)  # the last piece overlaps, to have the others' shape
        array[start : start + rows] = _piece(stack, index, start, rows)
    return array


def state_from(shapes: PyTree, arrays: Mapping[str, Any], leading: tuple[int, ...] = ()) -> PyTree:
    """Undoes `named_arrays`. A leaf that is not in `arrays` stays a mere shape."""

    def leaf(path: Any, shape: Any) -> Any:
        if not shape.size:
            return jnp.zeros((*leading, *shape.shape), shape.dtype)
        array = arrays.get(_name(path), shape)
        return jax.random.wrap_key_data(array) if is_key(shape) and array is not shape else array

    return jax.tree.map_with_path(leaf, shapes)


def stack_states(
    shapes: PyTree, seeds: Iterable[dict[str, np.ndarray]], num_seeds: int, device: jax.Device
) -> PyTree:
    """Takes one seed's arrays at a time, and empties each dict so that its memory is freed."""
    with jax.default_device(device):
        stacks = {
            name: jnp.zeros((num_seeds, *shape.shape), shape.dtype)
            for name, shape in array_shapes(shapes).items()
        }
        for index, arrays in enumerate(seeds):
            for name in stacks:
                stacks[name] = _fill(stacks[name], index, arrays.pop(name))
        return jax.device_put(state_from(shapes, stacks, (num_seeds,)), device)


def _fill(stack: jax.Array, index: int, array: np.ndarray) -> jax.Array:
    if array.nbytes <= _PIECE_BYTES:
        return _put(stack, array, index, 0)
    rows = _rows_in_a_piece(array)
    for row in range(0, len(array), rows):
        stack = _put(stack, array[row : row + rows], index, row).block_until_ready()
    return stack


def _rows_in_a_piece(array: np.ndarray) -> int:
    return max(1, len(array) * _PIECE_BYTES // array.nbytes)


@functools.partial(jax.jit, static_argnums=3)
def _piece(stack: jax.Array, index: int, row: int, rows: int) -> jax.Array:
    corner = (index, row, *[0] * (stack.ndim - 2))
    return jax.lax.dynamic_slice(stack, corner, (1, rows, *stack.shape[2:]))[0]


@functools.partial(jax.jit, donate_argnums=0)
def _put(stack: jax.Array, piece: jax.Array, index: int, row: int) -> jax.Array:
    corner = (index, row, *[0] * stack.ndim)[: stack.ndim]
    return jax.lax.dynamic_update_slice(stack, piece[None], corner)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".") or "state"
