"""The claims of RND and Disagreement, which need no agent, on scikit-learn's 8×8 digits."""

import jax
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import pseudocount_jax as pc
from experiments.bonus_claims.pixels import PIXELS

_PICTURES, _LABELS = load_digits(return_X_y=True)
_PICTURES = np.float32(_PICTURES / 16)
_TAUGHT, _BATCH = 128, 32
_RND = pc.bonus.rnd()
_OF_SUCCESSORS = {
    "Disagreement": pc.bonus.disagreement(num_actions=2),
    "Prediction error": pc.bonus.icm(num_actions=2, encoder=PIXELS, learning_rate=1e-4),
}


@jax.jit
def _rnd_error(seed: int, taught: jax.Array, asked: jax.Array) -> jax.Array:
    state, _, _ = _RND.update_many(_RND.init(jax.random.key(seed), asked[0]), taught)
    return _RND.query(state, asked).mean()


def rnd_errors(seed: int, steps: int = 2000) -> pd.DataFrame:
    """It learns 128 pictures, all zeros but `examples`, and is asked about 40 others like those."""
    random, digit = np.random.default_rng(seed), 1 + seed % 9
    zeros, others = (random.permutation(_PICTURES[each == _LABELS]) for each in (0, digit))
    rows = []
    for examples in (0, 1, 4, 16, 64):
        taught = np.concatenate([others[:examples], zeros[examples:_TAUGHT]])
        error = _rnd_error(seed, random.choice(taught, (steps, _BATCH)), others[-40:])
        rows.append({"examples": examples, "error": float(error)})
    return pd.DataFrame(rows)


def successor_rewards(seed: int, steps: int = 12_000) -> pd.DataFrame:
    """A 0 leads to another 0, and a 1 to any of 2 to 9. Rewards are shares of the first ones."""
    random = np.random.default_rng(seed)
    is_one = np.broadcast_to(np.arange(_BATCH) % 2 == 1, (steps, _BATCH))

    def drawn(after_one: np.ndarray) -> np.ndarray:
        of_each = (
            random.choice(np.flatnonzero(r), is_one.shape) for r in (after_one, _LABELS == 0)
        )
        return _PICTURES[np.where(is_one, *of_each)]

    seen = pc.bonus.Transition(drawn(_LABELS == 1), np.zeros_like(is_one, "i"), drawn(_LABELS > 1))
    rows = []
    for method, bonus in _OF_SUCCESSORS.items():
        start = bonus.init(jax.random.key(seed), jax.tree.map(lambda leaf: leaf[0, 0], seen))
        rewards = np.asarray(jax.jit(bonus.update_many)(start, seen)[1])
        for digit in (0, 1):
            own = rewards[:, digit::2]
            rows.append(
                {"method": method, "digit": digit, "left": own[-50:].mean() / own[:5].mean()}
            )
    return pd.DataFrame(rows)
