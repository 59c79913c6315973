"""Exploration potential (Leike 2016): how much is still unknown about what acting well would pay.

A concrete argument out of range raises. A traced one makes the result NaN.
"""

from pseudocount_jax.potential.bernoulli import (
    bernoulli,
    bernoulli_dearden,
    bernoulli_expected_loss,
    bernoulli_information_gain,
    bernoulli_lookahead,
    bernoulli_probability_best,
)
from pseudocount_jax.potential.curves import Curve
from pseudocount_jax.potential.finite import (
    finite,
    finite_dearden,
    finite_information_gain,
    posterior,
)
from pseudocount_jax.potential.gaussian import (
    gaussian,
    gaussian_dearden,
    gaussian_expected_loss,
    gaussian_information_gain,
    gaussian_lookahead,
    gaussian_probability_best,
)
from pseudocount_jax.potential.sampled import Estimate, sampled

__all__ = [
    "Curve",
    "Estimate",
    "bernoulli",
    "bernoulli_dearden",
    "bernoulli_expected_loss",
    "bernoulli_information_gain",
    "bernoulli_lookahead",
    "bernoulli_probability_best",
    "finite",
    "finite_dearden",
    "finite_information_gain",
    "gaussian",
    "gaussian_dearden",
    "gaussian_expected_loss",
    "gaussian_information_gain",
    "gaussian_lookahead",
    "gaussian_probability_best",
    "posterior",
    "sampled",
]
