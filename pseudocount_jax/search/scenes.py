"""Sorts pictures into scenes: those that look alike but for a few pixels."""

import jax
import jax.numpy as jnp

from pseudocount_jax._pytree import pytree_dataclass

# What moves covers less of the screen than this, and a change of scenery covers more.
_SHARE_THAT_MAY_DIFFER = 0.06
_GREYS_OF_A_LEVEL = 8


@pytree_dataclass
class Scenes:
    looks: jax.Array  # [capacity, pixels] uint8, each scene's first picture in coarser greys
    size: jax.Array  # [] int32


def first_scene(picture: jax.Array, capacity: int) -> Scenes:
    return Scenes(looks=jnp.tile(picture // _GREYS_OF_A_LEVEL, (capacity, 1)), size=jnp.int32(1))


def sort_into(scenes: Scenes, pictures: jax.Array, mask: jax.Array) -> tuple[Scenes, jax.Array]:
    """The nearest scene of each picture [n, pixels]. While there is room, an unmasked picture that
    is near none opens one."""
    looks, capacity = pictures // _GREYS_OF_A_LEVEL, len(scenes.looks)

    def strange(distances: jax.Array) -> jax.Array:
        return mask & (distances.min(axis=1) > _SHARE_THAT_MAY_DIFFER * looks.shape[1])

    def open_one(carry: tuple[Scenes, jax.Array]) -> tuple[Scenes, jax.Array]:
        scenes, distances = carry
        look = looks[strange(distances).argmax()]
        more = Scenes(looks=scenes.looks.at[scenes.size].set(look), size=scenes.size + 1)
        return more, distances.at[:, scenes.size].set(_differing(looks, look[None]))

    # The unused rows are copies of the first, which wins the tie.
    scenes, distances = jax.lax.while_loop(
        lambda carry: strange(carry[1]).any() & (carry[0].size < capacity),
        open_one,
        (scenes, _differing(looks[:, None], scenes.looks[None])),
    )
    return scenes, distances.argmin(axis=1).astype(jnp.int32)


def _differing(looks: jax.Array, others: jax.Array) -> jax.Array:
    return (looks != others).sum(axis=-1, dtype=jnp.int32)
