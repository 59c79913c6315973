"""What a bonus would give, and why, without its learning anything."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus.base import Bonus, Transition
from pseudocount_jax.bonus.transitions import on_transitions
from pseudocount_jax.bonus.wrapping import Answer, ask_of, check_bonus_type
from pseudocount_jax.errors import InputError


def query_info(bonus: Bonus, state: PyTree, items: PyTree) -> tuple[jax.Array, PyTree]:
    """`bonus.query`'s rewards [N], with the `info` that `update` would give each item next.

    So SimHash's count includes the visit that is asked about, as its reward does, and a density
    model's N̂ does not. If you wrote the bonus's `query` yourself, the info is None.

    >>> import pseudocount_jax as pc
    >>> bonus = pc.bonus.from_density(pc.density.empirical(3))
    >>> state = bonus.update(bonus.init(jax.random.key(0), 0), jnp.array([0, 0, 0, 1, 2]))[0]
    >>> reward, info = query_info(bonus, state, jnp.array([0, 1]))
    >>> info.pseudo_count.round().tolist()
    [3.0, 1.0]
    """
    check_bonus_type(bonus)
    return ask_of(bonus)(state, items)


def query_actions(
    bonus: Bonus,
    state: PyTree,
    observations: PyTree,
    num_actions: int,
    *,
    next_observations: PyTree = None,
) -> tuple[jax.Array, PyTree]:
    """`query_info` for every action from each of N observations. Both results are [N, actions].

    Args:
        bonus: one that reads only the observation and the action, such as `per_action` and
            `disagreement`, or any other if `next_observations` are given.
        state: the bonus's.
        observations: [N, ...].
        num_actions: how many discrete actions there are.
        next_observations: [N, actions, ...] where each action would lead, as a model predicts.
    """
    ask, num_actions = ask_of(on_transitions(bonus)), checks.check_size("num_actions", num_actions)
    size = len(jax.tree.leaves(observations)[0])
    for leaf in jax.tree.leaves(next_observations):
        if jnp.shape(leaf)[:2] != (size, num_actions):
            raise InputError(
                f"next_observations must be [{size}, {num_actions}, ...], with one for each action,"
                f" not {list(jnp.shape(leaf))}."
            )

    def of_action(action: jax.Array, after: PyTree) -> Answer:
        return ask(state, Transition(observations, jnp.full(size, action), after))

    try:
        answer = jax.vmap(of_action, (0, 1))(jnp.arange(num_actions), next_observations)
    except (InputError, TypeError, AttributeError, IndexError) as error:
        if next_observations is not None:
            raise
        jax.eval_shape(of_action, 0, observations)  # which raises any other fault
        raise InputError(
            "This bonus scores where an action leads. Give next_observations, or count pairs of"
            " observation and action with pc.bonus.per_action(bonus, num_actions)."
        ) from error
    return jax.tree.map(lambda leaf: leaf.swapaxes(0, 1) if leaf.ndim > 1 else leaf, answer)
