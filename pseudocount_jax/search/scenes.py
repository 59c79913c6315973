"""Sorts pictures into scenes: those that look alike but for a few pixels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import pytree_dataclass

# What moves covers less of the screen than this, and a change of scenery covers more.
_SHARE_THAT_MAY_DIFFER = 0.06
_GREYS_OF_A_LEVEL = 8


@pytree_dataclass
class Scenes:
    looks: jax.Array  # [capacity, pixels] uint8, each scene's first picture in coarser greys
    size: jax.Array  # [] int32


class _Nearest(NamedTuple):
    """Among the scenes before `row`."""

    row: jax.Array
    looks: jax.Array
    scene: jax.Array
    distance: jax.Array  # the pixels that differ


def first_scene(picture: jax.Array, capacity: int) -> Scenes:
    return Scenes(looks=jnp.tile(picture // _GREYS_OF_A_LEVEL, (capacity, 1)), size=jnp.int32(1))


def sort_into(scenes: Scenes, pictures: jax.Array, mask: jax.Array) -> tuple[Scenes, jax.Array]:
    """The nearest scene of each picture [n, pixels]. While there is room, an unmasked picture that
    is near none opens one."""
    looks = pictures // _GREYS_OF_A_LEVEL
    count, pixels = looks.shape

    def strange(found: _Nearest) -> jax.Array:
        return mask & (found.distance > _SHARE_THAT_MAY_DIFFER * pixels)

    def goes_on(found: _Nearest) -> jax.Array:
        can_open = strange(found).any() & (found.row < len(scenes.looks))
        return (found.row < scenes.size) | can_open

    # One scene at a time, so that the unused rows cost nothing.
    def compare(found: _Nearest) -> _Nearest:
        is_old = found.row < scenes.size
        look = jnp.where(is_old, scenes.looks[found.row], looks[strange(found).argmax()])
        distance = (looks != look[None]).sum(axis=1, dtype=jnp.float32)
        return _Nearest(
            row=found.row + 1,
            looks=found.looks.at[found.row].set(look),
            scene=jnp.where(distance < found.distance, found.row, found.scene),
            distance=jnp.minimum(distance, found.distance),
        )

    far = jnp.full(count, jnp.inf, jnp.float32)
    start = _Nearest(jnp.int32(0), scenes.looks, jnp.zeros(count, jnp.int32), far)
    found = jax.lax.while_loop(goes_on, compare, start)
    return Scenes(looks=found.looks, size=found.row), found.scene
