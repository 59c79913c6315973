"""The Bayesian mixture of section 4."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density.base import DensityModel, screened
from pseudocount_jax.density.posterior import MixtureRecoding, recode_mixture
from pseudocount_jax.errors import InputError


@pytree_dataclass
class MixtureState:
    """The state of a `mixture`."""

    models: tuple[PyTree, ...]
    log_weights: jax.Array

    @property
    def weights(self) -> jax.Array:
        """[models] the posterior weights (equation 3)."""
        return jnp.exp(self.log_weights)


def mixture(models: Sequence[DensityModel], weights: ArrayLike | None = None) -> DensityModel:
    """ξ(x) = Σ w(ρ) ρ(x), over models of one space that each go on learning.

    Its state has the posterior `weights`, and its recodings have `information_gain`.

    >>> from pseudocount_jax.density import dirichlet
    >>> model = mixture([dirichlet([3.0, 1.0]), dirichlet([1.0, 3.0])])
    >>> state, recoding = model.update(model.init(jax.random.key(0)), 0)
    >>> [round(float(weight), 4) for weight in state.weights]
    [0.75, 0.25]
    >>> round(float(recoding.information_gain), 4)
    0.1308

    Args:
        models: any density models, mixtures included.
        weights: the prior weight of each, summing to 1. The default is uniform.
    """
    models = tuple(models)
    if not models or not all(isinstance(model, DensityModel) for model in models):
        raise InputError("models must be a list of one or more density models.")
    prior = np.full(len(models), 1 / len(models)) if weights is None else weights
    if np.shape(prior) != (len(models),):
        raise InputError(
            f"There are {len(models)} models, so weights must have shape [{len(models)}],"
            f" not {list(np.shape(prior))}."
        )
    prior = checks.as_distributions("weights", prior)

    def init(key: jax.Array) -> MixtureState:
        keys = jax.random.split(key, len(models))
        return MixtureState(
            models=tuple(model.init(key) for model, key in zip(models, keys, strict=True)),
            log_weights=jnp.log(jnp.asarray(prior, jnp.float32)),
        )

    def update(state: MixtureState, x: ArrayLike) -> tuple[MixtureState, Recoding]:
        pairs = zip(models, state.models, strict=True)
        states, parts = zip(*(model.update(own, x) for model, own in pairs), strict=True)
        log_weights, recoding = _reweigh(state.log_weights, (_side_by_side(parts), True))
        return MixtureState(models=states, log_weights=log_weights), recoding

    def query(state: MixtureState, x: ArrayLike) -> Recoding:
        parts = [model.query(own, x) for model, own in zip(models, state.models, strict=True)]
        return _reweigh(state.log_weights, (_side_by_side(parts), True))[1]

    def update_many(
        state: MixtureState, xs: ArrayLike, mask: ArrayLike | None = None
    ) -> tuple[MixtureState, Recoding]:
        # No model depends on the weights, so each takes the whole sequence at its own best speed.
        pairs = zip(models, state.models, strict=True)
        states, parts = zip(
            *(model.update_many(own, xs, mask) for model, own in pairs), strict=True
        )
        items = _side_by_side(parts), checks.as_flags("mask", mask, parts[0].gain.shape)
        log_weights, recodings = jax.lax.scan(_reweigh, state.log_weights, items)
        return MixtureState(models=states, log_weights=log_weights), recodings

    return DensityModel(init, update, query, update_many)


def _side_by_side(parts: Sequence[Recoding]) -> Recoding:
    overflows = [part.overflow for part in parts if part.overflow is not None]
    return Recoding(
        log_prob=jnp.stack([part.log_prob for part in parts], axis=-1),
        log_prob_after=jnp.stack([part.log_prob_after for part in parts], axis=-1),
        gain=jnp.stack([part.gain for part in parts], axis=-1),
        overflow=jnp.stack(overflows).max(axis=0) if overflows else None,  # the worst model's
    )


@jax.jit
def _reweigh(
    log_weights: jax.Array, item: tuple[Recoding, jax.Array | bool]
) -> tuple[jax.Array, MixtureRecoding]:
    parts, mask = item
    valid = ~jnp.isnan(parts.log_prob).any()
    recoding, log_posterior = recode_mixture(log_weights, parts)
    recoding = dataclasses.replace(recoding, overflow=parts.overflow)
    information_gain = jnp.where(valid, recoding.information_gain, jnp.nan)
    return jnp.where(valid & mask, log_posterior, log_weights), MixtureRecoding(
        **vars(screened(recoding, valid=valid, mask=mask)),
        information_gain=jnp.where(mask, information_gain, 0),
    )
