"""CTS's loop over frames, arranged so that XLA vectorises it and never copies a table."""

import dataclasses
import functools

import jax
import jax.numpy as jnp

from pseudocount_jax import _checks
from pseudocount_jax._numerics import MAX_COUNT, saturating_add
from pseudocount_jax._turns import with_own_vmap_on_cpu
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import screened
from pseudocount_jax.density.cts_tables import (
    MAX_ENTRIES,
    NOWHERE,
    CTSState,
    Paths,
    find_paths,
    flattened,
    read,
    write,
)
from pseudocount_jax.density.switching import of_frame, recode_paths


@jax.jit
def query_frame(state: CTSState, frame: jax.Array) -> Recoding:
    return of_frame(query_pixels(state, frame))


@jax.jit
def query_pixels(state: CTSState, frame: jax.Array) -> Recoding:
    _, paths = find_paths(state, flattened(state, frame), False)
    _, recoding = _learn_paths(state, paths, jnp.array(False))
    return screened(recoding, valid=_checks.in_range(frame, state.tree.levels).all())


@jax.jit
def learn_frames(state: CTSState, frames: jax.Array, mask: jax.Array) -> tuple[CTSState, Recoding]:
    """Learns frames in order. Under `vmap` on a CPU, the seeds take turns.

    In lockstep they would run at half the speed there: each index gains a second coordinate, and
    the nodes in use no longer fit the cache.
    """
    return with_own_vmap_on_cpu(_learn_in_order, _learn_seeds_in_turn)(state, frames, mask)


def _learn_seeds_in_turn(
    states: CTSState, frames: jax.Array, mask: jax.Array
) -> tuple[CTSState, Recoding]:
    """Joins the seeds' tables end to end, because slicing one seed's out would copy it."""
    if max(leaf.size for leaf in jax.tree.leaves(states)) > MAX_ENTRIES:
        return jax.vmap(_learn_in_order)(states, frames, mask)

    def small_parts(state: CTSState) -> dict:
        return {name: getattr(state, name) for name in ("root_odds", "rows_used", "num_learnt")}

    def learn_seed(joined: CTSState, turn: tuple) -> tuple[CTSState, tuple]:
        own, *arguments = turn
        state, recodings = _learn_in_order(dataclasses.replace(joined, **own), *arguments)
        return dataclasses.replace(state, **small_parts(joined)), (small_parts(state), recodings)

    turns = small_parts(states), frames, mask, jnp.arange(len(frames), dtype=jnp.int32)
    joined, (own, recodings) = jax.lax.scan(learn_seed, jax.tree.map(jnp.ravel, states), turns)
    states = jax.tree.map(lambda flat, like: flat.reshape(like.shape), joined, states)
    return dataclasses.replace(states, **own), recodings


def _learn_in_order(
    state: CTSState, frames: jax.Array, mask: jax.Array, seed: jax.Array | int = 0
) -> tuple[CTSState, Recoding]:
    """A step learns one frame, finds the paths of the next, and fetches the one after.

    What passes through the loop's carry is a whole array. Within one step, XLA would fuse the
    slicing and indexing into each use, and then vectorise none of them.
    """
    valid = _checks.in_range(frames, state.tree.levels).all(axis=(1, 2))
    # The two frames of padding are not kept, so they claim no rows.
    lines = jnp.pad(flattened(state, frames), [(0, 2), (0, 0)])
    keeps = jnp.pad(mask & valid, (0, 2))
    find = functools.partial(find_paths, seed=seed)

    def step(carry: tuple, later: tuple) -> tuple[tuple, Recoding]:
        (state, paths), keep, (line, keep_next) = carry
        state, pixels = _learn_paths(state, paths, keep)
        return (find(state, line, keep_next), keep_next, later), of_frame(pixels)

    start = find(state, lines[0], keeps[0]), keeps[0], (lines[1], keeps[1])
    ((state, _), _, _), recodings = jax.lax.scan(step, start, (lines[2:], keeps[2:]))
    return state, screened(recodings, valid=valid, mask=mask)


def _learn_paths(state: CTSState, paths: Paths, keep: jax.Array) -> tuple[CTSState, Recoding]:
    counts, totals = read(state.counts, paths.counts), read(state.totals, paths.totals)
    totals = jnp.vstack([jnp.full_like(totals[0], state.num_learnt), totals])
    recoding, (root_odds, *new_odds) = recode_paths(
        counts,
        totals,
        jnp.vstack([state.root_odds, read(state.odds, paths.odds)]),
        has_child=[
            None if depth < state.tree.direct_depth else child != NOWHERE
            for depth, child in enumerate(paths.totals)
        ],
        num_learnt=state.num_learnt,
        levels=state.tree.levels,
    )
    # A full node stops counting every symbol, and so remains a distribution.
    step, odds = (keep & (totals < MAX_COUNT)).astype(jnp.int32), state.odds
    for index, values in zip(paths.odds, new_odds, strict=True):  # stacking them is slower
        odds = write(odds, jnp.where(keep, index, NOWHERE), values)
    state = dataclasses.replace(
        state,
        counts=write(state.counts, paths.counts, counts + step),
        totals=write(state.totals, paths.totals, (totals + step)[1:]),
        odds=odds,
        root_odds=jnp.where(keep & (paths.totals[0] != NOWHERE), root_odds, state.root_odds),
        num_learnt=saturating_add(state.num_learnt, keep),
    )
    return state, recoding
