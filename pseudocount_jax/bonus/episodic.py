"""A bonus that forgets at the start of each episode."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, static_field
from pseudocount_jax._xla.turns import most_of_any_seed
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.wrapping import (
    Answer,
    Result,
    ask_of,
    check_asked_now,
    check_bonus_type,
    check_envs,
    combined,
    required_envs,
)
from pseudocount_jax.errors import InputError


@pytree_dataclass
class EpisodicState:
    copies: PyTree  # [N, ...]
    fresh: PyTree
    num_envs: int = static_field()


def episodic(bonus: Bonus) -> Bonus:
    """Gives each environment its own copy of `bonus`, which starts afresh where `first` is set.

    The copy is reset before it sees that item, masked or not. `init` needs `num_envs`, and
    `update` needs `first`. The state is N + 1 times `bonus`'s, so choose a small one.

    >>> import pseudocount_jax as pc
    >>> bonus = episodic(pc.bonus.simhash(table_size=1024))
    >>> state = bonus.init(jax.random.key(0), jnp.ones(3), num_envs=2)
    >>> first = jnp.array([[True, True], [False, True]])
    >>> state, reward, info = bonus.update_many(state, jnp.ones((2, 2, 3)), first=first)
    >>> info.pseudo_count.tolist()
    [[1.0, 1.0], [2.0, 1.0]]

    Args:
        bonus: any bonus. `info` is its own.
    """
    check_bonus_type(bonus)

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        size = required_envs("episodic", num_envs)
        fresh = bonus.init(key, observation, num_envs=1)
        copies = jax.vmap(lambda: fresh, axis_size=size)()
        return EpisodicState(copies=copies, fresh=fresh, num_envs=size)

    def learn(rank: int, state: EpisodicState, seen: PyTree, mask: Any, first: Any) -> Result:
        if first is None:
            raise InputError("episodic needs first=, which marks an episode's first step.")
        shape = _batch_shape(seen, rank)
        check_envs("episodic", state.num_envs, shape[-1])
        flags = checks.as_flags("mask", mask, shape), checks.as_flags("first", first, shape)

        def step(copies: PyTree, row: tuple) -> tuple[PyTree, PyTree]:
            seen, mask, first = jax.tree.map(lambda leaf: leaf[:, None], row)
            copies = _restart(copies, state.fresh, first.ravel())
            copies, *results = jax.vmap(bonus.update)(copies, seen, mask, first=first)
            return copies, jax.tree.map(_without_own_batch, results)

        rows = jax.tree.map(jnp.asarray, (seen, *flags))
        copies, (reward, info) = (
            step(state.copies, rows) if rank == 1 else jax.lax.scan(step, state.copies, rows)
        )
        return dataclasses.replace(state, copies=copies), reward, info

    def ask(state: EpisodicState, seen: PyTree) -> Answer:
        check_asked_now("This bonus", state.num_envs, *_batch_shape(seen, 1))
        each_alone = jax.tree.map(lambda leaf: jnp.asarray(leaf)[:, None], seen)
        return jax.tree.map(_without_own_batch, jax.vmap(ask_of(bonus))(state.copies, each_alone))

    return combined([bonus], init, learn, ask)


def _without_own_batch(leaf: jax.Array) -> jax.Array:
    """Each copy has a batch of one, which a scalar in its info lacks."""
    return leaf[:, 0] if leaf.shape[1:2] == (1,) else leaf


def _batch_shape(observations: PyTree, rank: int) -> tuple[int, ...]:
    """With 0 for an axis that is missing."""
    return (*jnp.shape(jax.tree.leaves(observations)[0]), 0, 0)[:rank]


def _restart(copies: PyTree, fresh: PyTree, first: jax.Array) -> PyTree:
    """Writes only the copies that start again. A `jnp.where` would write all at every step."""
    # The other entries lie past the end, so that writing to them does nothing.
    starting = jnp.nonzero(first, size=len(first), fill_value=len(first))[0]

    def restart_one(index: jax.Array, copies: PyTree) -> PyTree:
        return jax.tree.map(
            lambda stack, one: stack.at[starting[index]].set(one, mode="drop"), copies, fresh
        )

    return jax.lax.fori_loop(0, most_of_any_seed(first.sum()), restart_one, copies)
