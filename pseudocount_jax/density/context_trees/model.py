"""The location-dependent CTS model."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.numerics import MAX_COUNT
from pseudocount_jax._common.readers import count
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import DensityModel
from pseudocount_jax.density.context_trees import reference
from pseudocount_jax.density.context_trees.backends import AUTO, find_backend
from pseudocount_jax.density.context_trees.tables import (
    CONTEXT,
    MAX_ENTRIES,
    MAX_POOL,
    CTSState,
    Tree,
    empty_state,
)
from pseudocount_jax.errors import InputError

# The most that keeps the default state within 64 MB.
MAX_NODES = 672


def cts(
    shape: tuple[int, int] = (42, 42),
    levels: int = 8,
    *,
    depth: int = 4,
    max_nodes: int | None = MAX_NODES,
    hold_weights_after: int | None = None,
    backend: str = AUTO,
) -> DensityModel:
    """The CTS model of Bellemare et al. 2016, over frames of integers in [0, levels).

    Each pixel has its own context tree, and a frame's probability is the product over pixels.
    The default model's state takes 64 MB: donate it to `jax.jit`, or each call copies it.

    >>> model = cts(shape=(2, 2), levels=2)
    >>> state = model.init(jax.random.key(0))
    >>> state, recoding = model.update(state, jnp.array([[0, 1], [1, 0]]))
    >>> round(float(jnp.exp(recoding.log_prob)), 4)
    0.0625

    Args:
        shape: a frame's (height, width).
        levels: the number of values that a pixel can take.
        depth: how many of the neighbours left, up, up-left and up-right form the context.
        max_nodes: the nodes that each pixel can hold. Until it has used them, the model is exact.
            After that, a new context is predicted from the deepest node that it has, which is
            still a distribution, and the recoding's `overflow` says so. None is the whole tree,
            which takes 301 MB by default and grows as levels ** (depth + 1).
        hold_weights_after: once so many frames are learnt, take ρ′ with the new counts and the old
            mixing weights. None is never, as in the paper. The model learns as before. Weights can
            swing however often a frame has been seen, and an agent can learn to swing them.
        backend: "native" is a C++ kernel for the CPU, "parallel" suits a GPU or TPU, and
            "reference" is plain JAX. "auto" takes the fastest for the device that the call is
            compiled for. All share one state, and agree to 1e-4.
    """
    height, width = shape = checks.check_frame_shape("shape", shape)
    tree = _checked_tree(levels, depth, max_nodes, height * width)
    num_counts = tree.num_rows * tree.levels * height * width
    chosen = find_backend(backend, tree.levels)
    if (hold_after := hold_weights_after) is not None:
        hold_after = count(0, MAX_COUNT)("hold_weights_after", hold_after)

    def init(key: jax.Array) -> CTSState:
        return empty_state(tree, shape, hold_after)

    def checked(state: CTSState, name: str, x: ArrayLike, mask: jax.Array | bool) -> jax.Array:
        checks.check_shape("For one seed of this model, state.counts", state.counts, (num_counts,))
        if (state.tree, state.shape, state.hold_after) != (tree, shape, hold_after):
            raise InputError("This state is of a CTS model with other options. Call init again.")
        checks.check_shape(name, x, np.shape(mask) + shape)
        return checks.as_indices(name, x, levels, used=mask)

    def update(state: CTSState, x: ArrayLike) -> tuple[CTSState, Recoding]:
        frames = checked(state, "x", x, True)[None]
        state, recodings = chosen.learn_frames(state, frames, jnp.ones(1, bool))
        return state, jax.tree.map(lambda leaf: leaf[0], recodings)

    def query(state: CTSState, x: ArrayLike) -> Recoding:
        return chosen.query_frame(state, checked(state, "x", x, True))

    def update_many(
        state: CTSState, xs: ArrayLike, mask: ArrayLike | None = None
    ) -> tuple[CTSState, Recoding]:
        if np.ndim(xs) != 3:
            raise InputError(f"xs must have shape [n, {height}, {width}], not {[*np.shape(xs)]}.")
        mask = checks.as_flags("mask", mask, np.shape(xs)[:1])
        return chosen.learn_frames(state, checked(state, "xs", xs, mask), mask)

    return DensityModel(init, update, query, update_many)


def cts_by_pixel(state: CTSState, x: ArrayLike) -> Recoding:
    """What each pixel adds to a CTS model's `query` of the frame x: fields of shape [H, W].

    Args:
        state: one seed's, from `cts`.
        x: a frame of integers, as that model takes.
    """
    if not isinstance(state, CTSState) or state.counts.ndim != 1:
        raise InputError("state must be one seed's state of pc.density.cts.")
    checks.check_shape("x", x, state.shape)
    frame = checks.as_indices("x", x, state.tree.levels)
    pixels = reference.query_pixels(state, frame)
    return jax.tree.map(lambda leaf: leaf.reshape(state.shape), pixels)


def _checked_tree(levels: int, depth: int, max_nodes: int | None, pixels: int) -> Tree:
    levels = checks.check_size("levels", levels, minimum=2)
    depth = checks.check_size("depth", depth)
    if depth > len(CONTEXT):
        raise InputError(f"depth must be at most {len(CONTEXT)}, not {depth}.")
    if max_nodes is not None:
        max_nodes = checks.check_size("max_nodes", max_nodes)
    tree = Tree.of(levels, depth, max_nodes)
    if not tree.is_whole and tree.num_rows > MAX_POOL:
        raise InputError(
            f"max_nodes must be at most {MAX_POOL:,}, or None for the whole tree, not {max_nodes}."
        )
    if (entries := max(tree.num_rows * levels, tree.num_links) * pixels) > MAX_ENTRIES:
        raise InputError(
            f"CTS on {pixels:,} pixels with {levels} levels needs a table of {entries:,} entries,"
            f" and can index {MAX_ENTRIES:,}. Lower the levels, the frame size or the depth."
        )
    return tree
