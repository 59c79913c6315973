"""The exploration phase of Go-Explore (Ecoffet et al. 2019 and 2021), with downscaled frames."""

import dataclasses
from collections.abc import Callable
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._common.readers import Count, Fraction, count
from pseudocount_jax._xla.turns import most_of_any_seed
from pseudocount_jax.bonus.memory import with_rows
from pseudocount_jax.bonus.preprocess import average_to
from pseudocount_jax.bonus.sketch import hash_values
from pseudocount_jax.search.base import (
    ArchiveSize,
    Entries,
    Method,
    Plan,
    WalkConfig,
    Walks,
    WalkSteps,
    is_better,
    reached,
    taken,
)

# Two hashes of 32 bits name a cell.
_SALTS = np.array([1, 2], np.uint32)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CellsConfig(WalkConfig):
    """The settings of `by_cells`.

    Attributes:
        cell_width: the most pixels across a cell's picture.
        cell_height: the most pixels down it.
        cell_levels: white is this level, and black is 0.
    """

    walk_steps: WalkSteps = 100
    repeat: Fraction = 0.95
    archive_size: ArchiveSize = 16_384
    cell_width: Count = 11
    cell_height: Count = 8
    cell_levels: Annotated[int, count(1, 255)] = 8


@pytree_dataclass
class CellArchive:
    """The leaves are [n, ...]."""

    entries: Entries
    name: jax.Array  # [n, 2] uint32
    seen: jax.Array  # int32, the walks that were in the cell since its route last changed


def cell_of(picture: jax.Array, config: CellsConfig) -> jax.Array:
    """⌊levels × p/255⌋, for each pixel p of the shrunk picture."""
    height, width = picture.shape
    shrunk = average_to(picture, (min(height, config.cell_height), min(width, config.cell_width)))
    return shrunk.astype(jnp.int32) * config.cell_levels // 255


def cell_weight(seen: jax.Array) -> jax.Array:
    return jax.lax.rsqrt(seen.astype(jnp.float32) + 1)


def by_cells(
    picture: Callable[[jax.Array], jax.Array], config: CellsConfig | None = None
) -> Method:
    """Go-Explore's search: one state for each cell, chosen with weight 1/√(times seen + 1).

    A cell is a small, coarse picture. A route with a higher score, or as high a one in fewer steps,
    takes the cell over, and its count then starts again. Once the archive is full, new cells take
    the places of the most seen.

    Args:
        picture: from one observation to a uint8 grey frame, such as an environment's `picture`.
        config: the sizes of the cells, the walks and the archive.
    """
    config = config or CellsConfig()

    def names_of(observations: jax.Array) -> jax.Array:
        cells = jax.vmap(lambda each: cell_of(picture(each), config).ravel())(observations)
        return hash_values(cells, _SALTS)

    def init(key: jax.Array, start: Entries, action: jax.Array) -> CellArchive:
        name = jnp.tile(names_of(start.observation), (config.archive_size, 1))
        seen = jnp.zeros(config.archive_size, jnp.int32)
        return CellArchive(entries=start.padded(config.archive_size), name=name, seen=seen)

    def choose(cells: CellArchive, key: jax.Array) -> tuple[CellArchive, Entries]:
        weights = jnp.where(cells.entries.is_used, cell_weight(cells.seen), 0)
        chosen = jax.random.categorical(key, jnp.log(weights), shape=(config.walks,))
        return cells, taken(cells.entries, chosen)

    def learn(cells: CellArchive, plan: Plan, walks: Walks) -> tuple[CellArchive, jax.Array]:
        # Each walk is in its start's cell too, which here is step −1.
        steps, which = jnp.indices((config.walk_steps + 1, config.walks)).reshape(2, -1)
        steps -= 1
        observations = jnp.concatenate([plan.starts.observation[None], walks.observation])
        names = names_of(observations[steps + 1, which])
        is_start = steps < 0
        counts, offers = is_start | walks.is_safe[steps, which], ~is_start
        offers &= counts
        score, length = walks.score[steps, which], plan.starts.length[which] + steps + 1

        # [i, j] is about the steps i and j of this round.
        alike, earlier = _same(names, names), jnp.tri(len(names), k=-1, dtype=bool)
        again = alike & earlier & counts[None] & (which[:, None] == which[None])
        mine, theirs = (score[:, None], length[:, None]), (score[None], length[None])
        beaten = is_better(*theirs, *mine) | (earlier & ~is_better(*mine, *theirs))
        offers &= ~(alike & offers[None] & beaten).any(axis=1)

        matches = _same(names, cells.name) & cells.entries.is_used[None]
        is_known, slot = matches.any(axis=1), matches.argmax(axis=1)
        seen = cells.seen.at[slot].add(jnp.int32(is_known & counts & ~again.any(axis=1)))
        old = cells.entries.score[slot], cells.entries.length[slot]
        takes_over, is_new = offers & is_known & is_better(score, length, *old), offers & ~is_known

        spare = jnp.where(cells.entries.is_used, seen, jnp.iinfo(jnp.int32).max)
        spare = spare.at[slot].min(jnp.where(takes_over, -1, spare[slot]))
        spare, vacant = jax.lax.top_k(spare, min(len(names), len(spare)))
        place = jnp.cumsum(is_new) - 1
        is_new &= (place < len(vacant)) & (spare[place] >= 0)
        rows, writes = jnp.where(is_new, vacant[place], slot), is_new | takes_over
        order = jnp.argsort(~writes)

        def write(index: jax.Array, cells: CellArchive) -> CellArchive:
            at = order[index][None]
            entries = reached(plan.starts, walks, steps[at], which[at])
            new = CellArchive(entries=entries, name=names[at], seen=jnp.zeros(1, jnp.int32))
            return with_rows(cells, rows[at], new, writes[at])

        # One at a time, as few steps are written, and a route is long.
        cells = dataclasses.replace(cells, seen=seen)
        return jax.lax.fori_loop(0, most_of_any_seed(writes.sum()), write, cells), jnp.bool_(True)

    return Method(init, choose, learn, config.walks, config)


def _same(names: jax.Array, others: jax.Array) -> jax.Array:
    return (names[:, None, 0] == others[None, :, 0]) & (names[:, None, 1] == others[None, :, 1])
