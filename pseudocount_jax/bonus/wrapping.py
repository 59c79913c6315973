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
Answer = tuple[jax.Array, PyTree]  # the reward, and its info
# (state, items) -> what `update` would give each item, were it the next
Ask = Callable[[Any, PyTree], Answer]


def with_both_updates(init: Init, learn: Learn, ask: Ask) -> Bonus:
    def update(
        state: PyTree, observations: PyTree, mask: Any = None, *, first: Any = None
    ) -> Result:
        return learn(1, state, observations, mask, first)

    def update_many(
        state: PyTree, observations: PyTree, mask: Any = None, *, first: Any = None
    ) -> Result:
        return learn(2, state, observations, mask, first)

    return Bonus(init, update, query_of(ask), update_many)


def query_of(ask: Ask) -> Callable[[PyTree, PyTree], jax.Array]:
    def query(state: PyTree, observations: PyTree) -> jax.Array:
        return ask(state, observations)[0]

    # On the function, so that it goes when someone replaces that.
    query.with_info = ask  # type: ignore[attr-defined]
    return query


def ask_of(bonus: Bonus) -> Ask:
    return getattr(bonus.query, "with_info", lambda *asked: (bonus.query(*asked), None))


def combined(parts: Sequence[Bonus], init: Init, learn: Learn, ask: Ask) -> Bonus:
    """It reads transitions if any of its `parts` does."""
    bonus = with_both_updates(init, learn, ask)
    return TransitionBonus(*bonus) if reads_transitions(*parts) else bonus


def reads_transitions(*bonuses: Bonus | None) -> bool:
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


def check_asked_now(name: str, num_envs: int, given: int) -> None:
    if given != num_envs:
        raise InputError(
            f"{name} is episodic, so it cannot be asked later, as about a batch from a replay. It"
            f" knows only the episodes under way in its {num_envs} environments, and was asked"
            f" about {given} items. Store the reward that update gives with each step."
        )
