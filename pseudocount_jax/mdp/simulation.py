"""Runs an agent in a tabular MDP."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import as_indices, check_shape, check_size, in_range
from pseudocount_jax._common.numerics import MAX_COUNT
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.errors import InputError
from pseudocount_jax.mdp.problems import MDP


@pytree_dataclass
class History:
    """One transition, or [steps] of them."""

    state: jax.Array
    action: jax.Array
    reward: jax.Array
    next_state: jax.Array


def as_state(state: ArrayLike, shape: tuple[int, ...]) -> jax.Array:
    """One state of an MDP with [S, A] `shape`. A traced one may be out of range."""
    check_shape("state", state, ())
    return as_indices("state", state, shape[0])


def transition_index(transition: History, shape: tuple[int, ...]) -> tuple[jax.Array, jax.Array]:
    """[state, action, next_state] of one transition, and whether it fits an [S, A] `shape`."""
    sizes = np.array([*shape, shape[0]])
    parts = [transition.state, transition.action, transition.next_state]
    if any(np.ndim(part) for part in [*parts, transition.reward]):
        raise InputError("Give one transition at a time. For a history, use jax.lax.scan.")
    index = as_indices("[state, action, next_state]", parts, sizes)
    return index, in_range(index, sizes).all()


def with_arrival(arrivals: jax.Array, index: jax.Array) -> jax.Array:
    """Counts [state, action, next_state], until that pair's visits would pass 2³¹ − 1."""
    has_room = arrivals[index[0], index[1]].sum() < MAX_COUNT
    return arrivals.at[tuple(index)].add(has_room.astype(arrivals.dtype))


class PlanningAgent(NamedTuple):
    """An agent for tabular MDPs, as pure functions written for one seed.

    Attributes:
        init: `key -> agent_state`.
        select: `(agent_state, key, state) -> action`.
        update: `(agent_state, transition) -> agent_state`, for a `History` of one transition.
        shape: the (states, actions) that it was made for.
    """

    init: Callable[[jax.Array], PyTree]
    select: Callable[[PyTree, jax.Array, jax.Array], jax.Array]
    update: Callable[[PyTree, History], PyTree]
    shape: tuple[int, int]


def simulate(
    mdp: MDP, agent: PlanningAgent, key: jax.Array, steps: int, *, binary_rewards: bool = False
) -> tuple[PyTree, History]:
    """The agent's last state and what happened, for one seed. `vmap` it over keys for more.

    An action is paid its expected reward, or with `binary_rewards`, 1 with that probability and
    otherwise 0. An action out of range is paid NaN.
    """
    if tuple(agent.shape) != mdp.rewards.shape:
        raise InputError(
            f"The agent was made for (states, actions) = {agent.shape}, and the MDP has"
            f" {mdp.rewards.shape}. Make it with mdp.num_states and mdp.num_actions."
        )
    agent_key, start_key, steps_key = jax.random.split(key, 3)

    def step(carry: tuple[PyTree, jax.Array], time: jax.Array) -> tuple[tuple, History]:
        agent_state, state = carry
        action_key, move_key = jax.random.split(jax.random.fold_in(steps_key, time))
        action = agent.select(agent_state, action_key, state)
        reward = mdp.rewards[state, action]
        if binary_rewards:
            reward_key, move_key = jax.random.split(move_key)
            reward = jax.random.bernoulli(reward_key, reward).astype(reward.dtype)
        transition = History(
            state=state,
            action=action,
            reward=jnp.where(in_range(action, mdp.num_actions), reward, jnp.nan),
            next_state=jax.random.categorical(move_key, jnp.log(mdp.transitions[state, action])),
        )
        return (agent.update(agent_state, transition), transition.next_state), transition

    start = agent.init(agent_key), jax.random.categorical(start_key, jnp.log(mdp.start))
    (agent_state, _), history = jax.lax.scan(step, start, jnp.arange(check_size("steps", steps)))
    return agent_state, history
