"""Named bonuses: a model, its preprocessing and its published settings."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax import _checks, density
from pseudocount_jax.bonus._from_density import from_density
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.beyond import distance_beyond
from pseudocount_jax.bonus.categories import refusing_categories
from pseudocount_jax.bonus.features import checked_bounds
from pseudocount_jax.bonus.forms import capped_inverse_sqrt
from pseudocount_jax.bonus.preprocess import coarse_frames, merges_values
from pseudocount_jax.density.context_trees.model import MAX_NODES
from pseudocount_jax.errors import InputError


def cts(
    beta: float | jax.Array = 0.05,
    *,
    shape: tuple[int, int] = (42, 42),
    levels: int = 8,
    max_nodes: int | None = MAX_NODES,
    layout: str = "grey",
    form: str = "inverse_sqrt",
    backend: str = "auto",
) -> Bonus:
    """The CTS pseudo-count bonus of Bellemare et al. 2016, for uint8 frames of any size.

    The default state takes 64 MB: donate it to `jax.jit`, or each call copies it.

    >>> bonus = cts(shape=(8, 8))
    >>> frames = jnp.zeros((1, 84, 84), jnp.uint8)
    >>> state = bonus.init(jax.random.key(0), frames[0])
    >>> state, reward, info = bonus.update(state, frames)
    >>> round(float(reward[0]), 4)  # never seen, so β/√0.01
    0.5

    Args:
        beta: the scale β. The paper has 0.05 for DQN and 0.01 for A3C+.
        shape: the (height, width) to which a frame is averaged.
        levels: the number of grey levels to which it is cut.
        max_nodes: as in `pc.density.cts`. `info.overflow` shows where they have run out.
        layout: the axes of one observation. "grey" is [H, W]. "stack_first" is [stack, H, W] and
            "stack_last" is [H, W, stack], with the newest frame last. "rgb_first" is [3, H, W] and
            "rgb_last" is [H, W, 3], or with frames joined along that axis. "stack_rgb_first" is
            [stack, 3, H, W] and "stack_rgb_last" is [stack, H, W, 3].
        form: as in `from_density`.
        backend: as in `pc.density.cts`.
    """
    preprocess = coarse_frames(layout, shape, levels)
    model = density.cts(shape, levels, max_nodes=max_nodes, backend=backend)
    bonus = from_density(model, preprocess, beta=beta, form=form)
    return refusing_categories("cts", bonus, lambda grid: merges_values(grid, layout, levels))


def pixelcnn(
    beta: float | jax.Array = 1.0,
    *,
    shape: tuple[int, int] = (42, 42),
    levels: int = 8,
    layout: str = "grey",
    gain_decay: float | jax.Array = 0.1,
) -> Bonus:
    """The PixelCNN bonus N̂^−1/2 of Ostrovski et al. 2017, for uint8 frames of any size.

    It is at most 10β. It is 0 where a step, carried by momentum, made the frame less probable.

    Args:
        beta: a scale, which the paper leaves at 1.
        shape: as in `cts`.
        levels: as in `cts`.
        layout: as in `cts`.
        gain_decay: as in `from_density`.
    """
    preprocess = coarse_frames(layout, shape, levels)
    model = density.pixelcnn(shape, levels)
    bonus = from_density(
        model, preprocess, beta=beta, form=capped_inverse_sqrt, gain_decay=gain_decay
    )
    return refusing_categories("pixelcnn", bonus, lambda grid: merges_values(grid, layout, levels))


def binned(
    beta: float | jax.Array = 0.05,
    *,
    bounds: tuple[ArrayLike, ArrayLike],
    bins: int | Sequence[int] = 16,
    parents: Sequence[Sequence[int]] | None = None,
    form: str = "inverse_sqrt",
) -> Bonus:
    """Pseudo-counts for vectors: each coordinate is cut into bins, for `pc.density.factored`.

    >>> bonus = binned(bounds=([-1.2, -0.07], [0.6, 0.07]), parents=[[], [0]])  # MountainCar
    >>> state = bonus.init(jax.random.key(0), jnp.zeros(2))
    >>> state, reward, info = bonus.update(state, jnp.zeros((2, 2)))
    >>> bool(reward[1] < reward[0])
    True

    Args:
        beta: the scale β.
        bounds: (low, high), with an entry for each coordinate. Values beyond them are counted
            too, each coordinate apart from the others.
        bins: how many equal bins, for all coordinates or for each.
        parents: for each coordinate, those that it depends on. By default they are independent,
            so a new combination of familiar values is not new.
        form: as in `from_density`.
    """
    _checks.check_non_negative("beta", beta)
    low, high, soundness = checked_bounds(bounds)
    if low.ndim != 1 or np.shape(bins) not in ((), low.shape):
        raise InputError(
            "bounds must be two lists with a number for each coordinate, and bins one number or"
            f" such a list. Their shapes are {list(low.shape)} and {list(np.shape(bins))}."
        )
    sizes = [_checks.check_size("bins", size) for size in np.broadcast_to(bins, low.shape).tolist()]
    spans = np.array(sizes, np.float32)

    def place(observation: jax.Array) -> jax.Array:
        _checks.check_shape("To match bounds, one observation", observation, low.shape)
        return (observation.astype(jnp.float32) - low) / (high - low) * spans

    bonus = from_density(
        # With no prior, one state seen alone would have probability 1, and an infinite count.
        density.factored(sizes, parents, prior=1 / max(sizes)),
        lambda observation: jnp.clip(place(observation), 0, spans - 1).astype(jnp.int32),
        beta=beta * soundness,
        form=form,
        beyond=lambda observation: distance_beyond(place(observation), spans),
    )

    def all_in_first_bins(rows: jax.Array) -> jax.Array:
        places = jax.vmap(place)(rows)
        return ((places >= 0) & (places < 1)).all(axis=1)

    return refusing_categories("binned", bonus, all_in_first_bins)
