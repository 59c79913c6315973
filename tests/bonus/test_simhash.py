import collections

import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.bonus.sketch import Sketch

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("bounds", [None, ([-1, 0, 0], [1, 10, 0.1])])
def test_counts_match_a_dictionary_of_codes(bounds):
    rollout = RANDOM.uniform([-1, 0, 0], [1, 10, 0.1], (30, 7, 3)).astype(np.float32)
    mask = RANDOM.random((30, 7)) < 0.8
    bonus = pc.bonus.simhash(0.3, bits=9, bounds=bounds)
    state, reward, info = bonus.update_many(bonus.init(KEY, rollout[0, 0]), rollout, mask)
    seen = collections.Counter()
    for place in zip(*mask.nonzero(), strict=True):
        x = rollout[place].astype(float)
        x = x if bounds is None else np.array([x[0], x[1] / 5 - 1, x[2] * 20 - 1, 1])
        code = tuple(x @ np.asarray(state.projection, float) > 0)
        seen[code] += 1
        assert info.pseudo_count[place] == seen[code]
        np.testing.assert_allclose(reward[place], 0.3 / np.sqrt(seen[code]), rtol=1e-6)
    assert 1 < len(seen) < mask.sum() / 2


@pytest.mark.parametrize("load", [0.5, 1, 2])
@pytest.mark.parametrize("hashing", ["hash_codes", "hash_values"])
def test_collisions_only_raise_counts_and_at_the_stated_rate(load, hashing):
    size = 4096
    numbers = RANDOM.permutation(2**16)  # similar codes, as those of nearby states are
    codes = (numbers[:, None] >> np.arange(16) & 1).astype(bool)
    added, new = codes[: int(load * size)], codes[-20_000:]
    sketch = Sketch.empty(KEY, 16, size)
    added, new = getattr(sketch, hashing)(added), getattr(sketch, hashing)(new)
    sketch, counts = sketch.add(added, np.ones(len(added), bool))
    assert counts.min() == 1
    assert (sketch.counts(new) > 0).mean() == pytest.approx((1 - np.exp(-load)) ** 4, rel=0.15)


@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize(
    "wrap", [lambda bonus: bonus, pc.bonus.episodic], ids=["plain", "episodic"]
)
def test_vmapped_steps_copy_no_table(wrap):
    bonus, rollout = wrap(pc.bonus.simhash()), np.zeros((2, 5, 4, 3), np.float32)
    states = jax.eval_shape(
        jax.vmap(lambda key: bonus.init(key, rollout[0, 0, 0], num_envs=4)), jax.random.split(KEY)
    )
    learn = jax.jit(jax.vmap(bonus.update_many), donate_argnums=0)
    compiled = learn.lower(states, rollout, first=np.zeros((2, 5, 4), bool)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2**22


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (0, np.inf)}, "range that it usually takes"),
        ({"bounds": (-3.4e38, 3.4e38)}, "range that it usually takes"),
        ({"bounds": (1, 1)}, "low below high"),
        ({"bounds": 3}, r"\(low, high\)"),
        ({"bounds": ([0, 0], [1, 1])}, "do not fit"),
        ({"bits": 0}, "bits"),
        ({"exact": "yes"}, "True, False or None"),
        ({"table_size": 2**30}, "table_size"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(pc.InputError, match=message):
        pc.bonus.simhash(**options).init(KEY, np.zeros(3))
