"""The mistakes that let an agent run, and even learn, and still be wrong."""

import dataclasses
import warnings
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.checks import check_size
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.errors import InputError, RunWarning
from pseudocount_jax.testing.promises import (
    as_float64,
    require,
    require_close,
    require_same_types,
    taken,
)

if TYPE_CHECKING:
    from pseudocount_jax.agents import Agent, Rollout

# A reward that no clip changes, and that can be recognised where a replay merely stores it.
_MARK = np.float32(0.3717)


def check_agent(agent: "Agent", *, steps: int = 4, rtol: float = 1e-3) -> None:
    """Raises an `AssertionError` that names the first of the usual mistakes that it finds.

    Any agent must act within range, stay finite, and do the same alone and under `vmap`. One from
    `from_functions` must also learn nothing from a reset step, and tell an episode that was cut
    short from one that terminated. If it ignores the bonus, this warns.

    Args:
        agent: a small one, in an environment written in JAX, such as `pc.envs.maze(4)`.
        steps: the rollouts that it learns from first. Give enough to pass any warm-up.
        rtol: the relative difference allowed between two ways to one number.
    """
    # Here, as flax is slow to import.
    from pseudocount_jax.agents import Agent
    from pseudocount_jax.agents.from_functions import FunctionsAgent, as_rollout

    if not isinstance(agent, Agent):
        raise InputError(f"Give an Agent, such as factory(pc.envs.maze(4), bonus), not {agent!r}.")
    keys, step = jax.random.split(jax.random.key(0)), jax.jit(agent.step)
    state = start = jax.jit(agent.init)(keys[1])
    for turn in range(check_size("steps", steps)):
        state, metrics = step(state)
        require_same_types(state, start)
        require(np.isfinite(metrics.log.score).all(), "act must give actions within their range")
        has_loss = not metrics.learnt or np.isfinite(metrics.losses.get("loss", 0))
        require(has_loss, "The loss must be finite")
        if not turn:
            together = jax.jit(jax.vmap(lambda key: agent.step(agent.init(key))[0]))(keys)
            require_close(
                "A vmapped seed must equal that seed alone", taken(together, 1), state, rtol
            )
    learnt, at_first = jax.tree.leaves_with_path(agent.carried(state)), agent.carried(start)
    for (path, now), was in zip(learnt, jax.tree.leaves(at_first), strict=True):
        is_sound = np.isnan(as_float64(was)).any() or not np.isnan(as_float64(now)).any()
        require(is_sound, f"learn must leave no NaN, and did in state{jax.tree_util.keystr(path)}")
    if isinstance(agent, FunctionsAgent):
        _, played = jax.jit(agent.act)(state)
        rollout = as_rollout(played, jnp.zeros_like(played.outcome.reward))
        _check_learning(jax.jit(agent.learn_from), state.params, rollout)


def _check_learning(learn: Any, state: PyTree, played: "Rollout") -> None:
    """It learns from rollouts that differ in one thing, and compares what comes of them."""
    never, key = jnp.zeros_like(played.mask), jax.random.key(1)
    plain = dataclasses.replace(
        played, reward=played.bonus, mask=~never, terminated=never, truncated=never
    )
    for _ in range(2):  # so that no value is still 0
        state, _ = learn(state, key, dataclasses.replace(plain, reward=plain.bonus + 1))

    def after(**changes: jax.Array) -> list[np.ndarray]:
        learnt, _ = learn(state, key, dataclasses.replace(plain, **changes))
        return list(map(as_float64, jax.tree.leaves(learnt)))

    def differ(one: list[np.ndarray], other: list[np.ndarray]) -> bool:
        return not all(np.array_equal(*pair, True) for pair in zip(one, other, strict=True))

    # Every other environment ends an episode, and then has a reset step.
    is_reset = never.at[min(1, len(never) - 1), ::2].set(True)
    resets = {"mask": ~is_reset, "terminated": jnp.roll(is_reset, -1, 0) & ~is_reset}
    for name in ("reward", "bonus"):
        marked = (
            after(**resets, **{name: jnp.where(is_reset, mark, 0)}) for mark in (_MARK, -_MARK)
        )
        high, low = ([np.where(abs(leaf) == _MARK, 0, leaf) for leaf in each] for each in marked)
        require(not differ(high, low), "A step whose mask is false must teach nothing")

    usual, at_end = after(), never.at[-1].set(True)
    ended = after(terminated=at_end)
    require(
        differ(after(truncated=at_end), ended) or not differ(usual, ended),
        "An episode that was truncated is worth the value of its next_observation, and learn"
        " treats it as terminated",
    )
    more = plain.bonus + _MARK
    if differ(after(reward=more), usual) and not differ(after(bonus=more), usual):
        warnings.warn(
            "learn ignores rollout.bonus, so a run with a bonus would be one without.",
            RunWarning,
            stacklevel=3,
        )
