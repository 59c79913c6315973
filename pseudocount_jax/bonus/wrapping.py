"""What the bonuses made from other bonuses share."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus.base import Bonus, Init, TransitionBonus, Update
from pseudocount_jax.errors import InputError

Result = tuple[PyTree, jax.Array, PyTree]
# (number of batch axes, state, items, mask, first) -> (state, reward, info)
Learn = Callable[[int, Any, PyTree, Any, Any], Result]
Query = Callable[[Any, PyTree], jax.Array]


def with_both_updates(init: Init, learn: Learn, query: Query) -> Bonus:
    def update(
        state: PyTree, observations: PyTree, mask: Any = None, *, first: Any = None
    ) -> Result:
        return learn(1, state, observations, mask, first)

    def update_many(
        state: PyTree, observations: PyTree, mask: Any = None, *, first: Any = None
    ) -> Result:
        return learn(2, state, observations, mask, first)

    return Bonus(init, update, query, update_many)


def combined(parts: Sequence[Bonus], init: Init, learn: Learn, query: Query) -> Bonus:
    """It reads transitions if any of its `parts` does."""
    bonus = with_both_updates(init, learn, query)
    return TransitionBonus(*bonus) if reads_transitions(*parts) else bonus


def reads_transitions(*bonuses: Bonus) -> bool:
    return any(isinstance(bonus, TransitionBonus) for bonus in bonuses)


def update_of(bonus: Bonus, rank: int) -> Update:
    return bonus.update if rank == 1 else bonus.update_many


def check_bonus_type(bonus: Any) -> None:
    if not isinstance(bonus, Bonus):
        raise InputError(f"Expected a Bonus, such as pc.bonus.simhash(), not {bonus!r}.")


def required_envs(name: str, num_envs: int | None) -> int:
    if num_envs is None:
        raise InputError(
            f"{name} keeps state for each environment. Call init(key, observation, num_envs=N)."
        )
    return checks.check_size("num_envs", num_envs)


def check_envs(name: str, num_envs: int, given: int) -> None:
    if given != num_envs:
        raise InputError(
            f"{name} was started with num_envs={num_envs}, and is given {given} environments."
            " Give all of them at every step, and mask those to leave out."
        )
