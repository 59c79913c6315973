"""Discrete and continuous actions, as a model of dynamics reads and predicts them."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Actions:
    size: int  # how many there are, or the length of a continuous one
    is_discrete: bool

    @classmethod
    def of(cls, num_actions: int | None, action_size: int | None) -> "Actions":
        """0 is as None, so that an `Environment`'s two can be passed on."""
        if bool(num_actions) == bool(action_size):
            raise InputError("Give num_actions for discrete actions, or else action_size.")
        if num_actions:
            return cls(checks.check_size("num_actions", num_actions), True)
        return cls(checks.check_size("action_size", action_size), False)

    def checked(self, actions: Any, rank: int, used: Any) -> jax.Array:
        """int32 [...], or float32 [..., size]. `used` says which must be in range; None is all."""
        shape = np.shape(actions)
        if shape[rank:] not in (
            [(), (1,)] if self.is_discrete or self.size == 1 else [(self.size,)]
        ):
            kind = "one integer" if self.is_discrete else f"{self.size} numbers"
            raise InputError(
                f"Each action must be {kind}, not of shape {list(shape[rank:])}. Discrete actions"
                " take num_actions=, and continuous ones action_size=."
            )
        if not self.is_discrete:
            return jnp.asarray(actions, jnp.float32).reshape(*shape[:rank], self.size)
        used = np.True_ if used is None else checks.as_flags("mask", used, shape[:rank])
        return checks.as_indices("actions", actions, self.size, used).reshape(shape[:rank])

    def are_in_range(self, actions: jax.Array) -> jax.Array:
        if self.is_discrete:
            return checks.in_range(actions, self.size)
        return jnp.ones(actions.shape[:-1], bool)

    def as_inputs(self, actions: jax.Array) -> jax.Array:
        """[B, ...] -> [B, size]."""
        if self.is_discrete:
            return jax.nn.one_hot(actions, self.size, dtype=jnp.float32)
        return actions

    def loss(self, guesses: jax.Array, actions: jax.Array) -> jax.Array:
        """[B]: the cross-entropy of logits, or half the squared error."""
        if self.is_discrete:
            return -(self.as_inputs(actions) * jax.nn.log_softmax(guesses)).sum(axis=1)
        return ((guesses - actions) ** 2).sum(axis=1) / 2
