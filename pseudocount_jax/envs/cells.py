"""Views of a grid world, whose numbers name things and are no brightness."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class CellCode(NamedTuple):
    sizes: tuple[int, ...]  # how many categories each layer of a cell has

    def one_hot(self, view: jax.Array) -> jax.Array:
        """[..., layers] -> float32 [..., sum(sizes)]."""
        layers = np.repeat(np.arange(len(self.sizes)), self.sizes)
        categories = np.concatenate([np.arange(size, dtype=np.uint8) for size in self.sizes])
        return (view[..., layers] == categories[(None,) * (view.ndim - 1)]).astype(jnp.float32)

    @property
    def levels(self) -> int:
        return max(self.sizes)

    def picture(self, observation: jax.Array) -> jax.Array:
        """The layers side by side, with a grey for each category."""
        layers = jnp.split(observation, np.cumsum(self.sizes)[:-1], axis=-1)
        categories = jnp.concatenate([layer.argmax(axis=-1) for layer in layers], axis=1)
        return (255 * categories // (self.levels - 1)).astype(jnp.uint8)


# Object, colour, and whether a door is open, closed or locked. navix has the same.
MINIGRID_CELLS = CellCode((11, 6, 3))
