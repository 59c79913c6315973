"""The class behind `pc.wrappers.gymnasium`, for a vector environment."""

import functools
import itertools
from typing import Any

import jax
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.bonus.unread import NotNumbers
from pseudocount_jax.errors import InputError
from pseudocount_jax.wrappers.on_host import HostedBonus


class BonusWrapper(HostedBonus, VectorWrapper):
    def __init__(self, envs: VectorEnv, bonus: Bonus, seed: int) -> None:
        super().__init__(envs)
        self._host(
            bonus, seed, self.num_envs, self.single_observation_space, self.single_action_space
        )
        self._mode = _autoreset_mode(envs)
        self._ended = np.zeros(self.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        # Read first, as Gymnasium takes it out of the options.
        restarted = np.array((options or {}).get("reset_mask", True), bool)
        observations, info = self.env.reset(seed=seed, options=options)
        self._ended = self._ended & ~restarted
        self._restart(self._arrays(observations), restarted)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        kept = self._kept(actions)
        observations, reward, terminated, truncated, info = self.env.step(actions)
        resetting = self._ended & (self._mode == AutoresetMode.NEXT_STEP)
        self._ended = ended = np.logical_or(terminated, truncated)
        scored = seen = self._arrays(observations)
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            finals = {at: self._arrays(info["final_obs"][at]) for at in np.flatnonzero(ended)}
            scored = _with_final(seen, finals)
        intrinsic = self._earn(kept, scored, (reward, terminated, truncated), resetting)
        self._remember(seen)
        everywhere = np.ones(self.num_envs, bool)
        extra = {"extrinsic_reward": np.array(reward), "bonus": intrinsic}
        info = info | extra | {f"_{name}": everywhere for name in extra}
        return observations, reward + intrinsic, terminated, truncated, info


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
