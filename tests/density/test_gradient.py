"""The models that learn by an optimiser: PixelCNN, and any log_prob."""

import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import stats

import pseudocount_jax as pc
from pseudocount_jax.density.pixelcnn import predict

KEY = jax.random.key(0)


def gaussian(rate=0.25, **options):
    log_prob = lambda mean, x: jax.scipy.stats.norm.logpdf(x, mean)  # noqa: E731
    return pc.density.from_log_prob(log_prob, lambda key: jnp.zeros(2), optax.sgd(rate), **options)


def test_a_gaussians_mass_and_gain_match_the_closed_form():
    model, x = gaussian(bin_volume=0.01), np.array([1.0, -2.0])
    _, recoding = model.update(model.init(KEY), x)
    before, after = (0.01 * stats.norm.pdf(x, mean).prod() for mean in (0, x / 4))
    np.testing.assert_allclose(np.exp(recoding.log_prob), before, rtol=1e-5)
    count = before * (1 - after) / (after - before)
    np.testing.assert_allclose(pc.pseudo_count(recoding), count, rtol=1e-5)


def test_floats_need_a_bin_volume():
    with pytest.raises(pc.InputError, match="Give bin_volume"):
        gaussian().update(gaussian().init(KEY), np.ones(2))
    with pytest.raises(pc.InputError, match="bin_volume must be"):
        gaussian(bin_volume=0)


def test_a_bin_wider_than_the_peak_is_wholly_familiar():
    model = gaussian(bin_volume=10)
    recoding = model.query(model.init(KEY), np.array([0.8, 0.7]))
    assert recoding.log_prob < 0
    assert pc.pseudo_count(recoding) == np.inf


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_a_step_that_is_not_finite_is_not_taken(bad):
    model = gaussian(bin_volume=1)
    start = model.init(KEY)
    state, recoding = model.update(start, np.array([bad, 1]))
    chex.assert_trees_all_equal(state, start)
    assert np.isnan(jax.tree.leaves(recoding)).all()


def test_pixelcnn_sees_exactly_the_earlier_pixels_within_its_reach():
    network = pc.density.pixelcnn((6, 9), 4).init(KEY).params
    frame = jnp.asarray(np.random.default_rng(0).integers(4, size=(6, 9)))
    changed = (frame[None] + jnp.eye(54, dtype=int).reshape(54, 6, 9)) % 4
    # In turn, since rows of one batch may round differently.
    outputs = jax.lax.map(lambda x: predict(network, x), jnp.concatenate([frame[None], changed]))
    moved = np.asarray(outputs[1:] != outputs[:1]).any(axis=1).reshape(54, 54)
    for source, target in np.ndindex(54, 54):
        distance = np.abs(np.subtract(divmod(source, 9), divmod(target, 9))).max()
        assert moved[source, target] == (source < target and distance <= 3)


def test_pixelcnn_sums_to_one_and_learns_what_it_sees():
    model = pc.density.pixelcnn((2, 3), 3)
    space = np.array(list(itertools.product(range(3), repeat=6))).reshape(-1, 2, 3)
    state, _ = model.update_many(model.init(KEY), np.repeat(space[None, 500], 100, axis=0))
    probabilities = np.exp(jax.vmap(model.query, (None, 0))(state, space).log_prob)
    np.testing.assert_allclose(probabilities.sum(), 1, rtol=1e-5)
    assert probabilities[500] > 0.9


def test_the_pixelcnn_bonus_is_the_papers_formula():
    frames = np.random.default_rng(0).integers(4, size=(30, 5, 5))
    model, bonus = pc.density.pixelcnn((5, 5), 4), pc.bonus.pixelcnn(shape=(5, 5), levels=4)
    gain = np.float64(model.update_many(model.init(KEY), frames)[1].gain)
    greys = (64 * frames).astype(np.uint8)
    reward = bonus.update(bonus.init(KEY, greys[0]), greys)[1]
    expected = np.expm1(0.1 * np.arange(1, 31) ** -0.5 * gain.clip(min=0)) ** 0.5
    np.testing.assert_allclose(reward, expected, rtol=1e-3)
