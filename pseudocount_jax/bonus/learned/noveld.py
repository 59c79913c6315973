"""NovelD: the rise in novelty over a step (Zhang et al. 2021)."""

from typing import Any

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.legacy import legacy_defaults
from pseudocount_jax._common.numerics import root
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.learned.distillation import Errors, distillation
from pseudocount_jax.bonus.learned.encoders import embedding_of
from pseudocount_jax.bonus.learned.training import BATCH_SIZE, RewardRule, learned
from pseudocount_jax.bonus.normalised import normalised_if
from pseudocount_jax.bonus.visits import MEMORY_SIZE, OBSERVATION, CountBy, weighted_by_visits
from pseudocount_jax.bonus.wrapping import Result


@legacy_defaults(learning_rate=1e-3)
def noveld(
    beta: float | jax.Array = 1.0,
    *,
    alpha: float | jax.Array = 0.5,
    first_only: bool = True,
    memory_size: int = MEMORY_SIZE,
    count_by: CountBy = OBSERVATION,
    normalise: bool = False,
    encoder: Any = None,
    learning_rate: float | jax.Array = 1e-4,
    batch_size: int = BATCH_SIZE,
) -> Bonus:
    """β·max(n(s′) − α·n(s), 0) on an episode's first visit to s′, and else 0 (Zhang et al. 2021).

    n is the distance of a trained network's features from a fixed random one's. Visits are counted
    as in `first_visit`. It takes transitions, with any kind of action, `num_envs` and `first`.
    `info` is a `VisitInfo`.

    Args:
        beta: the scale β.
        alpha: α, the weight of the earlier state's novelty.
        first_only: whether only first visits earn. If not, nothing is counted, and `info` has
            `novelty` alone.
        memory_size: as in `first_visit`.
        count_by: as in `first_visit`. The authors count MiniGrid's whole grid, which is "key".
        normalise: whether to divide the reward by the deviation of its discounted sums, as
            `normalised` does. It then needs `num_envs`.
        encoder: an `Encoder`, or a flax module of your own.
        learning_rate: the learning rate of its Adam.
        batch_size: it takes a gradient step after every so many unmasked items.
    """
    checks.check_non_negative("alpha", alpha)
    embedding = embedding_of(encoder, 64)

    def reward_of(memory: None, errors: Errors, mask: jax.Array, first: jax.Array) -> Result:
        before, after = jnp.sqrt(errors.before), jnp.sqrt(errors.after)
        rise = after - jax.lax.stop_gradient(jnp.float32(alpha)) * before
        return memory, jnp.maximum(rise, 0), {"novelty": after}

    model = distillation(embedding, learning_rate, root)

    def at_scale(beta: Any) -> Bonus:
        rise = learned(
            "noveld", embedding, model, RewardRule(reward_of), beta=beta, batch_size=batch_size
        )
        if not first_only:
            return rise
        return weighted_by_visits("noveld", rise, lambda n: n == 1, memory_size, count_by)

    return normalised_if(normalise, at_scale, beta)
