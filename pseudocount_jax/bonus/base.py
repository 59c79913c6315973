"""The interface that every bonus has, whether it reads observations or transitions."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import jax
from jax.typing import ArrayLike

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._common.serialization import register_with_flax


class Init(Protocol):
    def __call__(
        self, key: jax.Array, observation: PyTree, *, num_envs: int | None = None
    ) -> PyTree: ...


class Update(Protocol):
    def __call__(
        self,
        state: PyTree,
        observations: PyTree,
        /,
        mask: ArrayLike | None = None,
        *,
        first: ArrayLike | None = None,
    ) -> tuple[PyTree, jax.Array, PyTree]: ...


class Bonus(NamedTuple):
    """An exploration bonus, as pure functions written for one seed.

    Give it the observations that the actions led to. Its reward is not clipped. Where `mask` is
    false, the item teaches nothing and earns nothing. `first` marks the observation that an
    episode's first action led to; it and `num_envs` matter only to a bonus that keeps state for
    each environment. An observation with a NaN or an infinity is treated as masked, and its
    `info` is NaN.

    Attributes:
        init: `(key, observation, *, num_envs=None) -> state`, from one example observation.
        update: `(state, observations, mask=None, *, first=None) -> (state, reward, info)`.
            One step of N environments, [N, ...] -> [N]. They share the state.
        query: `(state, observations) -> reward`, [N, ...] -> [N]. Nothing is learnt.
        update_many: as T calls of `update`, [T, N, ...] -> [T, N].
    """

    init: Init
    update: Update
    query: Callable[[PyTree, PyTree], jax.Array]
    update_many: Update


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Transition:
    """What was done, and what came of it. Both observations belong to one episode.

    It unpacks as the (s, a, s′) that every transition has.

    Attributes:
        observation: what the action was chosen from.
        action: what was done.
        next_observation: what it led to. At an episode's end, that is the true last observation.
        reward: the environment's own, unclipped. Like the rest, it is None unless given.
        terminated: whether the episode ended there, and not by being cut short.
        extras: what the agent thought as it acted, such as {"value": ..., "features": ...}.
        count_key: what the environment says to count `observation` by, such as its whole grid.
            The agent does not see it.
        next_count_key: likewise, for `next_observation`.
    """

    observation: PyTree
    action: PyTree
    next_observation: PyTree
    reward: PyTree = None
    terminated: PyTree = None
    extras: PyTree = None
    count_key: PyTree = None
    next_count_key: PyTree = None

    def __getitem__(self, index: int | slice) -> PyTree:
        return (self.observation, self.action, self.next_observation)[index]

    def __iter__(self) -> Iterator[PyTree]:
        return iter(self[:])

    def _replace(self, **fields: PyTree) -> "Transition":
        return dataclasses.replace(self, **fields)


register_with_flax(Transition)


class TransitionBonus(Bonus):
    """A `Bonus` whose items are transitions, so that it can read what was done.

    `init` takes one transition, and the other three take transitions whose leaves are [N, ...] or
    [T, N, ...]. `first` marks the transition that opens an episode, whose `observation` is the one
    that the episode began with. `from_step` makes one from two functions.
    """

    __slots__ = ()
