"""Counts of locality-sensitive hash codes (Tang et al. 2017)."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, static_field
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.building import in_one_row
from pseudocount_jax.bonus.categories import are_categories, are_whole, is_small
from pseudocount_jax.bonus.features import (
    VECTOR,
    check_layout,
    checked_bounds,
    features,
    settle_layout,
)
from pseudocount_jax.bonus.on_arrays import CountInfo, on_arrays
from pseudocount_jax.bonus.sketch import ROWS, Sketch
from pseudocount_jax.bonus.unread import WideIntegers
from pseudocount_jax.errors import InputError

_VECTOR_BITS, _FRAME_BITS = 32, 128


@pytree_dataclass
class SimHashState:
    projection: jax.Array  # [inputs, bits]
    sketch: Sketch
    layout: str = static_field()
    observation_shape: tuple[int, ...] = static_field()


def simhash(
    beta: float | jax.Array = 0.01,
    *,
    bits: int | None = None,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
    layout: str | None = None,
    shape: tuple[int, int] = (42, 42),
    table_size: int = 2**18,
    exact: bool | None = None,
) -> Bonus:
    """The bonus β/√n, where n counts the code sign(Ax), for a fixed Gaussian A (Tang et al. 2017).

    It takes vectors and uint8 frames. n includes this visit, and is `info.pseudo_count`. A discrete
    state is its own code, so a new one is always new: see `exact`.

    >>> bonus = simhash(beta=1.0)
    >>> state = bonus.init(jax.random.key(0), jnp.zeros(3))
    >>> state, reward, info = bonus.update(state, jnp.ones((4, 3)))
    >>> float(reward[3])
    0.5

    Args:
        beta: the scale β.
        bits: the length of a code: more tell more states apart. By default 32 for vectors and
            128 for frames.
        bounds: a vector's (low, high), for all coordinates or for each. **Give them if you can.**
            Without them, the code sees only x's direction, and mostly its largest coordinates.
            With them, x is scaled to [−1, 1] and gets a constant coordinate.
        layout: "vector", which flattens any array, or as in `cts`. By default, uint8 [H, W] is a
            grey frame, and anything else of at most two axes is a vector.
        shape: the (height, width) to which a frame is averaged.
        table_size: the cells in each of the four rows of a count-min sketch. Collisions only ever
            raise a count. After k distinct codes, a new one seems familiar with probability
            (1 − e^(−k/table_size))⁴.
        exact: whether to count each observation apart from all others, in place of sign(Ax). By
            default that is so for discrete states: vectors of whole numbers, of any dtype, and
            frames of at most 32×32 whose values are all below 32, such as MiniGrid's. With False,
            similar states share a code even then.
    """
    checks.check_non_negative("beta", beta)
    check_layout(layout)
    if exact not in (None, True, False):
        raise InputError(f"exact must be True, False or None, not {exact!r}.")
    shape = checks.check_frame_shape("shape", shape)
    bits = None if bits is None else checks.check_size("bits", bits)
    if ROWS * checks.check_size("table_size", table_size) > np.iinfo(np.int32).max:
        raise InputError(f"table_size must be below 2**29, not {table_size:,}.")
    limits = None if bounds is None else checked_bounds(bounds)
    scale = beta if limits is None else beta * limits.soundness

    def inputs(observations: jax.Array, layout: str) -> jax.Array:
        x = jax.vmap(jnp.ravel)(features(observations, layout, shape))
        if limits is None:
            return x
        if layout != VECTOR or limits.low.shape not in ((), observations.shape[1:]):
            raise InputError(
                f"bounds of shape {list(limits.low.shape)} do not fit a {layout!r} observation of"
                f" shape {list(observations.shape[1:])}. They must be numbers or have its shape,"
                " with layout='vector'."
            )
        low, high = (side.reshape(1, -1) for side in (limits.low, limits.high))
        x = jax.lax.stop_gradient(2 * (x - low) / (high - low) - 1)
        return jnp.pad(x, ((0, 0), (0, 1)), constant_values=1)

    def hashes(state: SimHashState, observations: jax.Array) -> jax.Array:
        rows = observations.reshape(len(observations), math.prod(state.observation_shape))
        if exact:
            return state.sketch.hash_values(rows)
        codes = _codes(inputs(observations, state.layout), state.projection)
        of_codes = state.sketch.hash_codes(codes)
        is_vector = state.layout == VECTOR
        if exact is not None or not (is_vector or is_small(state.observation_shape)):
            return of_codes
        is_discrete = are_whole(rows) if is_vector else are_categories(rows)
        return jnp.where(is_discrete[:, None], state.sketch.hash_values(rows), of_codes)

    def start(key: jax.Array, observation: jax.Array) -> SimHashState:
        settled = settle_layout(layout, observation)
        size = jax.eval_shape(lambda one: inputs(one[None], settled), observation).size
        length = bits or (_VECTOR_BITS if settled == VECTOR else _FRAME_BITS)
        projection_key, sketch_key = jax.random.split(key)
        return SimHashState(
            projection=jax.random.normal(projection_key, (size, length), jnp.float32),
            sketch=Sketch.empty(sketch_key, length, table_size),
            layout=settled,
            observation_shape=observation.shape,
        )

    def learn(
        state: SimHashState, rollout: jax.Array, mask: jax.Array
    ) -> tuple[SimHashState, jax.Array, CountInfo]:
        sketch, counts = state.sketch.add(hashes(state, in_one_row(rollout)), mask.ravel())
        counts = jnp.where(mask.ravel(), counts.astype(jnp.float32), jnp.inf)
        return dataclasses.replace(state, sketch=sketch), *answer(counts)

    def answer(counts: jax.Array) -> tuple[jax.Array, CountInfo]:
        info = CountInfo(
            pseudo_count=counts, gain=jnp.log1p(1 / counts), overflow=jnp.zeros_like(counts)
        )
        return scale * jax.lax.rsqrt(counts), info

    def score(state: SimHashState, observations: jax.Array) -> tuple[jax.Array, CountInfo]:
        return answer(state.sketch.counts(hashes(state, observations)).astype(jnp.float32) + 1)

    bonus = on_arrays(start, learn, score, counts_exactly=exact is not False)

    def init(key: jax.Array, observation: PyTree, *, num_envs: int | None = None) -> PyTree:
        state = bonus.init(key, observation, num_envs=num_envs)
        is_bare_number = limits is None and not exact and math.prod(state.observation_shape) == 1
        is_concrete = not (isinstance(observation, WideIntegers) or checks.is_traced(observation))
        if is_bare_number and is_concrete and np.asarray(observation) % 1:
            raise InputError(
                "Without bounds, SimHash sees only the sign of a single real number. Give"
                " bounds=(low, high), or use pc.bonus.binned. If it takes few values, give"
                " exact=True."
            )
        return state

    return bonus._replace(init=init)


@in_turn_on_cpu
def _codes(inputs: jax.Array, projection: jax.Array) -> jax.Array:
    return jnp.matmul(inputs, projection, precision="highest") > 0
