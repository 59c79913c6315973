"""Context tree switching in plain JAX, to be read beside the appendix of Bellemare et al. 2016.

Each pixel has a tree, and its neighbours pick a path from the root to a leaf. Each node on it has
an `estimate` of the pixel's symbol. Each inner node `mix`es that with its child's prediction, and
the root's prediction is the pixel's. A frame's probability is the product over its pixels.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common.numerics import MAX_COUNT, saturating_add, vectorised_log1p
from pseudocount_jax._common.pytree import tree_where
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import screened
from pseudocount_jax.density.context_trees import tables
from pseudocount_jax.density.context_trees.tables import NOWHERE, CTSState


class Prediction(NamedTuple):
    """The probability of the pixel's symbol, with two differences that float32 would round away."""

    prob: jax.Array
    complement: jax.Array  # 1 − prob
    rise: jax.Array  # what learning the symbol adds to prob


def estimate(count: jax.Array, total: jax.Array, levels: int) -> Prediction:
    """A node's own estimate, e = (count + 1/levels)/(total + 1)."""
    seen = total.astype(jnp.float32)
    prob = (count.astype(jnp.float32) + 1 / levels) / (seen + 1)
    complement = ((total - count).astype(jnp.float32) + (1 - 1 / levels)) / (seen + 1)
    return Prediction(prob, complement, rise=complement / (seen + 2))


def switching_rate(num_learnt: jax.Array) -> jax.Array:
    """α = 1/(t + 1), for frame t counted from 1."""
    return 1 / (num_learnt.astype(jnp.float32) + 2)


def holds_weights(state: CTSState, num_learnt: jax.Array) -> jax.Array | None:
    """Whether ρ′ is taken with the old weights. None in the paper's model, where it never is."""
    return None if state.hold_after is None else num_learnt >= state.hold_after


def mix(
    own: Prediction, child: Prediction, odds: jax.Array, rate: jax.Array, is_held: jax.Array | None
) -> tuple[Prediction, jax.Array]:
    """An inner node's prediction p = we + vq, and its odds w/v after it has learnt the symbol."""
    w, v = odds / (1 + odds), 1 / (1 + odds)
    prob = w * own.prob + v * child.prob
    complement = w * own.complement + v * child.complement

    # Bayes' rule, and then a share α of each weight switches to the other.
    w_posterior, v_posterior = w * own.prob / prob, v * child.prob / prob
    switched = rate * (v_posterior - w_posterior)
    new_w, new_v = w_posterior + switched, v_posterior - switched

    # p′ − p, from the changes of its parts. The lead is e − q, from whichever side is the finer.
    near_one = own.prob + child.prob > 1
    lead = jnp.where(near_one, child.complement - own.complement, own.prob - child.prob)
    w_rise = w * v * lead / prob + switched
    rise = new_w * own.rise + new_v * child.rise + w_rise * lead
    if is_held is not None:
        rise = jnp.where(is_held, w * own.rise + v * child.rise, rise)
    return Prediction(prob, complement, rise), new_w / new_v


def recoding_of(root: Prediction, is_cut_short: jax.Array) -> Recoding:
    log_prob = -vectorised_log1p(root.complement / root.prob)  # accurate near 0 and 1 alike
    gain = vectorised_log1p(root.rise / root.prob)
    overflow = is_cut_short.astype(jnp.float32)
    return Recoding(log_prob=log_prob, log_prob_after=log_prob + gain, gain=gain, overflow=overflow)


def learn_pixels(state: CTSState, frame: jax.Array, keep: jax.Array) -> tuple[CTSState, Recoding]:
    """Each pixel's recoding. The state learns the frame only if `keep`."""
    tree, symbols = state.tree, frame.ravel()
    state, rows = tables.find_rows(state, tables.path_nodes(tree, frame), keep)
    path, has_child = tables.read_path(state, rows, symbols), rows[1:] != NOWHERE

    prediction = estimate(path.counts[-1], path.totals[-1], tree.levels)
    odds, rate = path.odds, switching_rate(state.num_learnt)
    is_held = holds_weights(state, state.num_learnt)
    for depth in reversed(range(tree.depth)):
        own = estimate(path.counts[depth], path.totals[depth], tree.levels)
        mixed, new_odds = mix(own, prediction, odds[depth], rate, is_held)
        # Where the pool had no row for its child, a node acts as a leaf.
        prediction = tree_where(has_child[depth], mixed, own)
        odds = odds.at[depth].set(jnp.where(keep & has_child[depth], new_odds, odds[depth]))

    # A full node stops counting every symbol, and so remains a distribution.
    counted = keep & (path.totals < MAX_COUNT)
    count_rows = rows * tree.levels + symbols[None]
    state = dataclasses.replace(
        state,
        counts=tables.write(state.counts, count_rows, path.counts + 1, where=counted),
        totals=tables.write(state.totals, rows[1:], path.totals[1:] + 1, where=counted[1:]),
        odds=tables.write(state.odds, rows[1:-1], odds[1:], where=keep),
        root_odds=odds[0],
        num_learnt=saturating_add(state.num_learnt, keep),
    )
    return state, recoding_of(prediction, ~has_child[-1])


@in_turn_on_cpu
def of_frame(pixels: Recoding) -> Recoding:
    """Over the last axis."""
    log_prob, gain = pixels.log_prob.sum(axis=-1), pixels.gain.sum(axis=-1)
    overflow = jax.tree.map(lambda flags: flags.mean(axis=-1), pixels.overflow)
    return Recoding(log_prob=log_prob, log_prob_after=log_prob + gain, gain=gain, overflow=overflow)


@jax.jit
def learn_frames(state: CTSState, frames: jax.Array, mask: jax.Array) -> tuple[CTSState, Recoding]:
    def learn(state: CTSState, item: tuple[jax.Array, jax.Array]) -> tuple[CTSState, Recoding]:
        state, pixels = learn_pixels(state, *item)
        return state, of_frame(pixels)

    frames, valid = tables.clipped(state.tree, frames)
    state, recodings = jax.lax.scan(learn, state, (frames, mask & valid))
    return state, screened(recodings, valid=valid, mask=mask)


@jax.jit
def query_pixels(state: CTSState, frame: jax.Array) -> Recoding:
    frame, valid = tables.clipped(state.tree, frame)
    return screened(learn_pixels(state, frame, jnp.array(False))[1], valid=valid)


@jax.jit
def query_frame(state: CTSState, frame: jax.Array) -> Recoding:
    return of_frame(query_pixels(state, frame))
