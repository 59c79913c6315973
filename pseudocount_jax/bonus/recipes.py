"""Named bonuses: a model, its preprocessing and its published settings."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax import density
from pseudocount_jax._common import checks
from pseudocount_jax._common.numerics import MAX_COUNT
from pseudocount_jax._common.readers import choice, count
from pseudocount_jax.bonus.base import Bonus
from pseudocount_jax.bonus.beyond import distance_beyond
from pseudocount_jax.bonus.categories import refusing_categories
from pseudocount_jax.bonus.features import checked_bounds
from pseudocount_jax.bonus.forms import Form, capped_inverse_sqrt
from pseudocount_jax.bonus.from_density import from_density
from pseudocount_jax.bonus.preprocess import coarse_frames, merges_values
from pseudocount_jax.density.context_trees.backends import CHOICES
from pseudocount_jax.density.context_trees.model import MAX_NODES
from pseudocount_jax.errors import InputError

Picture = Callable[[jax.Array], jax.Array]


def cts(
    beta: float | jax.Array = 0.05,
    *,
    shape: tuple[int, int] = (42, 42),
    levels: int = 8,
    depth: int = 4,
    max_nodes: int | None = MAX_NODES,
    hold_weights_after: Annotated[int, count(0, MAX_COUNT)] | None = None,
    layout: str = "grey",
    picture: Picture | None = None,
    beyond: Picture | None = None,
    form: Form = "inverse_sqrt",
    backend: Annotated[str, choice(CHOICES)] = "auto",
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
        depth: how many of the neighbours left, up, up-left and up-right form a pixel's context.
        max_nodes: the most nodes of a pixel's context tree. 0 or None is the whole tree.
            `info.overflow` shows where they have run out.
        hold_weights_after: once so many frames are learnt, leave the mixing weights out of the
            gain, so that an agent cannot earn by swinging them (never, as in the paper).
        layout: the axes of one observation. "grey" is [H, W]. "stack_first" is [stack, H, W] and
            "stack_last" is [H, W, stack], with the newest frame last. "rgb_first" is [3, H, W] and
            "rgb_last" is [H, W, 3], or with frames joined along that axis. "stack_rgb_first" is
            [stack, 3, H, W] and "stack_rgb_last" is [stack, H, W, 3].
        picture: in place of a layout, a function that draws one observation as a uint8 grey frame.
        beyond: for a picture of a vector, as in `from_density`.
        form: "inverse_sqrt" is β(N̂ + 0.01)^−1/2, "inverse" is β(N̂ + 0.01)^−1, and "gain" is β
            times the prediction gain.
        backend: "native", "parallel", "reference", or "auto" for the fastest on the device.
    """
    shape = checks.check_frame_shape("shape", shape)
    model = density.cts(
        shape,
        levels,
        depth=depth,
        max_nodes=max_nodes or None,
        hold_weights_after=hold_weights_after,
        backend=backend,
    )
    return _of_frames(
        "cts", model, shape, levels, layout, picture, beta=beta, form=form, beyond=beyond
    )


def pixelcnn(
    beta: float | jax.Array = 1.0,
    *,
    shape: tuple[int, int] = (42, 42),
    levels: int = 8,
    layout: str = "grey",
    picture: Picture | None = None,
    beyond: Picture | None = None,
    gain_decay: float | jax.Array = 0.1,
) -> Bonus:
    """The PixelCNN bonus N̂^−1/2 of Ostrovski et al. 2017, for uint8 frames of any size.

    It is at most 10β. It is 0 where a step, carried by momentum, made the frame less probable.

    Args:
        beta: a scale, which the paper leaves at 1.
        shape: the (height, width) to which a frame is averaged.
        levels: the number of grey levels to which it is cut.
        layout: as in `cts`.
        picture: as in `cts`.
        beyond: as in `cts`.
        gain_decay: c, where the gain of the nth frame is multiplied by c/√n.
    """
    model = density.pixelcnn(shape, levels)
    reward = {"beta": beta, "form": capped_inverse_sqrt, "gain_decay": gain_decay, "beyond": beyond}
    return _of_frames("pixelcnn", model, shape, levels, layout, picture, **reward)


def _of_frames(
    name: str,
    model: density.DensityModel,
    shape: tuple[int, int],
    levels: int,
    layout: str,
    picture: Picture | None,
    **options: Any,
) -> Bonus:
    coarse = coarse_frames("grey" if picture else layout, shape, levels)
    if picture:
        return from_density(model, lambda observation: coarse(picture(observation)), **options)
    bonus = from_density(model, coarse, **options)
    return refusing_categories(name, bonus, lambda grid: merges_values(grid, layout, levels))


def binned(
    beta: float | jax.Array = 0.05,
    *,
    bounds: tuple[ArrayLike, ArrayLike],
    bins: int | Sequence[int] = 16,
    parents: Sequence[Sequence[int]] | None = None,
    form: Form = "inverse_sqrt",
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
        form: as in `cts`.
    """
    checks.check_non_negative("beta", beta)
    low, high, soundness = checked_bounds(bounds)
    if not low.ndim or np.shape(bins) not in ((), low.shape):
        raise InputError(
            "bounds must be two lists with a number for each coordinate, and bins one number or"
            f" such a list. Their shapes are {list(low.shape)} and {list(np.shape(bins))}."
        )
    each = np.broadcast_to(bins, low.shape).ravel().tolist()
    sizes = [checks.check_size("bins", size) for size in each]
    spans = np.array(sizes, np.float32)

    def place(observation: jax.Array) -> jax.Array:
        checks.check_shape("To match bounds, one observation", observation, low.shape)
        return ((observation.astype(jnp.float32) - low) / (high - low)).ravel() * spans

    bonus = from_density(
        # With no prior, one state seen alone would have probability 1, and an infinite count.
        density.factored(sizes, parents, prior=1 / max(sizes)),
        lambda observation: jnp.clip(place(observation), 0, spans - 1).astype(jnp.int32),
        beta=beta * soundness,
        form=form,
        beyond=lambda observation: distance_beyond(place(observation), spans),
    )

    def all_in_first_bins(rows: jax.Array) -> jax.Array:
        places = jax.vmap(place)(rows.reshape(-1, *low.shape))
        return ((places >= 0) & (places < 1)).all(axis=1)

    return refusing_categories("binned", bonus, all_in_first_bins)
