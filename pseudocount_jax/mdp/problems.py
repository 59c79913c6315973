"""Tabular MDPs that never end, with rewards in [0, 1]."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax.errors import InputError


@pytree_dataclass
class MDP:
    """Make one with `tabular_mdp`, which checks it."""

    transitions: jax.Array  # [S, A, S] probabilities of the next state
    rewards: jax.Array  # [S, A] paid for taking the action
    start: jax.Array  # [S] probabilities of the first state

    @property
    def num_states(self) -> int:
        return self.rewards.shape[-2]

    @property
    def num_actions(self) -> int:
        return self.rewards.shape[-1]


def tabular_mdp(transitions: ArrayLike, rewards: ArrayLike, start: ArrayLike | None = None) -> MDP:
    """An MDP from concrete [S, A, S] transitions, [S, A] rewards and [S] start probabilities.

    By default it starts in state 0.
    """
    shape = np.shape(transitions)
    if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
        raise InputError(f"transitions must have shape [S, A, S], not {list(shape)}.")
    start = np.arange(shape[0]) == 0 if start is None else start
    checks.check_shape("rewards", rewards, shape[:2])
    checks.check_shape("start", start, shape[:1])
    if not ((np.asarray(rewards) >= 0) & (np.asarray(rewards) <= 1)).all():
        raise InputError("rewards must lie in [0, 1]. Shift and scale them.")
    return MDP(
        transitions=jnp.float32(checks.as_distributions("transitions", transitions)),
        rewards=jnp.asarray(rewards, jnp.float32),
        start=jnp.float32(checks.as_distributions("start", start)),
    )


def river_swim(length: int = 6) -> MDP:
    """RiverSwim (Strehl and Littman 2008). Action 0 drifts left, and 1 swims against the current.

    Drifting at the left bank pays 0.0005, and swimming at the right bank 0.3: the original's
    expected rewards over 10,000. It starts in state 1 or 2.
    """
    length = checks.check_size("length", length, minimum=3)
    stay, right, left = (np.eye(length, k=k) for k in (0, 1, -1))
    drift, swim = left.copy(), 0.1 * left + 0.6 * stay + 0.3 * right
    drift[0, 0], swim[0, 0], swim[-1, -2:] = 1, 0.7, (0.7, 0.3)
    rewards = np.zeros((length, 2))
    rewards[0, 0], rewards[-1, 1] = 0.0005, 0.3
    return tabular_mdp(np.stack([drift, swim], axis=1), rewards, (stay[1] + stay[2]) / 2)


def chain(length: int = 5, *, slip: float = 0.2) -> MDP:
    """The chain of Strens 2000, with its expected rewards over 10.

    Action 0 goes back to the start and pays 0.2. Action 1 moves on, and pays 1 at the far end.
    With probability `slip`, an action has the other's effect.
    """
    length = checks.check_size("length", length, minimum=2)
    states = np.arange(length)
    arrivals = np.stack([0 * states, np.minimum(states + 1, length - 1)], axis=1)
    rewards = np.stack([np.full(length, 0.2), states == length - 1], axis=1)
    return _slippery(arrivals, rewards, slip)


def grid(size: int = 5, *, slip: float = 0.1) -> MDP:
    """A square grid, numbered by rows. The actions are up, right, down and left.

    It starts at the top left. Any action at the bottom right pays 1, and returns to the start.
    With probability `slip`, an action has the effect of one of the others.
    """
    size = checks.check_size("size", size, minimum=2)
    cells = np.indices((size, size)).reshape(2, -1, 1)
    moves = np.array([[-1, 0, 1, 0], [0, 1, 0, -1]])[:, None]
    arrivals = np.ravel_multi_index(tuple(cells + moves), (size, size), mode="clip")
    rewards = np.zeros(arrivals.shape)
    arrivals[-1], rewards[-1] = 0, 1
    return _slippery(arrivals, rewards, slip)


def _slippery(arrivals: np.ndarray, rewards: np.ndarray, slip: float) -> MDP:
    """From the [S, A] states and rewards that the actions give when they do not slip."""
    checks.check_fraction("slip", slip)
    num_states, num_actions = arrivals.shape
    chance = checks.as_weights("slip", slip)
    effect = np.where(np.eye(num_actions), 1 - chance, chance / (num_actions - 1))
    return tabular_mdp(effect @ np.eye(num_states)[arrivals], (rewards @ effect).clip(max=1))
