"""A bonus that is given NumPy arrays from Gymnasium, for both of its wrappers."""

from typing import Any

import cloudpickle
import jax
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import create_empty_array

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus import Bonus, Transition
from pseudocount_jax.bonus.unread import NotNumbers, readable, without_text
from pseudocount_jax.bonus.wrapping import reads_transitions
from pseudocount_jax.errors import InputError

_RAGGED = spaces.Sequence | spaces.Graph | spaces.OneOf
_BY_VALUE = ("_bonus", "bonus_state")


class HostedBonus:
    """A base class. Observations and actions are [N, ...]."""

    bonus_state: PyTree = None

    def _host(
        self, bonus: Bonus, seed: int, num_envs: int, observation_space: Any, action_space: Any
    ) -> None:
        self._bonus, self._seed = bonus, seed
        self._spaces = observation_space, action_space
        self._update = jax.jit(bonus.update, donate_argnums=0)
        self._first = np.ones(num_envs, bool)
        self._latest: PyTree = None  # the observations, for a bonus that reads transitions

    def __getstate__(self) -> dict[str, Any]:
        """For another process. A bonus is closures, which only cloudpickle can send."""
        own = {name: value for name, value in vars(self).items() if name != "_update"}
        return own | {name: cloudpickle.dumps(own.get(name)) for name in _BY_VALUE}

    def __setstate__(self, sent: dict[str, Any]) -> None:
        vars(self).update(sent | {name: cloudpickle.loads(sent[name]) for name in _BY_VALUE})
        self._update = jax.jit(self._bonus.update, donate_argnums=0)

    def _arrays(self, observations: PyTree) -> PyTree:
        observation_space, _ = self._spaces
        return without_text(_without_ragged(observations, observation_space))

    def _restart(self, observations: PyTree, restarted: Any) -> None:
        self._first = self._first | restarted
        self._remember(observations)
        if self.bonus_state is None:
            _, action_space = self._spaces
            items = observations
            if reads_transitions(self._bonus):
                outcome = np.zeros(1, np.float32), np.zeros(1, bool)
                items = Transition(items, create_empty_array(action_space), items, *outcome)
            example = jax.tree.map(lambda leaf: leaf[0], items)
            key = jax.random.key(self._seed)
            self.bonus_state = self._bonus.init(key, example, num_envs=len(self._first))

    def _kept(self, actions: PyTree) -> PyTree:
        """Call it before the step, as some environments clip the actions in place."""
        if self.bonus_state is None:
            raise InputError("Call reset on the wrapper before step.")
        if not reads_transitions(self._bonus):
            return None
        return jax.tree.map(np.array, actions, is_leaf=lambda node: isinstance(node, list))

    def _earn(
        self, actions: PyTree, scored: PyTree, outcome: tuple, resetting: np.ndarray
    ) -> np.ndarray:
        """`outcome` is the reward, terminated and truncated."""
        reward, terminated, truncated = (np.reshape(part, resetting.shape) for part in outcome)
        ended = np.logical_or(terminated, truncated)
        if reads_transitions(self._bonus):
            before = _within_episodes(self._latest, scored, resetting)
            scored = Transition(
                before, actions, scored, np.float32(reward), terminated.astype(bool)
            )
        self.bonus_state, intrinsic, _ = self._update(
            self.bonus_state, readable(scored), ~resetting, first=self._first & ~resetting
        )
        self._first = ended | resetting
        # Waiting for it also lets the environment reuse the observations' buffer.
        jax.block_until_ready(self.bonus_state)
        return np.array(intrinsic)

    def _remember(self, observations: PyTree) -> None:
        if reads_transitions(self._bonus):  # a copy, as the environment may reuse its buffer
            self._latest = jax.tree.map(np.array, observations)


def _within_episodes(before: PyTree, after: PyTree, resetting: np.ndarray) -> PyTree:
    """`before`, except that a step that only resets starts where it ends."""

    def chosen(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.where(resetting.reshape(-1, *[1] * (old.ndim - 1)), new, old)

    return jax.tree.map(chosen, before, after) if resetting.any() else before


def _without_ragged(part: Any, space: Any) -> Any:
    if isinstance(space, spaces.Dict) and isinstance(part, dict):
        return {name: _without_ragged(each, space.spaces.get(name)) for name, each in part.items()}
    if isinstance(space, spaces.Tuple) and isinstance(part, tuple):
        return tuple(map(_without_ragged, part, space))
    return NotNumbers() if isinstance(space, _RAGGED) else part
