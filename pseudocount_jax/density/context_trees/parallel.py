"""CTS for a chunk of frames at once, as an accelerator's time goes on launching kernels.

What a frame finds in a node is what the tables held, plus what the chunk's earlier frames did to
that node. For counts, that is a comparison of all pairs of frames. A node's weights go through one
linear map at each use, and those maps are composed by pointer jumping.

Arrays are [..., frames, pixels]. Those of pairs are [..., frame, other frame, pixels], and XLA
fuses each into the sum that follows it, so none is ever stored.
"""

import dataclasses

import jax
import jax.numpy as jnp

from pseudocount_jax._common.numerics import MAX_COUNT, saturating_add
from pseudocount_jax._common.pytree import PyTree, tree_where
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import screened
from pseudocount_jax.density.context_trees import reference, tables
from pseudocount_jax.density.context_trees.tables import NOWHERE, CTSState

# Launches for each frame fall with this, while the work for each frame and the memory grow.
CHUNK = 128
_BYTES_FOR_A_PIXEL_OF_A_FRAME = 225  # as compiled for an H100


def workspace_bytes(states: PyTree) -> int:
    """The memory that learning needs beyond the tables, for any CTS models among `states`."""
    nodes = jax.tree.leaves(states, is_leaf=lambda node: isinstance(node, CTSState))
    pixels = sum(node.root_odds.size for node in nodes if isinstance(node, CTSState))
    return _BYTES_FOR_A_PIXEL_OF_A_FRAME * CHUNK * pixels


@jax.jit
def learn_frames(state: CTSState, frames: jax.Array, mask: jax.Array) -> tuple[CTSState, Recoding]:
    count = len(frames)
    chunks = -(-count // CHUNK)
    size = -(-count // chunks) if count else 1

    def in_chunks(array: jax.Array) -> jax.Array:
        padding = [(0, chunks * size - count)] + [(0, 0)] * (array.ndim - 1)
        return jnp.pad(array, padding).reshape(chunks, size, *array.shape[1:])

    state, recodings = jax.lax.scan(
        lambda state, chunk: _learn_chunk(state, *chunk),
        state,
        (in_chunks(frames), in_chunks(mask)),
    )
    return state, jax.tree.map(lambda leaf: leaf.ravel()[:count], recodings)


def _learn_chunk(state: CTSState, frames: jax.Array, mask: jax.Array) -> tuple[CTSState, Recoding]:
    tree = state.tree
    frames, valid = tables.clipped(tree, frames)
    nodes, symbols = tables.path_nodes(tree, frames), frames.reshape(len(frames), -1)
    keep = jnp.broadcast_to((mask & valid)[:, None], symbols.shape)
    state, rows = _find_rows(state, nodes, keep)
    stored, has_child = tables.read_path(state, rows, symbols), rows[1:] != NOWHERE

    # Only a kept frame's row is its node's for good, and only those are compared with later ones.
    totals = saturating_add(stored.totals, _count_earlier(rows, keep[None]))
    counted = keep[None] & (totals < MAX_COUNT)
    count_rows = rows * tree.levels + symbols[None]
    counts = stored.counts + _count_earlier(count_rows, counted)
    rate, is_held = reference.switching_rate(totals[0]), reference.holds_weights(state, totals[0])

    learns_odds = keep[None] & has_child
    previous = _previous_use(rows[:-1], learns_odds)
    prediction = reference.estimate(counts[-1], totals[-1], tree.levels)
    new_odds: list[jax.Array] = []
    for depth in reversed(range(tree.depth)):
        own = reference.estimate(counts[depth], totals[depth], tree.levels)
        odds = _odds_found(stored.odds[depth], previous[depth], own.prob, prediction.prob, rate)
        mixed, after = reference.mix(own, prediction, odds, rate, is_held)
        prediction = tree_where(has_child[depth], mixed, own)
        new_odds.insert(0, after)

    is_last = _is_last_use(rows[:-1], learns_odds)
    root_odds = jnp.where(is_last[0], new_odds[0], 0).sum(axis=0)
    state = dataclasses.replace(
        state,
        counts=tables.raise_to(state.counts, count_rows, counts + 1, where=counted),
        totals=tables.raise_to(state.totals, rows[1:], totals[1:] + 1, where=counted[1:]),
        odds=tables.write(state.odds, rows[1:-1], jnp.stack(new_odds)[1:], where=is_last[1:]),
        root_odds=jnp.where(is_last[0].any(axis=0), root_odds, state.root_odds),
        num_learnt=saturating_add(state.num_learnt, (mask & valid).sum()),
    )
    recodings = reference.of_frame(reference.recoding_of(prediction, ~has_child[-1]))
    return state, screened(recodings, valid=valid, mask=mask)


def _find_rows(state: CTSState, nodes: jax.Array, keep: jax.Array) -> tuple[CTSState, jax.Array]:
    """As `tables.find_rows` gives them out: in order of frame, and then of depth."""
    tree = state.tree
    if state.links is None or state.rows_used is None:
        return state, nodes
    direct, deep = jnp.split(nodes, [tree.direct_depth + 1])
    links = tables.read(state.links, deep - tree.num_direct).astype(jnp.int32)
    time, first_use = _times(deep), _first_use(deep, keep[None])
    is_new = (links == 0) & (first_use == time)
    claims = (is_new & keep[None]).sum(axis=0, dtype=jnp.int32)
    first_free = state.rows_used[None] + jnp.cumsum(claims, axis=0) - claims
    offered = first_free[None] + jnp.cumsum(is_new, axis=0, dtype=jnp.int32) - is_new
    offered = jnp.where(offered < tree.num_rows, offered, NOWHERE)
    rows = jnp.where(links == 0, jnp.take_along_axis(offered, first_use, axis=1), links)
    claimed = is_new & keep[None] & (rows != NOWHERE)
    state = dataclasses.replace(
        state,
        links=tables.write(state.links, deep - tree.num_direct, rows, where=claimed),
        rows_used=jnp.minimum(first_free[-1] + claims[-1], tree.num_rows),
    )
    return state, jnp.concatenate([direct, rows])


def _odds_found(
    stored: jax.Array, previous: jax.Array, own: jax.Array, child: jax.Array, rate: jax.Array
) -> jax.Array:
    """The odds that each frame finds in its node, whose `previous` use in the chunk may be −1.

    A use multiplies the weights (w, v) by [[1 − α, α], [α, 1 − α]]·diag(e, q). No entry is
    negative, so products of these lose no accuracy.
    """

    def at(times: jax.Array, maps: jax.Array) -> jax.Array:
        times = times.astype(jnp.int32)[None]
        return jnp.take_along_axis(maps, times, axis=1, mode="clip")

    def jump(_: int, maps: jax.Array) -> jax.Array:
        a, b, c, d, pointer = maps
        e, f, g, h, further = at(pointer, maps)
        product = a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h
        joined = jnp.stack([*(entry / sum(product) for entry in product), further])
        return jnp.where(pointer[None] < 0, maps, joined)

    # A map's entries and its pointer share an array, as the loop would copy each array apart.
    entries = (1 - rate) * own, rate * child, rate * own, (1 - rate) * child
    maps = jnp.stack([*entries, previous.astype(jnp.float32)])
    # After k jumps, a frame holds the product over its node's last 2ᵏ uses.
    maps = jax.lax.fori_loop(0, (len(stored) - 1).bit_length(), jump, maps)
    a, b, c, d, _ = at(previous, maps)
    return jnp.where(previous < 0, stored, (a * stored + b) / (c * stored + d))


def _times(array: jax.Array, axis: int = -2) -> jax.Array:
    return jax.lax.broadcasted_iota(jnp.int32, array.shape, array.ndim + axis)


def _pairs(keys: jax.Array, counts: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Whether the other frame `counts` and has this one's key, and the times of the two."""
    same = (keys[..., :, None, :] == keys[..., None, :, :]) & counts[..., None, :, :]
    return same, _times(same, -3), _times(same, -2)


def _count_earlier(keys: jax.Array, counts: jax.Array) -> jax.Array:
    same, time, other = _pairs(keys, counts)
    return (same & (other < time)).sum(axis=-2, dtype=jnp.int32)


def _previous_use(keys: jax.Array, counts: jax.Array) -> jax.Array:
    same, time, other = _pairs(keys, counts)
    return jnp.where(same & (other < time), other, -1).max(axis=-2)


def _is_last_use(keys: jax.Array, counts: jax.Array) -> jax.Array:
    """In reversed time, since XLA would store the pairs if two reductions shared them."""
    return counts & jnp.flip(_previous_use(jnp.flip(keys, -2), jnp.flip(counts, -2)) < 0, -2)


def _first_use(keys: jax.Array, counts: jax.Array) -> jax.Array:
    """A frame's own time, if no earlier one has its key."""
    same, time, other = _pairs(keys, counts)
    return jnp.minimum(jnp.where(same, other, time).min(axis=-2), _times(keys))
