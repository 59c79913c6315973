"""The class behind `pc.wrappers.gymnasium`, for a single environment."""

from typing import Any

import gymnasium
import jax
import numpy as np

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.wrappers.on_host import HostedBonus


class SingleBonusWrapper(HostedBonus, gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env, bonus: Bonus, seed: int) -> None:
        super().__init__(env)
        self._host(bonus, seed, 1, env.observation_space, env.action_space)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._restart(_as_batch(self._arrays(observation)), True)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = _as_batch(self._kept(action))
        observation, reward, terminated, truncated, info = self.env.step(action)
        seen = _as_batch(self._arrays(observation))
        intrinsic = self._earn(actions, seen, (reward, terminated, truncated), np.zeros(1, bool))
        self._remember(seen)
        info = info | {"extrinsic_reward": reward, "bonus": intrinsic.item()}
        return observation, float(reward) + intrinsic.item(), terminated, truncated, info


def _as_batch(one: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: np.asarray(leaf)[None], one)
