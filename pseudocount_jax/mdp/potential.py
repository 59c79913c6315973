"""Exploration potential in tabular MDPs."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax.errors import InputError
from pseudocount_jax.mdp.beliefs import Belief
from pseudocount_jax.mdp.candidates import candidate_maker
from pseudocount_jax.mdp.simulation import History, as_state
from pseudocount_jax.potential import Estimate
from pseudocount_jax.potential.curves import Curve, measured_at, record_steps

_SAMPLES = 256


def potential(
    belief: Belief,
    state: ArrayLike,
    key: jax.Array | None = None,
    *,
    discount: ArrayLike = 0.95,
    num_samples: int | None = None,
) -> Estimate:
    """Definition 1 at `state`, with values scaled by 1 − γ so that it lies in [0, 1].

    >>> import pseudocount_jax as pc
    >>> stay = [[[1], [1]]]
    >>> either = [pc.mdp.tabular_mdp(stay, rewards) for rewards in ([[1, 0]], [[0, 1]])]
    >>> float(potential(pc.mdp.finite_prior(either), 0).potential)
    0.5

    Args:
        belief: a prior, or a posterior from its `observe`.
        state: where the agent is.
        key: needed where MDPs are sampled.
        discount: γ.
        num_samples: how many MDPs to draw. The cost grows as its square. By default a finite class
            is summed exactly, and a Dirichlet posterior is drawn from 256 times.
    """
    candidates = candidate_maker(belief, discount, num_samples, _SAMPLES)(belief, key)
    return candidates.potential(as_state(state, belief.shape))


def potential_lookahead(
    belief: Belief,
    state: ArrayLike,
    key: jax.Array | None = None,
    *,
    discount: ArrayLike = 0.95,
    num_samples: int | None = None,
) -> jax.Array:
    """[A] the expected change in `potential` from each action, whose arguments these are.

    The potential afterwards is taken at the next state, so moving changes it as learning does.
    """
    candidates = candidate_maker(belief, discount, num_samples, _SAMPLES)(belief, key)
    return candidates.lookahead(as_state(state, belief.shape))


def potential_curve(
    prior: Belief,
    history: History,
    key: jax.Array | None = None,
    *,
    discount: ArrayLike = 0.95,
    num_samples: int | None = None,
    at: ArrayLike | None = None,
) -> Curve:
    """`potential` along a logged history, whichever agent made it, at the state last reached.

    `at` lists the steps after which to measure. The default is log-spaced, with the last included.
    The other arguments are those of `potential`.
    """
    history = _checked(history, *prior.shape)
    at = record_steps(len(history.reward), at)
    make_candidates = candidate_maker(prior, discount, num_samples, _SAMPLES)
    states = jnp.append(history.state[0], history.next_state)

    def observe(time: jax.Array, belief: Belief) -> Belief:
        return belief.observe(jax.tree.map(lambda field: field[time], history))

    def measure(time: jax.Array, belief: Belief) -> Estimate:
        own_key = None if key is None else jax.random.fold_in(key, time)
        return make_candidates(belief, own_key).potential(states[time])

    _, found = measured_at(at, observe, measure, prior)
    if not checks.is_traced(found) and (spoilt := jnp.isnan(found.potential)).any():
        raise InputError(
            f"No MDP of the prior can give the first {at[spoilt.argmax()]} steps. Widen the class."
        )
    return Curve(
        step=jnp.asarray(at), potential=found.potential, standard_error=found.standard_error
    )


def _checked(history: History, num_states: int, num_actions: int) -> History:
    fields = {"reward": checks.as_numbers("reward", history.reward, checks.UNIT)}
    checks.check_history("reward", fields["reward"])
    for name, size in {
        "state": num_states,
        "action": num_actions,
        "next_state": num_states,
    }.items():
        fields[name] = checks.as_indices(name, getattr(history, name), size)
        checks.check_shape(name, fields[name], fields["reward"].shape)
    return History(**fields)
