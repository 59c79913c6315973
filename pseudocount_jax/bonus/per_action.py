"""A bonus over pairs of an observation and the action taken from it."""

from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus.actions import Actions
from pseudocount_jax.bonus.base import Bonus, Transition, TransitionBonus
from pseudocount_jax.bonus.transitions import checked
from pseudocount_jax.bonus.wrapping import (
    Answer,
    Result,
    ask_of,
    check_bonus_type,
    reads_transitions,
    update_of,
    with_both_updates,
)
from pseudocount_jax.errors import InputError


def per_action(bonus: Bonus, num_actions: int) -> TransitionBonus:
    """A copy of `bonus` for each action, which sees the observations that it was taken from.

    With a count bonus that gives N̂(s, a), as MBIE-EB and offline methods use. It never reads
    `next_observation`. The state and the work are `num_actions` times `bonus`'s.

    >>> import pseudocount_jax as pc
    >>> bonus = per_action(pc.bonus.simhash(table_size=1024), num_actions=2)
    >>> steps = Transition(jnp.ones((3, 4)), jnp.array([1, 0, 1]), None)
    >>> state = bonus.init(jax.random.key(0), jax.tree.map(lambda leaf: leaf[0], steps))
    >>> bonus.update(state, steps)[2].pseudo_count.tolist()
    [1.0, 1.0, 2.0]

    Args:
        bonus: any bonus that reads observations. `info` is its own.
        num_actions: how many discrete actions there are.
    """
    check_bonus_type(bonus)
    if reads_transitions(bonus):
        raise InputError("per_action takes a bonus that reads observations, such as simhash().")
    actions = Actions.of(checks.check_size("num_actions", num_actions), None)

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        fresh = bonus.init(key, checked(observation).observation, num_envs=num_envs)
        return jax.vmap(lambda: fresh, axis_size=actions.size)()

    def learn(rank: int, copies: PyTree, steps: Transition, mask: Any, first: Any) -> Result:
        taken = actions.checked(checked(steps).action, rank, mask)
        mask = checks.as_flags("mask", mask, taken.shape)

        def of_action(copy: PyTree, action: jax.Array) -> Result:
            is_own = mask & (taken == action)
            return update_of(bonus, rank)(copy, steps.observation, is_own, first=first)

        copies, *answers = jax.vmap(of_action)(copies, jnp.arange(actions.size))
        reward, info = chosen(answers, taken)
        return copies, jnp.where(mask, reward, 0), info

    def ask(copies: PyTree, steps: Transition) -> Answer:
        taken = actions.checked(checked(steps).action, 1, None)
        return chosen(jax.vmap(lambda copy: ask_of(bonus)(copy, steps.observation))(copies), taken)

    def chosen(answers: Any, taken: jax.Array) -> Answer:
        """An action out of range reads past the copies, which gives NaN."""
        rows = jnp.where(actions.are_in_range(taken), taken, actions.size)[None]

        def pick(leaf: jax.Array) -> jax.Array:
            is_for_each = leaf.shape[1:] == taken.shape
            return jnp.take_along_axis(leaf, rows, axis=0)[0] if is_for_each else leaf

        return jax.tree.map(pick, tuple(answers))

    return TransitionBonus(*with_both_updates(init, learn, ask))
