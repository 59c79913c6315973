import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from pseudocount_jax._common.random import log_gamma, random_argmax
from pseudocount_jax._xla.threefry import split, unrolled


@pytest.mark.parametrize("weight", [0.01, 0.5, 1, 3, 1e6])
def test_log_gamma_has_the_right_distribution(weight):
    draws = np.float64(log_gamma(jax.random.key(1), jnp.full(50_000, weight, float)))
    assert stats.kstest(draws, stats.loggamma(weight).cdf).pvalue > 1e-3


def test_log_gamma_of_a_bad_weight_is_nan():
    assert np.isnan(log_gamma(jax.random.key(0), jnp.array([0, -1, np.nan, np.inf]))).all()


def test_ties_break_evenly():
    keys = jax.random.split(jax.random.key(0), 3000)
    chosen = jax.vmap(random_argmax, (0, None))(keys, jnp.array([np.inf, 0, np.inf, np.inf]))
    np.testing.assert_allclose(np.bincount(chosen), [1000, 0, 1000, 1000], rtol=0.1)


@pytest.mark.parametrize("partitionable", [True, False])
@pytest.mark.parametrize(
    "make_key", [jax.random.key, jax.random.PRNGKey, lambda seed: jax.random.key(seed, impl="rbg")]
)
def test_an_unrolled_key_draws_what_jax_does(make_key, partitionable):
    def draws(key):
        first, second = jax.random.split(jax.random.fold_in(key, 7))
        return [
            jax.random.bits(first, (3, 5)),
            jax.random.bits(second),
            jax.random.bits(second, (4,), jnp.uint8),
        ]

    keys = jax.vmap(make_key)(jnp.arange(4))
    with jax.threefry_partitionable(partitionable):
        ours, theirs = jax.jit(jax.vmap(lambda key: (draws(unrolled(key)), draws(key))))(keys)
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_our_split_is_jaxs_and_keeps_a_key_of_the_kind_given(make_key):
    kept, others = split(make_key(3), 4)
    wanted = jax.random.split(make_key(3), 5)
    assert kept.dtype == wanted.dtype
    np.testing.assert_array_equal(jax.random.key_data(kept), jax.random.key_data(wanted[0]))
    np.testing.assert_array_equal(jax.random.key_data(others), jax.random.key_data(wanted[1:]))
