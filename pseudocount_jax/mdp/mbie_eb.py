"""Model-based interval estimation with exploration bonuses (Strehl and Littman 2008)."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._common.random import ROUNDING, random_argmax
from pseudocount_jax.bonus.forms import COUNT_FORMS, FORMS
from pseudocount_jax.density import DensityModel
from pseudocount_jax.errors import InputError
from pseudocount_jax.mdp.novelty import NORMS, bonus_table
from pseudocount_jax.mdp.planning import action_values
from pseudocount_jax.mdp.simulation import (
    History,
    PlanningAgent,
    as_state,
    transition_index,
    with_arrival,
)


@pytree_dataclass
class MBIEState:
    arrivals: jax.Array  # [S, A, S] int32
    mean_rewards: jax.Array  # [S, A]
    density: PyTree
    values: jax.Array  # [S, A], with the bonus


def mbie_eb(
    num_states: int,
    num_actions: int,
    model: DensityModel | None = None,
    *,
    beta: float | jax.Array = 0.05,
    form: str = "inverse_sqrt",
    discount: float | jax.Array = 0.95,
    epsilon: float | jax.Array = 0.0,
) -> PlanningAgent:
    """Solves V(x) = maxₐ [R̂(x, a) + γ E_P̂ V(x′) + β(N̂(x, a) + 0.01)^−1/2] after every step.

    R̂ and P̂ are empirical. A pair never tried is taken to pay nothing and to stay where it is, so
    only its bonus speaks for it. A traced transition out of range makes the values NaN.

    >>> import pseudocount_jax as pc
    >>> river = pc.mdp.river_swim()
    >>> agent = mbie_eb(6, 2, pc.density.empirical((6, 2)))
    >>> _, history = pc.mdp.simulate(river, agent, jax.random.key(0), steps=2000)
    >>> bool(history.action[-500:].mean() > 0.9)  # it swims upstream
    True

    Args:
        num_states: S.
        num_actions: A.
        model: a density model over x = [state, action], which gives N̂. None uses true counts.
        beta: the scale β of the bonus.
        form: one of `bonus.from_density`'s, or "l1" or "l2": that norm of the change that the pair
            would make to the model's whole distribution, which costs (SA)² queries a step.
        discount: γ.
        epsilon: the chance of a random action. With β = 0, this is the ε-greedy baseline.
    """
    shape = (
        checks.check_size("num_states", num_states),
        checks.check_size("num_actions", num_actions),
    )
    checks.check_non_negative("beta", beta)
    checks.check_fraction("discount", discount, ends=False)
    checks.check_fraction("epsilon", epsilon)
    checks.check_choice("bonus form", form, [*FORMS, *NORMS])
    if model is None and form not in COUNT_FORMS:
        raise InputError(f"form={form!r} needs a model, such as pc.density.empirical({shape}).")

    def replan(state: MBIEState) -> MBIEState:
        visits = state.arrivals.sum(axis=2, keepdims=True)
        stay = jnp.eye(num_states, dtype=jnp.float32)[:, None]
        transitions = jnp.where(visits > 0, state.arrivals / jnp.maximum(visits, 1), stay)
        if model is None:
            bonus = COUNT_FORMS[form](visits[..., 0].astype(jnp.float32))
        else:
            bonus = bonus_table(model, state.density, shape, form)
        rewards = state.mean_rewards + beta * bonus
        values = action_values(transitions, rewards, discount, guess=state.values)
        return dataclasses.replace(state, values=values.astype(jnp.float32))

    def init(key: jax.Array) -> MBIEState:
        if model is not None:
            # The last pair is concrete, so a model of a smaller space raises.
            jax.eval_shape(lambda: model.query(model.init(key), np.array(shape) - 1))
        return replan(
            MBIEState(
                arrivals=jnp.zeros((*shape, num_states), jnp.int32),
                mean_rewards=jnp.zeros(shape, jnp.float32),
                density=() if model is None else model.init(key),
                values=jnp.zeros(shape, jnp.float32),
            )
        )

    def select(agent_state: MBIEState, key: jax.Array, state: jax.Array) -> jax.Array:
        """Gives −1, which is no action, if the values or the state are unusable."""
        state = as_state(state, shape)
        coin_key, tie_key = jax.random.split(key)
        values = agent_state.values[state]
        scores = jnp.where(jax.random.uniform(coin_key) < epsilon, 0, values)
        action = random_argmax(tie_key, scores, ROUNDING)
        return jnp.where(checks.in_range(state, num_states) & ~jnp.isnan(values).any(), action, -1)

    def update(state: MBIEState, transition: History) -> MBIEState:
        index, is_valid = transition_index(transition, shape)
        pair = index[0], index[1]
        arrivals = with_arrival(state.arrivals, index)
        error = (transition.reward - state.mean_rewards[pair]) / arrivals[pair].sum()
        mean_rewards = state.mean_rewards.at[pair].add(error)
        return replan(
            MBIEState(
                arrivals=arrivals,
                mean_rewards=jnp.where(is_valid, mean_rewards, jnp.nan),
                density=() if model is None else model.update(state.density, index[:2])[0],
                values=state.values,
            )
        )

    return PlanningAgent(init, select, update, shape)
