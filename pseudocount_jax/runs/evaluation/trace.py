"""The bonus along one episode."""

from collections.abc import Sequence

import jax
import numpy as np

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus import Transition, on_transitions
from pseudocount_jax.bonus.normalised import NormaliserState
from pseudocount_jax.runs.evaluation.trained import Trained
from pseudocount_jax.runs.states import named_arrays


def traced_bonus(trained: Trained, steps: Sequence[Transition]) -> np.ndarray:
    """That of the saved model. An episodic one starts afresh, and learns as in training."""
    bonus, size = on_transitions(trained.bonus), trained.settings["num_envs"]
    is_own = np.arange(size) == 0
    update, query = jax.jit(bonus.update), jax.jit(bonus.query)

    def copies(step: Transition) -> Transition:
        """A bonus may keep state for each of training's environments, so it gets as many."""
        return jax.tree.map(lambda leaf: leaf[None].repeat(size, 0), step)

    def learn(state: PyTree, step: Transition, is_first: bool) -> tuple[PyTree, jax.Array]:
        return update(state, copies(step), is_own, first=is_own & is_first)[:2]

    def is_episodic(state: PyTree, step: Transition) -> bool:
        state, _ = learn(state, step, True)
        opened, continued = (
            named_arrays(_unnormalised(learn(state, step, flag)[0])) for flag in (True, False)
        )
        return any(not np.array_equal(opened[name], continued[name], True) for name in opened)

    state, rewards = trained.bonus_state, []
    if not steps or not is_episodic(state, steps[0]):
        return np.array([query(state, copies(step))[0].item() for step in steps])
    for index, step in enumerate(steps):
        state, reward = learn(state, step, index == 0)
        rewards.append(reward[0].item())
    return np.array(rewards)


def _unnormalised(state: PyTree) -> PyTree:
    """`normalised` starts its returns afresh with each episode, and they are no memory of it."""
    return jax.tree.map(
        lambda part: _unnormalised(part.inner) if isinstance(part, NormaliserState) else part,
        state,
        is_leaf=lambda part: isinstance(part, NormaliserState),
    )
