"""Agents that act on a posterior over MDPs. They select −1, which is no action, if it is NaN."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._common.random import ROUNDING, random_argmax
from pseudocount_jax.mdp.beliefs import Belief
from pseudocount_jax.mdp.candidates import candidate_maker
from pseudocount_jax.mdp.planning import action_values
from pseudocount_jax.mdp.simulation import History, PlanningAgent, as_state


@pytree_dataclass
class PSRLState:
    belief: Belief
    values: jax.Array  # [S, A] of the MDP last drawn
    steps: jax.Array
    key: jax.Array


def minep(
    prior: Belief, *, discount: ArrayLike = 0.95, num_samples: int | None = None
) -> PlanningAgent:
    """Takes the action with the least `potential_lookahead` (Leike 2016, Algorithm 1).

    Its state is its posterior. By default a finite class is summed exactly, and a Dirichlet
    posterior is drawn from 64 times a step.
    """
    make_candidates = candidate_maker(prior, discount, num_samples, default_samples=64)

    def select(belief: Belief, key: jax.Array, state: jax.Array) -> jax.Array:
        draw_key, tie_key = jax.random.split(key)
        candidates, state = make_candidates(belief, draw_key), as_state(state, prior.shape)
        # The potentials themselves, because their size sets what rounding cannot tell apart.
        after = candidates.potential(state).potential + candidates.lookahead(state)
        return random_argmax(tie_key, -after, ROUNDING)

    return PlanningAgent(lambda key: prior, select, Belief.observe, prior.shape)


def psrl(prior: Belief, *, discount: ArrayLike = 0.95, resample_every: int = 50) -> PlanningAgent:
    """Posterior sampling (Strens 2000): draws an MDP, and acts optimally for it for a while.

    `resample_every` steps must be enough to reach what a draw promises: a few times 1/(1 − γ).
    The posterior is the state's `belief`.
    """
    gamma = checks.as_number("discount", discount, checks.OPEN_UNIT)
    period = checks.check_size("resample_every", resample_every)

    def plan(belief: Belief, key: jax.Array) -> jax.Array:
        drawn = belief.sample(key, 1)
        return action_values(drawn.transitions[0], drawn.rewards[0], gamma)

    def init(key: jax.Array) -> PSRLState:
        values = plan(prior, jax.random.fold_in(key, 0))
        return PSRLState(belief=prior, values=values, steps=jnp.int32(0), key=key)

    def select(agent_state: PSRLState, key: jax.Array, state: jax.Array) -> jax.Array:
        state = as_state(state, prior.shape)
        is_spoilt = jnp.isnan(agent_state.belief.paid.total.sum() + agent_state.values.sum())
        action = random_argmax(key, agent_state.values[state], ROUNDING)
        return jnp.where(checks.in_range(state, prior.shape[0]) & ~is_spoilt, action, -1)

    def update(state: PSRLState, transition: History) -> PSRLState:
        # The steps only time and key the draws, which would stop if they could not wrap around.
        belief, steps = state.belief.observe(transition), state.steps + 1
        key = jax.random.fold_in(state.key, steps)
        values = jax.lax.cond(steps % period == 0, lambda: plan(belief, key), lambda: state.values)
        return PSRLState(belief=belief, values=values, steps=steps, key=state.key)

    return PlanningAgent(init, select, update, prior.shape)
