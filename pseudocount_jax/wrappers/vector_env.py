"""The class behind `pc.wrappers.gymnasium`."""

import functools
import itertools
from typing import Any

import jax
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import create_empty_array

from pseudocount_jax._pytree import PyTree
from pseudocount_jax.bonus import Bonus, Transition
from pseudocount_jax.bonus.unread import NotNumbers, readable
from pseudocount_jax.bonus.wrapping import reads_transitions
from pseudocount_jax.errors import InputError

_RAGGED = spaces.Sequence | spaces.Graph | spaces.OneOf


class BonusWrapper(VectorWrapper):
    def __init__(self, envs: VectorEnv, bonus: Bonus, seed: int) -> None:
        if not isinstance(envs, VectorEnv):
            raise InputError(
                f"envs must be a Gymnasium vector environment, not {envs!r}. Make one with"
                " gymnasium.make_vec(name, num_envs)."
            )
        super().__init__(envs)
        self.bonus_state: PyTree = None
        self._bonus, self._seed = bonus, seed
        self._mode = _autoreset_mode(envs)
        self._update = jax.jit(bonus.update, donate_argnums=0)
        self._ended = np.zeros(self.num_envs, bool)
        self._first = np.ones(self.num_envs, bool)
        self._latest: PyTree = None  # the observations, for a bonus that reads transitions

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        # Read first, as Gymnasium takes it out of the options.
        restarted = np.array((options or {}).get("reset_mask", True), bool)
        observations, info = self.env.reset(seed=seed, options=options)
        self._ended, self._first = self._ended & ~restarted, self._first | restarted
        self._remember(observations)
        if self.bonus_state is None:
            items = self._arrays(observations)
            if reads_transitions(self._bonus):
                items = Transition(items, create_empty_array(self.single_action_space), items)
            example = jax.tree.map(lambda leaf: leaf[0], items)
            key = jax.random.key(self._seed)
            self.bonus_state = self._bonus.init(key, example, num_envs=self.num_envs)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if self.bonus_state is None:
            raise InputError("Call reset on the wrapper before step.")
        # Before the step, as some environments clip the actions in place.
        done = _copied(actions) if reads_transitions(self._bonus) else None
        observations, reward, terminated, truncated, info = self.env.step(actions)
        ended = np.logical_or(terminated, truncated)
        resetting = self._ended & (self._mode == AutoresetMode.NEXT_STEP)
        scored = self._arrays(observations)
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            finals = {at: self._arrays(info["final_obs"][at]) for at in np.flatnonzero(ended)}
            scored = _with_final(scored, finals)
        if reads_transitions(self._bonus):
            scored = Transition(_within_episodes(self._latest, scored, resetting), done, scored)
        self.bonus_state, paid, _ = self._update(
            self.bonus_state, scored, ~resetting, first=self._first & ~resetting
        )
        self._ended, self._first = ended, ended | resetting
        self._remember(observations)
        # Waiting for it also lets the environment reuse the observations' buffer.
        paid = np.array(jax.block_until_ready((self.bonus_state, paid))[1])
        everywhere = np.ones(self.num_envs, bool)
        extra = {"extrinsic_reward": np.array(reward), "bonus": paid}
        info = info | extra | {f"_{name}": everywhere for name in extra}
        return observations, reward + paid, terminated, truncated, info

    def _remember(self, observations: PyTree) -> None:
        if reads_transitions(self._bonus):  # a copy, as the environment may reuse its buffer
            self._latest = jax.tree.map(np.array, self._arrays(observations))

    def _arrays(self, observations: PyTree) -> PyTree:
        return readable(_without_ragged(observations, self.single_observation_space))


def _copied(actions: PyTree) -> PyTree:
    return jax.tree.map(np.array, actions, is_leaf=lambda node: isinstance(node, list))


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


def _autoreset_mode(envs: VectorEnv) -> AutoresetMode:
    # The attribute first: Gymnasium's environments of one class share, and overwrite, `metadata`.
    mode = getattr(envs.unwrapped, "autoreset_mode", envs.metadata.get("autoreset_mode"))
    if mode is None:
        raise InputError(
            "The environment does not say when it resets, so its final observations cannot be"
            " found. Set envs.metadata['autoreset_mode'] to a gymnasium.vector.AutoresetMode."
        )
    return AutoresetMode(mode)


def _with_final(observations: PyTree, finals: dict[Any, PyTree]) -> PyTree:
    """`finals` has the last observation of each environment that ended."""

    def merged(batch: Any, *parts: Any) -> Any:
        if any(isinstance(part, NotNumbers) for part in (batch, *parts)):
            return NotNumbers()
        batch = np.array(batch)
        for index, final in zip(finals, parts, strict=True):
            if np.shape(final) != batch.shape[1:]:
                raise InputError(
                    f"info['final_obs'] has shape {list(np.shape(final))}, where an observation has"
                    f" {list(batch.shape[1:])}. Wrap each environment, or put this wrapper inside"
                    " the one that changes the observations."
                )
            batch[index] = final
        return batch

    # By leaves, as a final observation may come in another kind of container.
    flatten = functools.partial(jax.tree.flatten, is_leaf=lambda x: isinstance(x, NotNumbers))
    batches, structure = flatten(observations)
    parts = zip(batches, *(flatten(final)[0] for final in finals.values()), strict=True)
    return jax.tree.unflatten(structure, itertools.starmap(merged, parts))
