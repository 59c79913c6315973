"""Between bonuses that read observations and those that read transitions."""

from collections.abc import Callable
from typing import Any

import jax

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus.base import Bonus, Transition, TransitionBonus
from pseudocount_jax.bonus.wrapping import (
    Answer,
    Result,
    ask_of,
    check_bonus_type,
    update_of,
    with_both_updates,
)
from pseudocount_jax.errors import InputError


def on_transitions(bonus: Bonus) -> TransitionBonus:
    """Any bonus as a `TransitionBonus`. One that already is comes back as it is.

    Any other is given each `next_observation`, with the same `mask` and `first`. Its state and
    info stay its own.

    >>> import jax.numpy as jnp, pseudocount_jax as pc
    >>> bonus = on_transitions(pc.bonus.simhash(beta=1.0))
    >>> steps = Transition(jnp.zeros((4, 3)), jnp.arange(4), jnp.ones((4, 3)))
    >>> state = bonus.init(jax.random.key(0), jax.tree.map(lambda leaf: leaf[0], steps))
    >>> float(bonus.update(state, steps)[1][3])
    0.5
    """
    check_bonus_type(bonus)
    if isinstance(bonus, TransitionBonus):
        return bonus
    return _given(bonus, lambda steps: steps.next_observation)


def on_count_keys(bonus: Bonus) -> TransitionBonus:
    """`bonus`, given the count keys in place of the observations."""
    return _given(on_transitions(bonus), _keyed)


def _keyed(steps: Transition) -> Transition:
    if steps.count_key is None or steps.next_count_key is None:
        raise InputError(
            "`count_by='key'` needs a key from the environment, and no search gives it. The"
            " maze and MultiRoom have one, and pc.envs.from_functions takes yours. In a loop of"
            " your own, give each Transition a count_key and a next_count_key."
        )
    return Transition(steps.count_key, steps.action, steps.next_count_key)


def _given(bonus: Bonus, items_of: Callable[[Transition], PyTree]) -> TransitionBonus:
    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        return bonus.init(key, items_of(checked(observation)), num_envs=num_envs)

    def learn(rank: int, state: PyTree, steps: Transition, mask: Any, first: Any) -> Result:
        return update_of(bonus, rank)(state, items_of(checked(steps)), mask, first=first)

    def ask(state: PyTree, steps: Transition) -> Answer:
        return ask_of(bonus)(state, items_of(checked(steps)))

    return TransitionBonus(*with_both_updates(init, learn, ask))


def checked(transitions: Any) -> Transition:
    if not isinstance(transitions, Transition):
        raise InputError(
            "This bonus reads what was done. Give it pc.bonus.Transition(observation, action,"
            f" next_observation), not {type(transitions).__name__}."
        )
    return transitions


def map_observations(function: Callable[[PyTree], PyTree], steps: Transition) -> Transition:
    before, _, after = checked(steps)
    after = None if after is None else function(after)
    return steps._replace(observation=function(before), next_observation=after)
