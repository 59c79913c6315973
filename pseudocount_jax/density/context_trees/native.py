"""Calls the C++ kernel in kernel/, which updates the tables in place on the CPU."""

import ctypes
import dataclasses
import functools
import importlib.util
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from pseudocount_jax._xla.turns import for_each_seed
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import screened
from pseudocount_jax.density.context_trees.tables import CTSState

# Beside the package and not in it, so that a clone's own source finds the installed kernel too.
_LIBRARY = "_pseudocount_cts"
# In the kernel's names, so that a stale build is not called with arguments that it misreads.
_INTERFACE = 2
_LEARN, _QUERY = (f"cts_{name}_{_INTERFACE}" for name in ("learn", "query"))
_TABLES = ("counts", "totals", "odds", "root_odds", "links", "rows_used", "num_learnt")
_LINKING = {"links": np.int16, "rows_used": np.int32}
_NO_LIMIT, _NEVER = 2**16, 2**32
MAX_LEVELS = 2**16 - 1


@functools.cache
def why_unavailable() -> str | None:
    """Loads the kernel and tells XLA of it, or says why that cannot be done."""
    spec = importlib.util.find_spec(_LIBRARY)
    if not (spec and spec.origin):
        return "it was not built when pseudocount-jax was installed"
    try:
        library = ctypes.CDLL(spec.origin)
        for name in (_LEARN, _QUERY):
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(getattr(library, name)))
    except (OSError, AttributeError, jax.errors.JaxRuntimeError) as error:
        return f"its build does not suit this system or release ({error})"
    return None


@functools.partial(jax.jit, static_argnames=("vector_width", "threads"))
def learn_frames(
    state: CTSState,
    frames: jax.Array,
    mask: jax.Array,
    *,
    vector_width: int = _NO_LIMIT,
    threads: int = _NO_LIMIT,
) -> tuple[CTSState, Recoding]:
    """The kernel uses at most `vector_width` floats in an instruction, and `threads`."""
    tables = _tables(state)
    results, *learnt = jax.ffi.ffi_call(
        _LEARN,
        [jax.ShapeDtypeStruct((3, len(frames)), np.float32), *tables],
        input_output_aliases={2 + index: 1 + index for index in range(len(tables))},
        vmap_method="broadcast_all",
    )(_symbols(frames), mask, *tables, **_options(state, vector_width, threads))
    named = zip(_TABLES, learnt, strict=True)
    changes: dict[str, Any] = {name: table for name, table in named if table.size}
    return dataclasses.replace(state, **changes), _recodings(results, mask)


@jax.jit
def query_frame(state: CTSState, frame: jax.Array) -> Recoding:
    return _recodings(_query(state, _symbols(frame)[None])[:, 0], True)


@custom_vmap
def _query(state: CTSState, frames: jax.Array) -> jax.Array:
    """[seeds..., n, H, W] -> [seeds..., 3, n]."""
    *seeds, count, _, _ = frames.shape
    call = jax.ffi.ffi_call(_QUERY, jax.ShapeDtypeStruct((*seeds, 3, count), np.float32))
    return call(frames, *_tables(state), **_options(state))


@_query.def_vmap
def _(size: int, batched: list, state: CTSState, frames: jax.Array) -> tuple[jax.Array, bool]:
    if any(jax.tree.leaves(batched[0])):
        return _query(*for_each_seed(size, batched, (state, frames))), True
    # Frames that share a state go in one row, as broadcasting the state would copy it for each.
    _, *seeds, count, height, width = frames.shape
    in_one_row = jnp.moveaxis(frames, 0, -4).reshape(*seeds, size * count, height, width)
    return jnp.moveaxis(_query(state, in_one_row).reshape(*seeds, 3, size, count), -2, 0), True


def _symbols(frames: jax.Array) -> jax.Array:
    """In 16 bits, where one that is out of range stays so."""
    return jnp.where(frames < 0, MAX_LEVELS, jnp.minimum(frames, MAX_LEVELS)).astype(jnp.uint16)


def _tables(state: CTSState) -> list[jax.Array]:
    """A whole tree has no links, and the kernel is given empty ones."""
    empty = {name: jnp.zeros(0, dtype) for name, dtype in _LINKING.items() if state.tree.is_whole}
    return [empty.get(name, getattr(state, name)) for name in _TABLES]


def _options(
    state: CTSState, vector_width: int = _NO_LIMIT, threads: int = _NO_LIMIT
) -> dict[str, Any]:
    height, width = state.shape
    tree = state.tree._asdict() | {"direct_depth": state.tree.direct_depth}
    hold_after = _NEVER if state.hold_after is None else state.hold_after
    shape = tree | {"height": height, "width": width, "hold_after": hold_after}
    return jax.tree.map(
        np.int64, {"shape": shape, "vector_width": vector_width, "threads": threads}
    )


def _recodings(results: jax.Array, mask: jax.Array | bool) -> Recoding:
    log_prob, gain, overflow = results
    recodings = Recoding(
        log_prob=log_prob, log_prob_after=log_prob + gain, gain=gain, overflow=overflow
    )
    return screened(recodings, valid=~jnp.isnan(log_prob), mask=mask)
