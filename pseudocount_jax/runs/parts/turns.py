"""Gives a user's bonus the precautions that ours take on a CPU."""

from typing import Any

import jax

from pseudocount_jax._pytree import PyTree, tree_bytes
from pseudocount_jax._turns import in_turn_on_cpu
from pseudocount_jax.agents.flax_convolutions import fast_convolutions
from pseudocount_jax.bonus import Bonus

# Taking turns copies the state at each rollout. A larger one is most likely a table of counts.
_MOST_BYTES = 2**24


def taking_turns(bonus: Bonus) -> Bonus:
    """So a seed does not depend on its company, and no vmapped QR decomposition deadlocks."""

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        return in_turn_on_cpu(lambda *args: bonus.init(*args, num_envs=num_envs))(key, observation)

    def update_many(state: PyTree, items: PyTree, mask: Any = None, *, first: Any = None) -> Any:
        def learn(state: PyTree, items: PyTree, mask: Any, first: Any) -> Any:
            with fast_convolutions():
                return bonus.update_many(state, items, mask, first=first)

        is_small = tree_bytes(state) <= _MOST_BYTES
        return (in_turn_on_cpu(learn) if is_small else learn)(state, items, mask, first)

    return bonus._replace(init=init, update_many=update_many)
