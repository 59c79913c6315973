"""The embedding φ, from observations to features: ours, or a user's."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks
from pseudocount_jax._common.legacy import is_legacy
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._xla.convolutions import Convolution, Weights, as_floats, convolved_data
from pseudocount_jax._xla.layers import Linear, draw_mlp, mlp
from pseudocount_jax._xla.turns import in_turn_on_cpu
from pseudocount_jax.bonus.features import VECTOR
from pseudocount_jax.bonus.learned.standardising import FRAME_STEPS
from pseudocount_jax.bonus.moments import Moments
from pseudocount_jax.bonus.preprocess import LAYOUTS, average_to, grey_frame
from pseudocount_jax.errors import InputError

CONVOLUTIONS = {
    "mlp": (),
    "small": (Convolution(16, 4, 2), Convolution(32, 4, 2)),
    "nature": (Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)),
}
CATEGORIES, CHANNELS_FIRST, CHANNELS_LAST = "categories", "channels_first", "channels_last"
_LONGEST_GRID = 32
_ONE_HOT_BITS = 4


class Layers(NamedTuple):
    convolutions: tuple[Linear, ...]
    dense: tuple[Linear, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encoder:
    """The network that embeds observations, for a learned bonus's `encoder=`.

    In its place you can give a flax module, or anything else with `init(key, observations)` and
    `apply(params, observations)`, from observations [B, ...] as they come to features [B, F].

    With no `layout`, an array with two sides above 32 is a frame, with all its channels. Any other
    real numbers are a vector. Any other integers are categories: values below 16 are one-hot, and
    larger ones add their higher bits. Frames and vectors are standardised by their running moments,
    so their origin and their unit do not matter.

    >>> import pseudocount_jax as pc
    >>> bonus = pc.bonus.icm(num_actions=18, encoder=Encoder(network="nature", shape=(84, 84)))

    Attributes:
        size: the number of features. None is the bonus's own choice.
        network: "mlp", "small" or "nature". By default, "small" for frames with a side above 32.
        hidden: the widths of the hidden dense layers. By default (128,) for "mlp", and else none.
        layout: "vector", "categories", "channels_first" or "channels_last". One of `cts`'s layouts
            takes the newest frame alone, in grey.
        shape: the most (height, width) that a frame keeps. It is averaged down to that.
    """

    size: int | None = None
    network: str | None = None
    hidden: Sequence[int] | None = None
    layout: str | None = None
    shape: tuple[int, int] = (42, 42)

    def __post_init__(self) -> None:
        if self.size is not None:
            checks.check_size("size", self.size)
        if self.network is not None:
            checks.check_choice("network", self.network, CONVOLUTIONS)
        if self.layout is not None:
            layouts = [VECTOR, CATEGORIES, CHANNELS_FIRST, CHANNELS_LAST, *LAYOUTS]
            checks.check_choice("layout", self.layout, layouts)
        if not isinstance(self.hidden, Sequence | None):
            raise InputError(f"hidden must be a tuple of widths, not {self.hidden!r}.")
        for width in self.hidden or ():
            checks.check_size("Each of hidden", width)
        checks.check_frame_shape("shape", self.shape)


class OurEmbedding(NamedTuple):
    encoder: Encoder
    size: int
    standardises: bool
    keeps_bytes: bool = False  # of frames that will be stored as they are

    def shrunk(self, observations: Any) -> jax.Array:
        """Frames [B, H, W, C], or rows of floats or of categories."""
        if not isinstance(observations, jax.Array):
            raise InputError(
                f"This encoder takes an array, not {jax.tree.structure(observations)}. Pick one"
                " part with pc.bonus.select(bonus, 'name'), or give an encoder of your own."
            )
        as_floats, kind = self.standardises, (observations.shape[1:], observations.dtype)
        layout = self.encoder.layout or layout_of(*kind, frames_are_bytes=not as_floats)
        if layout not in (VECTOR, CATEGORIES):
            as_floats &= not (self.keeps_bytes and observations.dtype == jnp.uint8)
            shrink = functools.partial(_frame, layout, self.encoder.shape, as_floats)
            return jax.vmap(shrink)(observations)
        rows = observations.reshape(len(observations), math.prod(observations.shape[1:]))
        if layout == VECTOR or rows.dtype == bool:
            return rows.astype(jnp.float32)
        if not jnp.issubdtype(rows.dtype, jnp.integer):
            raise InputError(f"Categories must be integers, not {rows.dtype}.")
        return rows

    def inputs(self, shrunk: jax.Array) -> jax.Array:
        if shrunk.ndim == 4 and self.standardises:
            return shrunk.astype(jnp.float32) / FRAME_STEPS
        is_categories = shrunk.ndim == 2 and jnp.issubdtype(shrunk.dtype, jnp.integer)
        return category_code(shrunk) if is_categories else as_floats(shrunk)

    def no_moments(self, shrunk: jax.Array) -> Moments:
        return Moments.empty(jax.eval_shape(self.inputs, shrunk).shape[1:])

    def init(self, key: jax.Array, shrunk: jax.Array) -> Layers:
        shape, drawn = jax.eval_shape(self.inputs, shrunk).shape[1:], []
        for layer in (layers := self._convolutions(shrunk)):
            if len(shape) != 3 or min(shape[:2]) < layer.size:
                raise InputError(
                    f"This network needs frames, and larger ones than {list(shrunk.shape[1:])}."
                    " Use Encoder(network='mlp'), or a larger shape."
                )
            key, own_key = jax.random.split(key)
            drawn.append(Linear.draw(own_key, layer.size**2 * shape[2], layer.planes, math.sqrt(2)))
            shape = (*((side - layer.size) // layer.stride + 1 for side in shape[:2]), layer.planes)
        hidden = self.encoder.hidden
        hidden = (() if layers else (128,)) if hidden is None else hidden
        return Layers(tuple(drawn), draw_mlp(key, (math.prod(shape), *hidden, self.size)))

    def apply(self, params: Layers, shrunk: jax.Array, moments: Moments | None = None) -> jax.Array:
        x = moments.standardised(self.inputs(shrunk)) if moments else self.inputs(shrunk)
        if layers := self._convolutions(shrunk):
            weights = [Weights(layer.weights, layer.bias) for layer in params.convolutions]
            x = convolved_data(layers, weights, x if moments or self.standardises else shrunk)
        return mlp(params.dense, x.reshape(len(x), -1))

    def _convolutions(self, shrunk: jax.Array) -> tuple[Convolution, ...]:
        is_large = shrunk.ndim == 4 and max(shrunk.shape[1:3]) > _LONGEST_GRID
        return CONVOLUTIONS[self.encoder.network or ("small" if is_large else "mlp")]


class OwnEmbedding(NamedTuple):
    """A user's, which gets observations as they come."""

    module: Any
    standardises: bool = False

    def shrunk(self, observations: PyTree) -> PyTree:
        return observations

    def inputs(self, shrunk: PyTree) -> PyTree:
        return shrunk

    def no_moments(self, shrunk: PyTree) -> None:
        return None

    def init(self, key: jax.Array, shrunk: PyTree) -> PyTree:
        params = in_turn_on_cpu(self.module.init)(key, shrunk)  # vmapped QRs can deadlock
        if isinstance(params, Mapping) and "params" in params and len(params) > 1:
            raise InputError(
                f"The encoder keeps {sorted(params.keys() - {'params'})} beside its params. Use"
                " layers that keep no state, such as nn.LayerNorm in place of nn.BatchNorm."
            )
        features = jax.eval_shape(self.apply, params, shrunk)
        if features.ndim != 2 or len(features) != 1:
            raise InputError(
                "The encoder must give features [B, F], and for one observation it gave"
                f" {list(features.shape)}. Flatten all but the first axis."
            )
        return params

    def apply(self, params: PyTree, shrunk: PyTree, moments: None = None) -> jax.Array:
        from pseudocount_jax._xla.flax_convolutions import (
            fast_convolutions,
        )  # flax is slow to import

        with fast_convolutions():
            return jnp.float32(self.module.apply(params, shrunk))


Embedding = OurEmbedding | OwnEmbedding


def embedding_of(encoder: Any, size: int, *, keeps_bytes: bool = False) -> Embedding:
    encoder = Encoder() if encoder is None else encoder
    if isinstance(encoder, Encoder):
        return OurEmbedding(encoder, encoder.size or size, not is_legacy(), keeps_bytes)
    if isinstance(encoder, type) or not (hasattr(encoder, "init") and hasattr(encoder, "apply")):
        raise InputError(
            "encoder must be a pc.bonus.Encoder(...), a flax module such as nn.Dense(32), or"
            f" anything else with init and apply, not {encoder!r}."
        )
    return OwnEmbedding(encoder)


def size_of(embedding: Embedding, params: PyTree, shrunk: PyTree) -> int:
    return jax.eval_shape(embedding.apply, params, shrunk).shape[1]


def category_code(rows: jax.Array) -> jax.Array:
    """Integers [B, n] -> [B, n × width]: the lowest four bits one-hot, and then each higher bit."""
    values, low = rows[..., None], jnp.arange(2**_ONE_HOT_BITS, dtype=rows.dtype)
    high = jnp.arange(_ONE_HOT_BITS, 8 * rows.dtype.itemsize, dtype=rows.dtype)
    code = [values & low[-1] == low[None, None], (values >> high[None, None]) & 1 == 1]
    return jnp.concatenate(code, axis=-1).reshape(len(rows), -1).astype(jnp.float32)


def layout_of(shape: tuple[int, ...], dtype: Any, *, frames_are_bytes: bool = False) -> str:
    is_long = tuple(side > _LONGEST_GRID for side in shape)
    flat = CATEGORIES if jnp.issubdtype(dtype, jnp.integer) else VECTOR
    if sum(is_long) < 2 or (frames_are_bytes and dtype != jnp.uint8):
        return flat
    layouts: dict[tuple[bool, ...], str] = {
        (True, True): "grey",
        (True, True, False): CHANNELS_LAST,
        (False, True, True): CHANNELS_FIRST,
    }
    if is_long not in layouts and flat == CATEGORIES:
        raise InputError(
            f"One observation of shape {list(shape)} could be read in several ways. Leave out any"
            " batch axis, or give encoder=pc.bonus.Encoder(layout=...)."
        )
    return layouts.get(is_long, flat)


def _frame(
    layout: str, most: tuple[int, int], as_floats: bool, observation: jax.Array
) -> jax.Array:
    if layout == "grey" and observation.ndim == 2:
        planes = observation[..., None]
    elif layout in LAYOUTS:
        planes = grey_frame(observation, layout)[..., None]
    elif observation.ndim != 3:
        raise InputError(
            f"layout={layout!r} takes frames with three axes, not {list(observation.shape)}."
        )
    else:
        planes = observation if layout == CHANNELS_LAST else jnp.moveaxis(observation, 0, -1)
    shape = min(most[0], planes.shape[0]), min(most[1], planes.shape[1])
    planes = planes.astype(jnp.float32) if as_floats else planes
    return jax.vmap(lambda plane: average_to(plane, shape), -1, -1)(planes)
