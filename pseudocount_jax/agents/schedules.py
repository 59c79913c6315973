"""What changes as a run goes on. All of it counts transitions, as the run's frames do."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common.numerics import saturating_add


class StepCount(NamedTuple):
    """The transitions so far, in two parts so that the count goes far beyond 2³¹."""

    rollouts: jax.Array  # [] int32, how many rollouts they would fill
    spare: jax.Array  # [] int32, those left over
    rollout_size: int

    @property
    def transitions(self) -> jax.Array:
        return self.rollouts * float(self.rollout_size) + self.spare

    def after(self, valid: jax.Array) -> "StepCount":
        """One rollout later. Its reset steps, which are not `valid`, take no time."""
        filled, spare = jnp.divmod(self.spare + valid.sum(dtype=jnp.int32), self.rollout_size)
        return StepCount(saturating_add(self.rollouts, filled), spare, self.rollout_size)


def annealing_factor(frames: jax.Array, anneal_frames: int) -> jax.Array:
    """Falls in a line from 1 to 0 over `anneal_frames`, or stays 1 if that is 0."""
    return jnp.maximum(1 - frames / float(anneal_frames or math.inf), 0)


def exploration_rate(clock: StepCount, *, final_epsilon: float, epsilon_steps: int) -> jax.Array:
    """ε, which falls in a line from 1 to `final_epsilon`."""
    remaining = annealing_factor(clock.transitions, epsilon_steps)
    return final_epsilon + (1 - final_epsilon) * remaining


def updates_due(
    before: StepCount, valid: jax.Array, *, update_every: int, learning_starts: int
) -> jax.Array:
    """How many updates a rollout earns. `update_every` must divide the rollout's size."""
    due = (before.spare % update_every + valid.sum(dtype=jnp.int32)) // update_every
    return jnp.where(before.after(valid).transitions >= learning_starts, due, 0)


def is_target_due(before: StepCount, after: StepCount, *, target_every: int) -> jax.Array:
    """Whether to copy the target network, with `target_every` rounded to whole rollouts."""
    period = max(1, round(target_every / before.rollout_size))
    return after.rollouts // period > before.rollouts // period
