"""CTS's tables, and where a frame's pixels are in them."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import pytree_dataclass, static_field

# (row, column) offsets of the context, from the root down: left, up, up-left, up-right.
CONTEXT = ((0, -1), (-1, 0), (-1, -1), (-1, 1))
MAX_ENTRIES = int(np.iinfo(np.int32).max)
MAX_POOL = int(np.iinfo(np.int16).max)
# A row whose write is dropped, and whose read means nothing.
NOWHERE = -1


class Tree(NamedTuple):
    """The shape of each pixel's context tree. Its nodes are numbered breadth first.

    A node's row in the tables is its number, down to `direct_depth`. A deeper node takes the
    pixel's next free row when it is first needed, and a link then leads there.
    """

    levels: int
    depth: int
    num_rows: int

    @classmethod
    def of(cls, levels: int, depth: int, max_nodes: int | None) -> "Tree":
        whole = cls(levels, depth, 0).nodes_to(depth)
        return cls(levels, depth, min(whole, max_nodes or whole))

    def nodes_to(self, depth: int) -> int:
        return sum(self.levels**above for above in range(depth + 1))

    @property
    def is_whole(self) -> bool:
        return self.num_rows == self.nodes_to(self.depth)

    @property
    def direct_depth(self) -> int:
        """Rows given out in advance save a look-up, so they may take a quarter of a pool."""
        if self.is_whole:
            return self.depth
        return sum(4 * self.nodes_to(depth) <= self.num_rows for depth in range(1, self.depth))

    @property
    def num_direct(self) -> int:
        return self.nodes_to(self.direct_depth)

    @property
    def num_links(self) -> int:
        return self.nodes_to(self.depth) - self.num_direct

    @property
    def num_odds(self) -> int:
        """Leaves have none, but in a pool any row may be an inner node's."""
        return self.nodes_to(self.depth - 1) if self.is_whole else self.num_rows


@pytree_dataclass
class CTSState:
    """Flat tables with the pixel innermost: neighbours mostly share a row, so a cache line.

    Every path has the root, so its total is `num_learnt`, and its odds need no look-up. Its rows
    of `totals` and `odds` are unused.
    """

    counts: jax.Array  # [row × symbol × pixel] int32; float32 would stop counting at 2²⁴
    totals: jax.Array  # [row × pixel] int32
    odds: jax.Array  # [row × pixel] float32
    root_odds: jax.Array  # [pixel] float32
    links: jax.Array | None  # [deep node × pixel] int16, its row or 0; None for a whole tree
    rows_used: jax.Array | None  # [pixel] int32; None for a whole tree
    num_learnt: jax.Array  # [] int32
    tree: Tree = static_field()
    shape: tuple[int, int] = static_field()
    hold_after: int | None = static_field()  # frames learnt, from which the gain holds the weights


class Path(NamedTuple):
    """What the nodes on each pixel's path hold, root first."""

    counts: jax.Array  # [depth + 1, ..., pixels] times that a node has seen the pixel's symbol
    totals: jax.Array  # [depth + 1, ..., pixels] times that it has seen any symbol
    odds: jax.Array  # [depth, ..., pixels] its weight on its own estimate, over that on its child


def empty_state(tree: Tree, shape: tuple[int, int], hold_after: int | None = None) -> CTSState:
    pixels = shape[0] * shape[1]
    return CTSState(
        counts=jnp.zeros(tree.num_rows * tree.levels * pixels, jnp.int32),
        totals=jnp.zeros(tree.num_rows * pixels, jnp.int32),
        odds=jnp.ones(tree.num_odds * pixels, jnp.float32),
        root_odds=jnp.ones(pixels, jnp.float32),
        links=None if tree.is_whole else jnp.zeros(tree.num_links * pixels, jnp.int16),
        rows_used=None if tree.is_whole else jnp.full(pixels, tree.num_direct, jnp.int32),
        num_learnt=jnp.zeros((), jnp.int32),
        tree=tree,
        shape=shape,
        hold_after=hold_after,
    )


def clipped(tree: Tree, frames: jax.Array) -> tuple[jax.Array, jax.Array]:
    """[..., H, W] frames with their symbols put in range, and [...] whether all were so already."""
    in_range = jnp.clip(frames, 0, tree.levels - 1)
    return in_range, (in_range == frames).all(axis=(-2, -1))


def path_nodes(tree: Tree, frames: jax.Array) -> jax.Array:
    """[..., H, W] -> [depth + 1, ..., pixels], the nodes that each pixel's context picks."""
    *batch, height, width = frames.shape
    padded = jnp.pad(frames, [(0, 0)] * len(batch) + [(1, 0), (1, 1)])
    nodes = [jnp.zeros_like(frames)]
    for down, right in CONTEXT[: tree.depth]:
        neighbours = padded[..., 1 + down : 1 + down + height, 1 + right : 1 + right + width]
        nodes.append(nodes[-1] * tree.levels + 1 + neighbours)
    return jnp.stack(nodes).reshape(tree.depth + 1, *batch, height * width)


def find_rows(state: CTSState, nodes: jax.Array, keep: jax.Array) -> tuple[CTSState, jax.Array]:
    """The rows of one frame's nodes. New nodes get free rows, which are theirs for good if `keep`.

    Rows go to the shallower nodes first, so no node has a row unless its parent does.
    """
    tree = state.tree
    if state.links is None or state.rows_used is None:
        return state, nodes
    direct, deep = jnp.split(nodes, [tree.direct_depth + 1])
    used, links = state.rows_used, []
    for link in read(state.links, deep - tree.num_direct).astype(jnp.int32):
        is_new = (link == 0) & (used < tree.num_rows)
        links.append(jnp.where(is_new, used, link))
        used += is_new
    rows = jnp.stack(links)
    state = dataclasses.replace(
        state,
        links=write(state.links, deep - tree.num_direct, rows, where=keep),
        rows_used=jnp.where(keep, used, state.rows_used),
    )
    return state, jnp.concatenate([direct, jnp.where(rows == 0, NOWHERE, rows)])


def read_path(state: CTSState, rows: jax.Array, symbols: jax.Array) -> Path:
    """`rows` are [depth + 1, ..., pixels], and `symbols` [..., pixels]."""

    def with_root(root: jax.Array, others: jax.Array) -> jax.Array:
        return jnp.concatenate([jnp.broadcast_to(root, rows[:1].shape), others])

    return Path(
        counts=read(state.counts, rows * state.tree.levels + symbols[None]),
        totals=with_root(state.num_learnt, read(state.totals, rows[1:])),
        odds=with_root(state.root_odds, read(state.odds, rows[1:-1])),
    )


def read(table: jax.Array, rows: jax.Array) -> jax.Array:
    """Each pixel's entry of its row, for `rows` [..., pixels]."""
    return table.at[_index(rows)].get(mode="clip", wrap_negative_indices=False)


def write(table: jax.Array, rows: jax.Array, values: jax.Array, *, where: jax.Array) -> jax.Array:
    """`values` must depend on what was read, or XLA copies the table: a hundred times slower."""
    return table.at[_index(jnp.where(where, rows, NOWHERE))].set(
        values.astype(table.dtype), mode="drop", unique_indices=True, wrap_negative_indices=False
    )


def raise_to(
    table: jax.Array, rows: jax.Array, values: jax.Array, *, where: jax.Array
) -> jax.Array:
    """As `write`, for rows that may repeat. The largest value stays, whatever their order."""
    return table.at[_index(jnp.where(where, rows, NOWHERE))].max(
        values, mode="drop", wrap_negative_indices=False
    )


def _index(rows: jax.Array) -> jax.Array:
    return rows * rows.shape[-1] + jax.lax.broadcasted_iota(jnp.int32, rows.shape, rows.ndim - 1)
