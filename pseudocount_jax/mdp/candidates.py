"""A belief as a finite class: MDPs, their weights, and each one's optimal policy valued in all."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import pytree_dataclass, static_field
from pseudocount_jax.errors import InputError
from pseudocount_jax.mdp.beliefs import Belief, FiniteBelief
from pseudocount_jax.mdp.planning import action_values, policy_values
from pseudocount_jax.mdp.problems import MDP
from pseudocount_jax.potential.finite import weighted_potential
from pseudocount_jax.potential.sampled import Estimate, sample_estimate


@pytree_dataclass
class Candidates:
    mdps: MDP  # each field with a leading [n]
    weights: jax.Array  # [n]
    values: jax.Array  # [S, n, n] from each state, of MDP i's optimal policy in MDP j
    is_sample: bool = static_field()

    def potential(self, state: jax.Array) -> Estimate:
        values = self._at(state, self.values[state])
        if self.is_sample:
            return sample_estimate(values)
        potential = weighted_potential(self.weights, values)
        return Estimate(potential=potential, standard_error=0 * potential)

    def lookahead(self, state: jax.Array) -> jax.Array:
        """[A] the expected change. One set of MDPs serves every outcome, so their noise cancels."""
        moves, rewards = self.mdps.transitions[:, state], self.mdps.rewards[:, state]
        paid = jnp.stack([rewards.T, 1 - rewards.T], axis=1)
        # [A, reward, next state, n]
        joint = paid[:, :, None] * (moves * self.weights[:, None, None]).transpose(1, 2, 0)[:, None]

        def share(weights: jax.Array, values: jax.Array) -> jax.Array:
            chance = weights.sum()
            return chance * weighted_potential(weights / jnp.where(chance == 0, 1, chance), values)

        shares = jax.vmap(jax.vmap(jax.vmap(share), (0, None)), (0, None))(joint, self.values)
        now = weighted_potential(self.weights, self.values[state])
        return self._at(state, shares.sum(axis=(1, 2)) - now)

    def _at(self, state: jax.Array, result: jax.Array) -> jax.Array:
        return jnp.where(checks.in_range(state, len(self.values)), result, jnp.nan)


def candidate_maker(
    prior: Belief, discount: ArrayLike, num_samples: int | None, default_samples: int
) -> Callable[[Belief, jax.Array | None], Candidates]:
    """`(posterior, key) -> Candidates`. A finite class is valued once, unless it is sampled."""
    gamma = checks.as_number("discount", discount, checks.OPEN_UNIT)
    if isinstance(prior, FiniteBelief) and num_samples is None:
        values = _cross_values(prior.mdps, gamma)
        return functools.partial(_whole_class, values)
    count = default_samples if num_samples is None else num_samples
    return functools.partial(_drawn, gamma, checks.check_size("num_samples", count, minimum=2))


def _whole_class(values: jax.Array, belief: FiniteBelief, _: jax.Array | None) -> Candidates:
    return Candidates(mdps=belief.mdps, weights=belief.weights, values=values, is_sample=False)


def _drawn(discount: jax.Array, count: int, belief: Belief, key: jax.Array | None) -> Candidates:
    if key is None:
        raise InputError("This potential is sampled, so it needs a key, such as jax.random.key(0).")
    mdps = belief.sample(key, count)
    values = _cross_values(mdps, discount)
    return Candidates(mdps=mdps, weights=jnp.full(count, 1 / count), values=values, is_sample=True)


@jax.jit
def _cross_values(mdps: MDP, discount: jax.Array) -> jax.Array:
    best = jax.vmap(action_values, (0, 0, None))(mdps.transitions, mdps.rewards, discount)
    transitions, rewards = jnp.moveaxis(mdps.transitions, 0, -1), jnp.moveaxis(mdps.rewards, 0, -1)

    def in_every_mdp(policy: jax.Array) -> jax.Array:
        chosen = jnp.arange(len(policy)), policy
        return policy_values(transitions[chosen], rewards[chosen], discount)

    values = jax.lax.map(in_every_mdp, best.argmax(axis=2)).transpose(1, 0, 2)
    return jnp.where(jnp.isnan(best).any(), jnp.nan, values)
