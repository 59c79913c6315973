"""Priors over tabular MDPs, and their posteriors.

Each environment pays 1 with its expected reward as the probability, and otherwise 0. A reward r
between them counts as r of a success and 1 − r of a failure.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.checks import POSITIVE, UNIT
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._common.random import log_gamma
from pseudocount_jax._common.tally import Tally
from pseudocount_jax.errors import InputError
from pseudocount_jax.mdp.problems import MDP
from pseudocount_jax.mdp.simulation import History, transition_index, with_arrival
from pseudocount_jax.potential import posterior


@pytree_dataclass
class Belief:
    """A prior, with the transitions that it has seen. Start from `finite_prior` or the like."""

    arrivals: jax.Array  # [S, A, S] int32
    paid: Tally  # [S × A]

    @property
    def shape(self) -> tuple[int, int]:
        """(states, actions)."""
        return self.arrivals.shape[-3], self.arrivals.shape[-2]

    def observe(self, transition: History) -> Self:
        """The posterior after one more transition. A traced one out of range gives NaN later."""
        index, is_valid = transition_index(transition, self.shape)
        reward = checks.as_number("reward", transition.reward, UNIT)
        paid = self.paid.add(jnp.where(is_valid, index[0] * self.shape[1] + index[1], -1), reward)
        return dataclasses.replace(self, arrivals=with_arrival(self.arrivals, index), paid=paid)

    def sample(self, key: jax.Array, count: int) -> MDP:
        """`count` independent draws, along a leading axis of every field."""
        raise NotImplementedError

    def _outcomes(self) -> jax.Array:
        """[S, A, S + 2] how often each pair led to each state, then paid, and then did not."""
        paid = jnp.stack([self.paid.total, self.paid.failures], axis=1).reshape(*self.shape, 2)
        return jnp.concatenate([self.arrivals, paid], axis=2)


@pytree_dataclass
class FiniteBelief(Belief):
    mdps: MDP  # each field with a leading [n]
    prior_weights: jax.Array

    @property
    def weights(self) -> jax.Array:
        """[n] the posterior probability of each MDP."""
        rewards, seen = self.mdps.rewards[..., None], self._outcomes()[None]
        chances = jnp.concatenate([self.mdps.transitions, rewards, 1 - rewards], axis=3)

        def summed(logs: jax.Array) -> jax.Array:
            return jnp.where(seen == 0, 0, seen * logs).sum(axis=(1, 2, 3))

        # A long history's log-likelihoods are too large to subtract, so they are taken as ratios
        # to the likeliest MDP's, in which all that two MDPs share is exactly 0.
        coarse = summed(jnp.log(chances))
        likeliest = chances[(jnp.log(self.prior_weights) + coarse).argmax()][None]
        excess = (chances - likeliest) / likeliest
        ratios = jnp.where(abs(excess) < 0.5, jnp.log1p(excess), jnp.log(chances / likeliest))
        is_ruled_out = jnp.isneginf(coarse) | (self.prior_weights == 0)
        return posterior(self.prior_weights, jnp.where(is_ruled_out, -jnp.inf, summed(ratios)))

    def sample(self, key: jax.Array, count: int) -> MDP:
        weights = self.weights
        drawn = jax.random.categorical(key, jnp.log(weights), shape=(count,))
        is_spoilt = jnp.isnan(weights).any()
        return jax.tree.map(lambda field: jnp.where(is_spoilt, jnp.nan, field[drawn]), self.mdps)


@pytree_dataclass
class DirichletBelief(Belief):
    prior_outcomes: jax.Array  # [S, A, S + 2]

    def sample(self, key: jax.Array, count: int) -> MDP:
        weights = self.prior_outcomes + self._outcomes()
        logs = log_gamma(key, jnp.broadcast_to(weights, (count, *weights.shape)))
        return MDP(
            transitions=jax.nn.softmax(logs[..., :-2]),
            rewards=jax.nn.sigmoid(logs[..., -2] - logs[..., -1]),
            start=jnp.full((count, len(weights)), 1 / len(weights)),
        )


def finite_prior(mdps: Sequence[MDP], weights: ArrayLike | None = None) -> FiniteBelief:
    """A prior over a list of MDPs of one size. The default `weights` are equal."""
    shapes = {mdp.rewards.shape for mdp in mdps}
    if len(shapes) != 1:
        raise InputError(
            f"Give one or more MDPs with equal (states, actions); found {sorted(shapes)}."
        )
    weights = np.full(len(mdps), 1 / len(mdps)) if weights is None else weights
    weights = checks.as_probabilities("weights", weights)
    checks.check_shape("weights", weights, (len(mdps),))
    stacked = jax.tree.map(lambda *fields: jnp.stack(fields), *mdps)
    return FiniteBelief(mdps=stacked, prior_weights=weights, **_nothing_seen(*shapes.pop()))


def dirichlet_prior(
    num_states: int,
    num_actions: int,
    *,
    transitions: ArrayLike | None = None,
    alpha: ArrayLike = 1.0,
    beta: ArrayLike = 1.0,
) -> DirichletBelief:
    """Independent Dirichlet priors on each pair's next state, and Beta priors on its reward.

    Args:
        num_states: S.
        num_actions: A.
        transitions: the weight on each next state: one number, or [S, A, S]. The default, 1/S,
            is worth one visit to each pair.
        alpha: the weight on a reward of 1: one number, or [S, A].
        beta: the weight on a reward of 0, likewise.
    """
    size = checks.check_size("num_states", num_states)
    shape = size, checks.check_size("num_actions", num_actions)

    def spread(name: str, weights: ArrayLike, full_shape: tuple[int, ...]) -> jax.Array:
        weights = checks.as_numbers(name, weights, POSITIVE)
        if weights.ndim:
            checks.check_shape(name, weights, full_shape)
        return jnp.broadcast_to(weights, full_shape).reshape(*shape, -1)

    parts = [
        spread("transitions", 1 / size if transitions is None else transitions, (*shape, size)),
        spread("alpha", alpha, shape),
        spread("beta", beta, shape),
    ]
    return DirichletBelief(prior_outcomes=jnp.concatenate(parts, axis=2), **_nothing_seen(*shape))


def _nothing_seen(num_states: int, num_actions: int) -> dict:
    return {
        "arrivals": jnp.zeros((num_states, num_actions, num_states), jnp.int32),
        "paid": Tally.empty(num_states * num_actions),
    }
