import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import pseudocount_jax as pc
from pseudocount_jax.bonus.preprocess import coarse_frames
from tests.oracles import PlainCTS, plain_pseudo_count

KEY = jax.random.key(0)
SCENES = np.random.default_rng(0).integers(256, size=(3, 6, 8), dtype=np.uint8)
ROLLOUT = SCENES[np.random.default_rng(1).integers(3, size=(7, 4))]
MASK = np.random.default_rng(2).random((7, 4)) < 0.8


def small(**options):
    return pc.bonus.cts(shape=(3, 4), levels=4, **options)


@pytest.mark.parametrize(
    ("form", "formula"),
    [
        ("inverse_sqrt", lambda count, gain: (count + 0.01) ** -0.5),
        ("inverse", lambda count, gain: 1 / (count + 0.01)),
        ("gain", lambda count, gain: gain),
    ],
)
def test_rewards_match_plain_float64_with_environments_fed_in_order(form, formula):
    bonus, plain = small(beta=0.3, form=form), PlainCTS(4)
    _, reward, info = bonus.update_many(bonus.init(KEY, SCENES[0]), ROLLOUT, MASK)
    for place in np.ndindex(MASK.shape):
        if not MASK[place]:
            assert (reward[place], info.gain[place]) == (0, 0)
            continue
        log_prob, gain = plain.update(ROLLOUT[place].reshape(3, 2, 4, 2).mean((1, 3)) // 64)
        count = plain_pseudo_count(log_prob, gain)
        np.testing.assert_allclose(info.pseudo_count[place], count, rtol=1e-4)
        np.testing.assert_allclose(reward[place], 0.3 * formula(count, gain), rtol=1e-4)


def test_none_pays_nothing():
    bonus = pc.bonus.none()
    assert not bonus.update_many(bonus.init(KEY, SCENES[0]), ROLLOUT)[1].any()


def test_beta_can_be_vmapped():
    def rewards(beta):
        bonus = small(beta=beta)
        return bonus.update(bonus.init(KEY, SCENES[0]), SCENES)[1]

    low, high = jax.vmap(rewards)(jnp.array([0.1, 0.3]))
    np.testing.assert_allclose(high, 3 * low, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bonus, state: bonus.init(KEY, SCENES[0] / 255), "uint8.*not float"),
        (lambda bonus, state: bonus.update(state, SCENES / 255), "uint8.*not float"),
        (lambda bonus, state: bonus.query(state, SCENES / 255), "uint8.*not float"),
        (lambda bonus, state: bonus.init(KEY, SCENES), "set layout"),
        (lambda bonus, state: bonus.update(state, SCENES[0]), r"\[N, 6, 8\]"),
        (lambda bonus, state: bonus.update(state, SCENES[:, :4]), r"\[N, 6, 8\]"),
        (lambda bonus, state: bonus.update_many(state, SCENES), r"\[T, N, 6, 8\]"),
        (lambda bonus, state: bonus.update_many(state, ROLLOUT, MASK.T), r"mask.*\[7, 4\]"),
        (lambda bonus, state: small(beta=-1), "beta"),
        (lambda bonus, state: small(beta=np.nan), "beta"),
        (lambda bonus, state: small(layout="gray"), "Did you mean 'grey'"),
    ],
)
def test_bad_input_raises_while_tracing(call, message):
    bonus = small()
    with pytest.raises(pc.InputError, match=message):
        jax.eval_shape(lambda state: call(bonus, state), bonus.init(KEY, SCENES[0]))


def test_gain_decay_shrinks_the_nth_gain_by_root_n():
    plain, decayed = (
        small(),
        pc.bonus.from_density(
            pc.density.cts((3, 4), 4), coarse_frames("grey", (3, 4), 4), gain_decay=0.5
        ),
    )
    gains = [b.update_many(b.init(KEY, SCENES[0]), ROLLOUT, MASK)[2].gain for b in (plain, decayed)]
    number = np.arange(1, MASK.sum() + 1)
    np.testing.assert_allclose(gains[1][MASK], 0.5 * gains[0][MASK] / np.sqrt(number), rtol=1e-5)


def test_binned_counts_of_a_full_graph_over_one_coordinate_are_visits_plus_the_prior():
    bonus = pc.bonus.binned(bounds=([0], [4]), bins=4)
    xs = jnp.array([[0.2], [0.9], [1.0], [0.0], [4.0], [3.5], [4.0001]])
    info = bonus.update(bonus.init(KEY, xs[0]), xs)[2]
    np.testing.assert_allclose(info.pseudo_count, np.array([0, 1, 0, 2, 0, 1, 2]) + 0.25, rtol=1e-5)


def test_no_gradient_reaches_the_callers_encoder():
    def paid(weight):
        model = pc.density.from_log_prob(
            lambda mean, x: -((x - mean) ** 2), lambda key: 0.0, optax.sgd(0.1), bin_volume=0.1
        )
        bonus = pc.bonus.from_density(model, lambda x: weight * x, beta=weight)
        return bonus.update(bonus.init(KEY, 0.0), jnp.ones(2))[1].sum()

    reward, slope = jax.value_and_grad(paid)(2.0)
    assert reward > 0
    assert slope == 0
