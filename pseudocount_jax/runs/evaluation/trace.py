"""The bonus along one episode."""

from collections.abc import Sequence

import jax
import numpy as np

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus import Transition, on_transitions
from pseudocount_jax.bonus.normalised import NormaliserState
from pseudocount_jax.bonus.wrapping import ask_of
from pseudocount_jax.runs.evaluation.trained import Trained
from pseudocount_jax.runs.states import named_arrays


def traced_bonus(
    trained: Trained, steps: Sequence[Transition]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each step's bonus, and its pseudo-count if the bonus has one.

    They are the saved model's. An episodic one starts afresh, and learns as in training.
    """
    bonus, size = on_transitions(trained.bonus), trained.settings["num_envs"]
    is_own = np.arange(size) == 0
    update, query = jax.jit(bonus.update), jax.jit(ask_of(bonus))

    def copies(step: Transition) -> Transition:
        """A bonus may keep state for each of training's environments, so it gets as many."""
        return jax.tree.map(lambda leaf: leaf[None].repeat(size, 0), step)

    def learn(state: PyTree, step: Transition, is_first: bool) -> tuple[PyTree, ...]:
        return update(state, copies(step), is_own, first=is_own & is_first)

    def is_episodic(state: PyTree, step: Transition) -> bool:
        state = learn(state, step, True)[0]
        opened, continued = (
            named_arrays(_unnormalised(learn(state, step, flag)[0])) for flag in (True, False)
        )
        return any(not np.array_equal(opened[name], continued[name], True) for name in opened)

    state, rewards, counts = trained.bonus_state, [], []
    learns = bool(steps) and is_episodic(state, steps[0])
    for index, step in enumerate(steps):
        if learns:
            state, reward, info = learn(state, step, index == 0)
        else:
            reward, info = query(state, copies(step))
        rewards.append(reward[0].item())
        if hasattr(info, "pseudo_count"):
            counts.append(info.pseudo_count[0].item())
    return np.array(rewards), np.array(counts) if counts else None


def _unnormalised(state: PyTree) -> PyTree:
    """`normalised` starts its returns afresh with each episode, and they are no memory of it."""
    return jax.tree.map(
        lambda part: _unnormalised(part.inner) if isinstance(part, NormaliserState) else part,
        state,
        is_leaf=lambda part: isinstance(part, NormaliserState),
    )
