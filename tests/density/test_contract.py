"""What every density model must do. Each is tried on a space small enough to list."""

import dataclasses
import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.density import cts, dirichlet, empirical, factored, mixture, step_size
from tests.density.cts_cases import BACKENDS

KEY = jax.random.key(0)


def every(*sizes):
    return np.array(list(itertools.product(*map(range, sizes))))


PAIRS, FRAMES = every(3, 2), every(2, 2, 2, 2).reshape(-1, 2, 2)
INNER = mixture([dirichlet(np.ones((3, 2))), factored([3, 2], prior=0.5)])
CASES = {
    **{f"cts, {name}": (cts((2, 2), 2, backend=name), FRAMES) for name in BACKENDS},
    "pixelcnn": (pc.density.pixelcnn((2, 2), 2), FRAMES),
    "empirical": (empirical(5), np.arange(5)),
    "dirichlet pairs": (dirichlet([[0.5, 2], [0, 1], [3, 0.1]]), PAIRS),
    "step size": (step_size((3, 2), lambda n: n ** (-2 / 3)), PAIRS),
    "factored": (factored([2, 3, 2], [[1, 2], [], [1]]), every(2, 3, 2)),
    "nested mixture": (mixture([INNER, empirical((3, 2))], [0.4, 0.6]), PAIRS),
    "mixture of cts": (mixture([cts((2, 2), 2, depth=1), cts((2, 2), 2)]), FRAMES),
}
pytestmark = pytest.mark.parametrize(("model", "space"), CASES.values(), ids=CASES)


def draw(space, *shape):
    return space[np.random.default_rng(0).integers(len(space), size=shape)]


def test_the_public_checks_pass(model, space):
    pc.testing.check_density_model(model, draw(space, 19), space=space, rtol=1e-5)


def test_a_masked_x_is_as_probable_after_as_before_and_no_count_is_negative(model, space):
    mask = np.arange(19) % 4 != 0
    _, recodings = model.update_many(model.init(KEY), draw(space, 19), mask)
    np.testing.assert_allclose(recodings.log_prob_after[~mask], recodings.log_prob[~mask], 1e-5)
    assert (pc.pseudo_count(recodings) >= 0).all()
    assert recodings.gain.dtype == jnp.float32


def test_an_x_out_of_range_never_counts_as_another(model, space):
    state, _ = model.update_many(model.init(KEY), draw(space, 5))
    for change in (1, -1 - space.max(), 1000):
        x = np.array(space[-1])
        x.flat[-1] += change
        with pytest.raises(pc.InputError, match="integers from 0"):
            model.update(state, x)
        unchanged, recoding = jax.jit(model.update)(state, x)
        chex.assert_trees_all_equal(unchanged, state)
        assert recoding.overflow is None or recoding.overflow == 0
        assert np.isnan(jax.tree.leaves(dataclasses.replace(recoding, overflow=None))).all()


def test_wrong_shapes_and_dtypes_raise(model, space):
    state = model.init(KEY)
    for call, x in [
        (model.query, space[0] * 1.0),
        (model.update, space),
        (model.update_many, space[0]),
    ]:
        with pytest.raises(pc.InputError, match="must"):
            jax.eval_shape(call, state, x)
