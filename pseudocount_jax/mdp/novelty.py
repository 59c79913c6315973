"""The bonuses that section 4 compares, for every state-action pair at once."""

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.bonus.forms import COUNT_FORMS, FORMS
from pseudocount_jax.density import DensityModel

NORMS = {"l1": 1, "l2": 2}
# An unseen pair can have an infinite gain. The inverse count bounds the gain (Theorem 1).
_LARGEST = COUNT_FORMS["inverse"](0.0)


def bonus_table(model: DensityModel, state: PyTree, shape: tuple[int, int], form: str) -> jax.Array:
    """[S, A] bonuses before scaling by β."""
    pairs = np.indices(shape).reshape(2, -1).T
    query_all = jax.vmap(model.query, (None, 0))
    recodings = query_all(state, pairs)
    if form in FORMS:
        return jnp.minimum(FORMS[form](recodings), _LARGEST).reshape(shape)

    def change(pair: jax.Array) -> jax.Array:
        after = query_all(model.update(state, pair)[0], pairs)
        return jnp.linalg.norm(jnp.exp(after.log_prob) - jnp.exp(recodings.log_prob), NORMS[form])

    return jax.vmap(change)(jnp.asarray(pairs)).reshape(shape)
