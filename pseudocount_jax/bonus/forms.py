"""How a recoding becomes a reward, before scaling by β."""

from collections.abc import Callable
from typing import Annotated, Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common.readers import choice
from pseudocount_jax.counts import Recoding, pseudo_count

# Equation 4's offset, which bounds the reward for something never seen.
_COUNT_OFFSET = 0.01

COUNT_FORMS: dict[str, Callable[[Any], Any]] = {
    "inverse_sqrt": lambda count: (count + _COUNT_OFFSET) ** -0.5,
    "inverse": lambda count: 1 / (count + _COUNT_OFFSET),
}
FORMS: dict[str, Callable[[Recoding], jax.Array]] = {
    "inverse_sqrt": lambda recoding: COUNT_FORMS["inverse_sqrt"](pseudo_count(recoding)),
    "inverse": lambda recoding: COUNT_FORMS["inverse"](pseudo_count(recoding)),
    "gain": lambda recoding: jnp.maximum(recoding.gain, 0),
}
Form = Annotated[str, choice(FORMS)]


def capped_inverse_sqrt(recoding: Recoding) -> jax.Array:
    """N̂^−1/2, as far as equation 4's bound. A large gain would else make it overflow."""
    return jnp.maximum(pseudo_count(recoding), _COUNT_OFFSET) ** -0.5
