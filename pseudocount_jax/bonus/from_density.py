"""The count bonus of any density model."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.legacy import is_legacy
from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, static_field
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.beyond import Beyond
from pseudocount_jax.bonus.building import in_one_row
from pseudocount_jax.bonus.forms import FORMS
from pseudocount_jax.bonus.on_arrays import CountInfo, on_arrays
from pseudocount_jax.counts import Recoding, pseudo_count
from pseudocount_jax.density import DensityModel
from pseudocount_jax.errors import InputError


@pytree_dataclass
class CountState:
    model: PyTree
    num_learnt: jax.Array | None  # kept only for `gain_decay`
    beyond: Beyond | None
    observation_shape: tuple[int, ...] = static_field()


class CountBonus(Bonus):
    model: DensityModel  # whose state is the `CountState`'s


def from_density(
    model: DensityModel,
    preprocess: Callable[[jax.Array], jax.Array] = lambda observation: observation,
    *,
    beta: float | jax.Array = 0.05,
    form: str | Callable[[Recoding], jax.Array] = "inverse_sqrt",
    gain_decay: float | jax.Array | None = None,
    beyond: Callable[[jax.Array], jax.Array] | None = None,
) -> Bonus:
    """The bonus β(N̂ + 0.01)^−1/2 (Bellemare et al. 2016, equation 4), with N̂ from `model`.

    The environments of a step are fed to the model in order.

    Args:
        model: any density model.
        preprocess: turns one observation into the model's x.
        beta: the scale β.
        form: "inverse_sqrt" is equation 4. The paper's appendix compares "inverse",
            β(N̂ + 0.01)^−1, and "gain", β times the prediction gain where that is positive.
            Or give any function from a `Recoding` to what β multiplies.
        gain_decay: c, to replace the gain g of the nth observation by c·n^−1/2·max(g, 0)
            (Ostrovski et al. 2017). It suits a model whose learning rate does not fall.
        beyond: for a `preprocess` that cuts a vector into bins, and puts the rest in the end bins.
            From one observation, it gives each coordinate's signed distance from the bins, in
            bins, and 0 within them. Such values are then counted apart.
    """
    beyond = None if is_legacy() else beyond
    if not hasattr(model, "update_many"):
        raise InputError(f"model must be a DensityModel, such as pc.density.cts(), not {model!r}.")
    checks.check_non_negative("beta", beta)
    if not callable(form):
        checks.check_choice("bonus form", form, FORMS)
    reward_of = form if callable(form) else FORMS[form]
    if gain_decay is not None:
        checks.check_non_negative("gain_decay", gain_decay)

    def inputs(observations: jax.Array) -> jax.Array:
        # `preprocess` may be the caller's own encoder.
        return jax.lax.stop_gradient(jax.vmap(preprocess)(observations))

    def decayed(recoding: Recoding, state: CountState, ahead: jax.Array | int) -> Recoding:
        if state.num_learnt is None or gain_decay is None:
            return recoding
        number = jnp.maximum(state.num_learnt.astype(jnp.float32) + ahead, 1)
        gain = gain_decay * jax.lax.rsqrt(number) * jnp.maximum(recoding.gain, 0)
        # The real step bounds ρ′, so that no `gain_decay` takes it past 1.
        after = jnp.minimum(recoding.log_prob + gain, recoding.log_prob_after)
        return dataclasses.replace(recoding, gain=gain, log_prob_after=after)

    def start(key: jax.Array, observation: jax.Array) -> CountState:
        return CountState(
            model=model.init(key),
            num_learnt=None if gain_decay is None else jnp.zeros((), jnp.int32),
            beyond=Beyond.empty(jax.eval_shape(beyond, observation).size) if beyond else None,
            observation_shape=observation.shape,
        )

    def learn(
        state: CountState, rollout: jax.Array, mask: jax.Array
    ) -> tuple[CountState, jax.Array, CountInfo]:
        learnt, recoding = model.update_many(state.model, inputs(in_one_row(rollout)), mask.ravel())
        recoding = decayed(recoding, state, jnp.cumsum(mask.ravel(), dtype=jnp.int32))
        if beyond and state.beyond:
            distances = jax.vmap(beyond)(in_one_row(rollout))
            tables, further = state.beyond.update_many(distances, mask.ravel())
            state, recoding = dataclasses.replace(state, beyond=tables), _joint(recoding, further)
        num_learnt = jax.tree.map(
            lambda so_far: saturating_add(so_far, mask.sum()), state.num_learnt
        )
        state = dataclasses.replace(state, model=learnt, num_learnt=num_learnt)
        return state, *answer(recoding)

    def answer(recoding: Recoding) -> tuple[jax.Array, CountInfo]:
        overflow = jnp.zeros_like(recoding.gain) if recoding.overflow is None else recoding.overflow
        info = CountInfo(pseudo_count=pseudo_count(recoding), gain=recoding.gain, overflow=overflow)
        return beta * reward_of(recoding), info

    def score(state: CountState, observations: jax.Array) -> tuple[jax.Array, CountInfo]:
        recoding = jax.vmap(model.query, (None, 0))(state.model, inputs(observations))
        recoding = decayed(recoding, state, 1)
        if beyond and (tables := state.beyond):
            further = jax.vmap(lambda one: tables.update(beyond(one))[1])(observations)
            recoding = _joint(recoding, further)
        return answer(recoding)

    bonus = CountBonus(*on_arrays(start, learn, score))
    bonus.model = model
    return bonus


def _joint(recoding: Recoding, further: Recoding) -> Recoding:
    """Of x together with further variables."""
    return dataclasses.replace(
        recoding,
        log_prob=recoding.log_prob + further.log_prob,
        log_prob_after=recoding.log_prob_after + further.log_prob_after,
        gain=recoding.gain + further.gain,
    )
