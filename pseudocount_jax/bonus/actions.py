"""Actions of each kind, as a model of dynamics reads and predicts them."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax.errors import InputError

# How many discrete actions there are, or for multi-discrete ones, how many choices each part has.
NumActions = int | tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Actions:
    size: int  # how many there are, or the length of a continuous one
    is_discrete: bool
    parts: tuple[int, ...] = ()  # of a multi-discrete action, each one's choices, which sum to size

    @classmethod
    def of(cls, num_actions: NumActions | None, action_size: int | None) -> "Actions":
        """0 is as None, so that an `Environment`'s two can be passed on."""
        parts = checks.check_parts("num_actions", num_actions)
        if bool(parts or num_actions) == bool(action_size):
            raise InputError("Give num_actions for discrete actions, or else action_size.")
        if parts:
            return cls(sum(parts), True, parts)
        if num_actions:
            return cls(checks.check_size("num_actions", num_actions), True)
        return cls(checks.check_size("action_size", action_size), False)

    def checked(self, actions: Any, rank: int, used: Any) -> jax.Array:
        """int32 [...] or [..., parts], or float32 [..., size]. Those `used` must be in range."""
        shape, length = np.shape(actions), len(self.parts) if self.is_discrete else self.size
        if shape[rank:] not in ([(), (1,)] if length <= 1 else [(length,)]):
            kind = f"{length} numbers" if length else "one integer"
            raise InputError(
                f"Each action must be {kind}, not of shape {list(shape[rank:])}. Discrete actions"
                " take num_actions=, which is a tuple if they are multi-discrete, and continuous"
                " ones action_size=."
            )
        if not self.is_discrete:
            return jnp.asarray(actions, jnp.float32).reshape(*shape[:rank], self.size)
        used = np.True_ if used is None else checks.as_flags("mask", used, shape[:rank])
        if not self.parts:
            return checks.as_indices("actions", actions, self.size, used).reshape(shape[:rank])
        each = jnp.reshape(actions, (*shape[:rank], length))
        return jnp.stack(
            [
                checks.as_indices("actions", each[..., at], n, used)
                for at, n in enumerate(self.parts)
            ],
            axis=-1,
        )

    def are_in_range(self, actions: jax.Array) -> jax.Array:
        if self.parts:
            return checks.in_range(actions, np.broadcast_to(self.parts, actions.shape)).all(axis=-1)
        if self.is_discrete:
            return checks.in_range(actions, self.size)
        return jnp.ones(actions.shape[:-1], bool)

    def as_inputs(self, actions: jax.Array) -> jax.Array:
        """[B, ...] -> [B, size]."""
        if self.parts:
            each = (
                jax.nn.one_hot(actions[:, at], n, dtype="f4") for at, n in enumerate(self.parts)
            )
            return jnp.hstack(list(each))
        if self.is_discrete:
            return jax.nn.one_hot(actions, self.size, dtype=jnp.float32)
        return actions

    def loss(self, guesses: jax.Array, actions: jax.Array) -> jax.Array:
        """[B]: the cross-entropy of logits, summed over any parts, or half the squared error."""
        if self.is_discrete:
            each = jnp.split(guesses, np.cumsum(self.parts[:-1], dtype=int), axis=1)
            log_chances = jnp.hstack(list(map(jax.nn.log_softmax, each)))
            return -(self.as_inputs(actions) * log_chances).sum(axis=1)
        return ((guesses - actions) ** 2).sum(axis=1) / 2
