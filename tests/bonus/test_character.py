"""What each learned bonus is known for."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import pseudocount_jax as pc
from experiments.bonus_claims import counting, digits
from pseudocount_jax.bonus import Encoder, Transition
from pseudocount_jax.bonus.learned.e3b import add_to_ellipse
from pseudocount_jax.bonus.learned.encoders import category_code, embedding_of
from pseudocount_jax.bonus.learned.standardising import standardised
from pseudocount_jax.bonus.learned.training import BATCH_SIZE
from tests.bonus.test_learned import CASES

KEY, ENVS = jax.random.key(0), 8
pytestmark = pytest.mark.usefixtures("optimised")


def trained(bonus, steps, first=None):
    """The first state, the last, and the rewards and info."""
    first = np.zeros(steps.action.shape[:2], bool) if first is None else first

    @jax.jit
    def train(steps):
        start = bonus.init(
            KEY, jax.tree.map(lambda leaf: leaf[0, 0], steps), num_envs=first.shape[1]
        )
        return start, *bonus.update_many(start, steps, first=first)

    return train(steps)


def walk(random, length, places):
    """Steps left and right round a ring, as indices."""
    actions = random.integers(2, size=(length, ENVS))
    after = np.cumsum(2 * actions - 1, axis=0)
    return Transition((after - 2 * actions + 1) % places, actions, after % places)


def shown(pictures, steps):
    return Transition(pictures[steps.observation], steps.action, pictures[steps.next_observation])


@pytest.mark.parametrize("name", CASES)
def test_with_its_defaults_each_pays_clearly_more_for_a_strange_grid(name):
    random = np.random.default_rng(0)
    grids = random.integers(11, size=(4 + ENVS, 3, 3, 2), dtype=np.uint8)
    options = {} if name in ("noveld", "re3", "coin_flip") else {"num_actions": 2}
    bonus = pc.bonus.on_transitions(getattr(pc.bonus, name)(**options))
    steps = shown(grids, walk(random, 2000 if name == "icm" else 600, 4))  # ICM learns slowly
    _, state, _, _ = trained(bonus, steps)
    familiar = jax.tree.map(lambda leaf: leaf[-1], steps)
    # Disagreement is about where a step starts, and the others about where it ends.
    strange = familiar._replace(
        **{"observation" if name == "disagreement" else "next_observation": grids[4:]}
    )
    query = jax.jit(bonus.query)
    assert query(state, strange).min() > 3 * query(state, familiar).max()


def test_e3bs_inverse_stays_true_over_ten_thousand_steps():
    """With features far from 0 that move in few directions, as an embedding's do."""
    random = np.random.default_rng(0)
    features = 30 + 10 * random.normal(size=(10_000, 4)) @ random.normal(size=(4, 32))
    features = np.float32(features + 0.01 * random.normal(size=features.shape))
    _, b = jax.lax.scan(add_to_ellipse, jnp.eye(32) / 0.1**0.5, features)
    for step in (1, 10, 100, 1000, 9999):
        past, own = np.float64(features[:step]), np.float64(features[step])
        wanted = own @ np.linalg.solve(0.1 * np.eye(32) + past.T @ past, own)
        assert b[step] == pytest.approx(wanted, rel=2e-3)


def test_icms_embedding_comes_to_ignore_noise_that_actions_do_not_affect():
    random = np.random.default_rng(0)

    def noisy(places):
        return np.float32(
            np.concatenate([np.eye(6)[places], random.integers(2, size=(*places.shape, 12))], -1)
        )

    steps = walk(random, 16_000, 6)
    steps = Transition(noisy(steps.observation), steps.action, noisy(steps.next_observation))
    *states, _, _ = trained(pc.bonus.icm(num_actions=2, learning_rate=1e-3), steps)
    probes = noisy(np.repeat(np.arange(6), 200))

    def noise_share(state):
        seen = standardised(states[1].inner.scales[0], probes)
        features = embedding_of(None, 64).apply(state.inner.learner.params.encoder, seen)
        return features.reshape(6, 200, -1).var(axis=1).mean() / features.var(axis=0).mean()

    assert noise_share(states[0]) > 0.7
    assert noise_share(states[1]) < 0.25


def test_disagreement_falls_to_nothing_on_digits_whose_successors_no_model_can_predict():
    left = digits.successor_rewards(0, steps=2000).set_index(["method", "digit"]).left
    assert left["Disagreement"].max() < 0.02
    assert left["Prediction error", 1] > max(0.1, 2 * left["Prediction error", 0])


def test_rnds_error_on_a_digit_falls_with_its_share_of_the_data():
    errors = digits.rnd_errors(0).error
    assert errors.is_monotonic_decreasing
    assert errors.iloc[-1] < errors.iloc[0] / 4


def test_at_their_defaults_the_coin_flips_count_to_within_a_factor_of_two():
    """Both at each visit, and when asked afterwards. The walk's moments drift as it spreads."""
    cells, draw = counting.maze_walk(0)
    cells, bonus = cells[:400], pc.bonus.coin_flip()
    entered, visits = np.unique(cells, return_counts=True)

    @jax.jit
    def counted(key, walk, asked):
        state, _, info = bonus.update_many(bonus.init(key, walk[0, 0]), walk)
        return info.pseudo_count.ravel(), bonus.query(state, asked) ** -2

    # At a visit it has learned from whole batches alone.
    path = cells.ravel()
    learned = [np.sum(path[: at - at % BATCH_SIZE] == cell) or 1 for at, cell in enumerate(path)]
    pictures = [jnp.float32(draw(jnp.asarray(each))) for each in (cells, entered)]
    # Some groups hold two cells, whose 20 coins are too few for one network's median.
    found = zip(*(counted(key, *pictures) for key in jax.random.split(KEY, 4)), strict=True)
    for counts, true in zip(found, (np.tile(learned, 4), np.tile(visits, 4)), strict=True):
        ratios = pd.Series(np.concatenate(counts) / true)
        ratios = ratios.groupby(np.log2(true).astype(int)).median().loc[:6]
        assert len(ratios) == 7
        assert ratios.between(0.5, 2).all(), ratios


@pytest.mark.parametrize("make", [pc.bonus.ride, pc.bonus.e3b, pc.bonus.ngu])
def test_an_episodic_memory_clears_only_for_the_environment_that_reset(make):
    """Two environments go round and round. One starts again, and the next state is new to it."""
    bonus = make(num_actions=2, encoder=Encoder(size=8, hidden=()), batch_size=100)
    places = np.tile(np.arange(25)[:, None] % 4, (1, 3))
    steps = shown(np.eye(4, dtype=np.float32), Transition(places[:-1], 0 * places[1:], places[1:]))
    first = np.zeros((24, 3), bool)
    first[0] = first[20, 1] = True
    rewards = trained(bonus, steps, first)[2]
    np.testing.assert_array_equal(rewards[:, 0], rewards[:, 2])
    assert rewards[21, 1] > 2 * rewards[21, 0]
    assert rewards[21, 0] < 1.5 * rewards[17, 0]


def test_small_categories_are_equally_far_apart_and_no_two_are_confused():
    code = np.asarray(category_code(jnp.arange(256, dtype=jnp.uint8)[:, None]))
    np.testing.assert_array_equal(code[:16] @ code[:16].T, np.eye(16))
    assert len(np.unique(code, axis=0)) == 256
    assert len(np.unique(category_code(jnp.array([[-1], [15], [2**30 + 15]])), axis=0)) == 3


def test_frames_are_read_alike_with_their_channels_first_or_last():
    frames = np.random.default_rng(0).integers(256, size=(2, 84, 84, 4), dtype=np.uint8)
    shrunk = embedding_of(None, 8).shrunk
    wanted = frames.reshape(2, 42, 2, 42, 2, 4).mean(axis=(2, 4))
    np.testing.assert_array_equal(shrunk(jnp.asarray(frames)), wanted)
    np.testing.assert_array_equal(shrunk(jnp.moveaxis(frames, 3, 1)), wanted)


def test_a_users_encoder_gets_observations_as_they_come_and_is_trained():
    class Both(nn.Module):
        @nn.compact
        def __call__(self, seen):
            return nn.Dense(8)(jnp.hstack([nn.Embed(6, 8)(seen["place"]), seen["clock"]]))

    steps, clock = walk(np.random.default_rng(0), 1500, 6), np.ones((1500, ENVS, 1))
    steps = Transition(*(
        {"place": steps.observation, "clock": clock}, steps.action,
        {"place": steps.next_observation, "clock": clock},
    ))  # fmt: skip
    bonus = pc.bonus.e3b(num_actions=2, encoder=Both(), normalise=False, learning_rate=1e-2)
    start, state, _, info = trained(bonus, steps)
    assert info["inverse_loss"][-10:].mean() < 0.05
    before, after = (each.inner.learner.params.encoder["params"] for each in (start, state))
    assert abs(after["Embed_0"]["embedding"] - before["Embed_0"]["embedding"]).max() > 0.05
