import numpy as np

from pseudocount_jax.density.context_trees import native

HAS_KERNEL = native.why_unavailable() is None
BACKENDS = ["reference", "parallel", *["native"] * HAS_KERNEL]


def noisy_frames(count, shape=(4, 5), levels=3, seed=0):
    """A few scenes with some pixels changed, so that both shallow and deep contexts matter."""
    random = np.random.default_rng(seed)
    scenes = random.integers(levels, size=(3, *shape))[random.integers(3, size=count)]
    noise = random.integers(levels, size=scenes.shape)
    return np.where(random.random(scenes.shape) < 0.1, noise, scenes).astype(np.uint8)
