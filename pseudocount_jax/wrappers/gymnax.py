"""A bonus around a seed's gymnax environments."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, strongly_typed, tree_where
from pseudocount_jax.bonus import Bonus, Transition
from pseudocount_jax.bonus.wrapping import check_bonus_type, reads_transitions
from pseudocount_jax.errors import InputError


@pytree_dataclass
class GymnaxWrapperState:
    """The state of one seed's environments.

    Attributes:
        env_state: the wrapped environments' own, [N, ...].
        bonus_state: the bonus's, which they share.
        first: [N] bool, whether the next step is its episode's first.
    """

    env_state: PyTree
    bonus_state: PyTree
    first: jax.Array


@pytree_dataclass
class TransitionWrapperState(GymnaxWrapperState):
    """Under a `TransitionBonus`, which also needs what the next action is chosen from."""

    observation: PyTree


class GymnaxWrapper:
    """What `gymnax` returns. It passes `action_space` and the like on to the environment."""

    def __init__(self, env: Any, bonus: Bonus, num_envs: int) -> None:
        self._env, self._bonus, self.num_envs = env, bonus, num_envs

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._env, name)

    def reset(self, key: jax.Array, params: Any = None) -> tuple[PyTree, GymnaxWrapperState]:
        """Starts N episodes and a fresh bonus. Returns (observations [N, ...], state)."""
        keys = self._keys(key)
        observations, env_state = jax.vmap(lambda key: self._env.reset(key, params))(keys)
        example = jax.tree.map(lambda leaf: leaf[0], observations)
        if reads_transitions(self._bonus):
            action = jax.eval_shape(
                self._env.action_space(
                    self._env.default_params if params is None else params
                ).sample,
                keys[0],
            )
            action, reward = jax.tree.map(jnp.zeros_like, action), jnp.zeros((), jnp.float32)
            example = Transition(example, action, example, reward, reward > 0)
        # Far from the numbers by which an environment splits the same key.
        bonus_key = jax.random.fold_in(keys[0], 2**32 - 1)
        bonus_state = self._bonus.init(bonus_key, example, num_envs=self.num_envs)
        first = jnp.ones(self.num_envs, bool)
        return observations, self._state(env_state, bonus_state, first, observations)

    def step(
        self, key: jax.Array, state: GymnaxWrapperState, actions: PyTree, params: Any = None
    ) -> tuple:
        """Returns (observations, state, reward + bonus, terminated, truncated, info).

        If the environment has one flag `done` in place of those two, so has this.
        """
        actions = jax.tree.map(jnp.asarray, actions, is_leaf=lambda node: isinstance(node, list))
        for shape in map(jnp.shape, jax.tree.leaves(actions)):
            if shape[:1] != (self.num_envs,):
                raise InputError(
                    f"actions must have shape [{self.num_envs}, ...], not {list(shape)}. The"
                    " wrapper steps all of a seed's environments, so vmap it over seeds only."
                )
        results = jax.vmap(lambda *args: self._env.step(*args, params))(
            self._keys(key), state.env_state, actions
        )
        if len(results) not in (5, 6):
            raise InputError(
                "The environment's step must return (observation, state, reward, done, info), or"
                f" terminated and truncated in place of done, and not {len(results)} values."
            )
        observations, env_state, reward, *flags, info = results
        ended = functools.reduce(jnp.logical_or, flags).astype(bool)
        # Without the last observation, the step that ends an episode shows the jump to the next.
        mask = jnp.ones_like(ended) if "final_observation" in info else ~ended
        scored = info.get("final_observation", observations)
        if isinstance(state, TransitionWrapperState):
            # One flag `done` does not tell a truncation apart, but that step is then masked.
            outcome = jnp.float32(reward), flags[0].astype(bool)
            before = tree_where(mask, state.observation, scored)
            scored = Transition(before, actions, scored, *outcome)
        bonus_state, intrinsic, bonus_info = self._bonus.update(
            state.bonus_state, scored, mask, first=state.first
        )
        intrinsic = jnp.where(mask, intrinsic, 0)
        state = self._state(env_state, bonus_state, ended, observations)
        info = {**info, "extrinsic_reward": reward, "bonus": intrinsic, "bonus_info": bonus_info}
        return observations, state, reward + intrinsic, *flags, info

    def _state(
        self, env_state: PyTree, bonus_state: PyTree, first: jax.Array, observations: PyTree
    ) -> GymnaxWrapperState:
        shared = {
            "env_state": strongly_typed(env_state),
            "bonus_state": bonus_state,
            "first": first,
        }
        if not reads_transitions(self._bonus):
            return GymnaxWrapperState(**shared)
        # A copy, so that donating the state leaves the caller its observations.
        kept = jax.tree.map(jnp.copy, strongly_typed(observations))
        return TransitionWrapperState(**shared, observation=kept)

    def _keys(self, key: jax.Array) -> jax.Array:
        key = (
            key if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) else jax.random.wrap_key_data(key)
        )
        if key.shape not in ((), (self.num_envs,)):
            raise InputError(f"Give one key, or {self.num_envs}, not shape {list(key.shape)}.")
        return key if key.ndim else jax.random.split(key, self.num_envs)


def gymnax(env: Any, bonus: Bonus, num_envs: int) -> GymnaxWrapper:
    """N copies of a gymnax environment that share one bonus, which is added to their rewards.

    Its `reset` and `step` replace your `jax.vmap(env.reset)` and `jax.vmap(env.step)`, and take one
    key or N. The bonus is in the state, so `jit`, `scan` and a `vmap` over seeds work as before.

    At an episode's end, it scores the final observation, not the next episode's first. `info` gains
    `extrinsic_reward`, `bonus` and `bonus_info`. Put gymnax's own wrappers inside this one: the
    returns that `LogWrapper` keeps are then free of the bonus.

    An environment in the older style, with five values and no `info["final_observation"]`, loses
    its last observation. The step that ends an episode then earns and teaches nothing.

    Args:
        env: a gymnax environment, or one in its style such as Craftax, with any kind of action.
        bonus: any bonus that takes its observations, or its transitions.
        num_envs: N.
    """
    if not (hasattr(env, "step") and hasattr(env, "default_params")):
        raise InputError(
            f"env must be a gymnax environment, not {env!r}. Make one with"
            " env, params = gymnax.make(name), after: pip install 'gymnax>=1.1'"
        )
    check_bonus_type(bonus)
    return GymnaxWrapper(env, bonus, checks.check_size("num_envs", num_envs))
