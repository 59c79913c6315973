"""Draws pseudo-counts beside true visits, where no frame ever comes twice."""

import jax
import numpy as np
from matplotlib.colors import LogNorm

import pseudocount_jax as pc
from experiments.campaign import options_from, parser_for
from experiments.which_bonus import NUM_ENVS, SHAPE, SIDE, empty_maze, pictures, random_walk
from pseudocount_jax.bonus.preprocess import quantise
from pseudocount_jax.report.style import panels

_FRAMES, _LEVELS = 20_000, 3


def main() -> None:
    options = options_from(parser_for("noisy_maze", __doc__))
    keys, walls = jax.random.split(jax.random.key(0), 3), empty_maze()
    cells, is_step = random_walk(keys[0], _FRAMES // NUM_ENVS)
    cells = np.asarray(cells)[np.asarray(is_step)]
    frames = pictures(keys[1], cells, walls, True)
    model = pc.density.cts(SHAPE, _LEVELS)
    state, _ = model.update_many(model.init(keys[2]), quantise(frames, _LEVELS))
    unseen = quantise(pictures(keys[2], np.arange(SIDE**2), walls, True), _LEVELS)
    counts = pc.pseudo_count(jax.vmap(model.query, (None, 0))(state, unseen))

    titles = ["A frame, with fresh noise", "True visits to each cell", "Pseudo-count, from pixels"]
    figure, axes = panels(titles, width=3.1, height=2.7)
    axes[0].imshow(frames[-1], "grey")
    for axis, values in zip(axes[1:], (np.bincount(cells, minlength=SIDE**2), counts), strict=True):
        floor = np.where(walls == 0, np.maximum(values, 0.5).reshape(SIDE, SIDE), np.nan)
        shown = axis.imshow(floor, norm=LogNorm(0.5, 1000))
    figure.colorbar(shown, shrink=0.8)
    for axis in axes:
        axis.set_anchor("N")
        axis.set_axis_off()
    figure.savefig(options.out / "pseudo_counts.png")
    print(f"{len(np.unique(frames, axis=0)):,} of the {len(frames):,} frames differ.")


if __name__ == "__main__":
    main()
