"""Each learned bonus against its plain float64 version, and the contract."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.bonus import Encoder, Transition
from pseudocount_jax.bonus.learned.encoders import embedding_of
from pseudocount_jax.bonus.learned.ngu import episodic_novelty
from pseudocount_jax.bonus.learned.standardising import FRAME_STEPS
from pseudocount_jax.bonus.memory import Memory, nearest_to_each
from tests.bonus import plain_learned as plain

RANDOM = np.random.default_rng(1)
STATES, SHAPE = RANDOM.normal(size=(5, 3)).astype(np.float32), (9, 3)
# Few states, so that they recur.
DISCRETE = Transition(*(
    part[RANDOM.integers(len(part), size=SHAPE)] for part in (STATES, np.arange(3), STATES)
))  # fmt: skip
CONTINUOUS = DISCRETE._replace(action=RANDOM.uniform(-1, 1, (*SHAPE, 2)).astype(np.float32))
MASK, FIRST = np.ones(SHAPE, bool), np.zeros(SHAPE, bool)
MASK[2, 1] = MASK[4] = MASK[7, 0] = False
FIRST[0] = FIRST[3, 1] = FIRST[6, 2] = FIRST[7, 0] = True
BETA, RATE, BATCH = 0.3, 0.03, 5
TINY = {"encoder": Encoder(size=2, hidden=())}
TRAINED = TINY | {"learning_rate": RATE, "batch_size": BATCH}


def read(model, steps):
    return plain.readings(model, plain.in_deviations(steps, MASK), MASK, BATCH)


def inverse_only(trained):
    return plain.Dynamics(trained, RATE, lambda each: each["inverse"])


def plain_icm(state, steps):
    model = plain.Dynamics(
        state.inner.learner, RATE, lambda r: 0.1 * r["miss"] ** 2 + 0.8 * r["inverse"]
    )
    return {at: each["miss"] ** 2 / 2 for at, each in read(model, steps).items()}


def plain_ride(state, steps):
    model = plain.Dynamics(
        state[1].inner.learner, RATE, lambda r: 10 * r["miss"] + 0.1 * r["inverse"]
    )
    return {
        at: np.linalg.norm(each["after"] - each["before"])
        / plain.visits(at, steps, MASK, FIRST) ** 0.5
        for at, each in read(model, steps).items()
    }


def plain_noveld(state, steps):
    found = read(plain.Distillation(state[1].inner.learner, RATE, 1), steps)
    return {
        at: max(after - 0.5 * before, 0) * (plain.visits(at, steps, MASK, FIRST) == 1)
        for at, (before, after) in found.items()
    }


def plain_disagreement(state, steps):
    return read(plain.Ensemble(state.inner.learner, RATE), steps)


def plain_e3b(state, steps):
    return plain.elliptical(read(inverse_only(state.inner.inner.learner), steps), MASK, FIRST, 0.1)


def plain_ngu(state, steps):
    dynamics, distiller = state.inner.learner
    novelty = read(plain.Distillation(distiller, RATE, 2), steps)
    embedded = read(inverse_only(dynamics), steps)
    return plain.never_give_up(embedded, novelty, MASK, FIRST, 3, 4, 0.01)


def plain_re3(state, steps):
    layers = plain.as_float64(state.inner.learner.dense)
    places, steps = zip(*np.nonzero(MASK), strict=True), plain.in_deviations(steps, MASK)
    features = {at: plain.through(layers, steps.next_observation[at]) for at in places}
    return plain.state_entropy(features, 4, 7)


def plain_coin_flip(state, steps):
    model = plain.CoinFlips(state.inner.learner, RATE, 12, 2, 7, 0.5)
    found = plain.readings(model, steps, MASK, BATCH)
    return {at: each**0.5 for at, each in found.items()}


ON_THREE, ON_TWO = (
    TRAINED | {"hidden": 4, "num_actions": 3},
    TRAINED | {"hidden": 4, "action_size": 2},
)
CASES = {
    "icm": (pc.bonus.icm(BETA, **ON_THREE), DISCRETE, plain_icm),
    "ride": (pc.bonus.ride(BETA, memory_size=16, **ON_TWO), CONTINUOUS, plain_ride),
    "noveld": (pc.bonus.noveld(BETA, memory_size=16, **TRAINED), DISCRETE, plain_noveld),
    "disagreement": (
        pc.bonus.disagreement(BETA, members=3, **ON_TWO),
        CONTINUOUS,
        plain_disagreement,
    ),
    "e3b": (pc.bonus.e3b(BETA, **ON_TWO), CONTINUOUS, plain_e3b),
    "ngu": (
        pc.bonus.ngu(BETA, neighbours=3, kernel_width=0.01, memory_size=4, **ON_THREE),
        DISCRETE,
        plain_ngu,
    ),
    "re3": (pc.bonus.re3(BETA, neighbour=4, memory_size=7, **TINY), DISCRETE, plain_re3),
    "coin_flip": (
        pc.bonus.coin_flip(
            BETA,
            coins=2,
            replays=2,
            replay_batch=7,
            averaging=0.5,
            memory_size=12,
            **TRAINED | {"encoder": Encoder(size=6, hidden=())},
        ),
        DISCRETE,
        plain_coin_flip,
    ),
}


def started(bonus, steps):
    example = jax.tree.map(lambda leaf: leaf[0, 0], steps)
    return jax.jit(lambda key: bonus.init(key, example, num_envs=SHAPE[1]))(jax.random.key(0))


@pytest.mark.parametrize(("bonus", "steps", "oracle"), CASES.values(), ids=CASES)
def test_rewards_are_those_of_a_plain_float64_version(bonus, steps, oracle):
    bonus, wanted = pc.bonus.on_transitions(bonus), np.zeros(SHAPE)
    state = started(bonus, steps)
    for at, reward in oracle(state, steps).items():
        wanted[at] = BETA * reward
    _, rewards, _ = jax.jit(bonus.update_many)(state, steps, MASK, first=FIRST)
    assert np.count_nonzero(wanted) > 8
    np.testing.assert_allclose(rewards, wanted, rtol=2e-3, atol=1e-6)


@pytest.mark.parametrize(("bonus", "steps", "oracle"), CASES.values(), ids=CASES)
def test_the_public_checks_pass(bonus, steps, oracle):
    pc.testing.check_bonus(bonus, steps)


@pytest.mark.parametrize("name", CASES)
def test_each_traces_on_every_kind_of_observation_and_action(name):
    make = getattr(pc.bonus, name)
    kinds = [((), np.int32), ((7, 7, 3), np.uint8), ((84, 84, 4), np.uint8), ((6,), np.float16)]
    for index, (shape, dtype) in enumerate(kinds):
        option, action = [("num_actions", np.int32(0)), ("action_size", np.zeros(2))][index % 2]
        options = {} if name in ("noveld", "re3", "coin_flip") else {option: 2}
        one = Transition(np.zeros(shape, dtype), action, np.zeros(shape, dtype))

        def paid(one, bonus=pc.bonus.on_transitions(make(**options))):  # noqa: B008
            state = bonus.init(jax.random.key(0), one, num_envs=1)
            batch = jax.tree.map(lambda leaf: leaf[None], one)
            return bonus.update(state, batch, first=np.ones(1, bool))[1]

        assert jax.eval_shape(paid, one) == jax.ShapeDtypeStruct((1,), jnp.float32)


def test_an_action_out_of_range_raises_or_earns_nan_and_a_nan_is_as_if_masked():
    bonus, learn = CASES["icm"][0], jax.jit(CASES["icm"][0].update_many)
    state, mask = started(bonus, DISCRETE), MASK.copy()
    spoilt = jax.tree.map(np.copy, DISCRETE)
    spoilt.action[0, 0] = spoilt.action[2, 1] = 3  # the second is masked
    spoilt.observation[1, 1, 0] = np.inf
    with pytest.raises(pc.InputError, match="from 0 to 2; found 3"):
        bonus.update_many(state, spoilt, MASK)
    _, rewards, info = learn(state, spoilt, MASK)
    mask[0, 0] = mask[1, 1] = False
    wanted = np.array(learn(state, DISCRETE, mask)[1])
    wanted[0, 0] = np.nan
    np.testing.assert_array_equal(rewards, wanted)
    np.testing.assert_array_equal(np.isnan(info["inverse_loss"]), mask != MASK)


def test_bad_input_is_refused_with_its_fix():
    icm, e3b, key = CASES["icm"][0], CASES["e3b"][0], jax.random.key(0)
    one, row = (jax.tree.map(lambda leaf, at=at: leaf[at], DISCRETE) for at in ((0, 0), 0))
    of_icm, of_e3b = started(icm, DISCRETE), started(e3b, CONTINUOUS)
    two = jax.tree.map(lambda leaf: leaf[0, :2], CONTINUOUS)
    re3 = pc.bonus.re3()
    for message, attempt in {
        "or else action_size": pc.bonus.icm,
        "ridge must be": lambda: pc.bonus.e3b(num_actions=2, ridge=0),
        "encoder must be": lambda: pc.bonus.re3(encoder="mlp"),
        "Give it pc.bonus.Transition": lambda: icm.init(key, one.observation),
        "on_transitions": lambda: re3.init(key, one),
        "must be one integer": lambda: icm.init(key, one._replace(action=np.zeros(2))),
        "must be integers": lambda: icm.init(key, one._replace(action=0.5)),
        "call init again": lambda: icm.update(
            of_icm, row._replace(observation=row.observation[:, 1:])
        ),
        "num_envs=N": lambda: e3b.init(key, jax.tree.map(lambda leaf: leaf[0], two)),
        "needs first=": lambda: e3b.update(of_e3b, jax.tree.map(lambda x: x[np.r_[0, 0, 1]], two)),
        "is given 2 environments": lambda: e3b.update(of_e3b, two, first=np.ones(2, bool)),
        "same dtype": lambda: re3.query(
            jax.eval_shape(re3.init, key, np.zeros(2, int)), np.ones((1, 2))
        ),
        "pc.bonus.select": lambda: re3.init(key, {"image": np.zeros(2)}),
        "not numbers": lambda: re3.init(key, {"image": np.zeros(2), "mission": "go"}),
        "several ways": lambda: re3.init(key, np.zeros((4, 84, 84, 3), np.uint8)),
    }.items():
        with pytest.raises(pc.InputError, match=message):
            attempt()


@pytest.mark.parametrize("is_standardised", [False, True])
def test_a_frames_features_and_their_gradient_are_those_of_plain_convolutions(is_standardised):
    frames = np.random.default_rng(0).integers(-30, 30, size=(5, 34, 36, 2), dtype=np.int8)
    embedding = embedding_of(None, 3)
    params, inputs = embedding.init(jax.random.key(0), frames), jnp.float32(frames / FRAME_STEPS)
    moments = embedding.no_moments(frames).add(inputs) if is_standardised else None

    def plain(params):
        x = moments.standardised(inputs) if moments else inputs
        for layer in params.convolutions:
            kernel = layer.weights.reshape(4, 4, x.shape[-1], -1)
            axes = "NHWC", "HWIO", "NHWC"
            x = jax.lax.conv_general_dilated(x, kernel, (2, 2), "VALID", dimension_numbers=axes)
            x = jax.nn.relu(x + layer.bias[None, None, None])
        return params.dense[0](x.reshape(5, -1))

    def both(apply):
        return apply(params), jax.grad(lambda params: (apply(params) ** 2).sum())(params)

    with jax.default_matmul_precision("highest"):
        got = jax.jit(lambda: both(lambda params: embedding.apply(params, frames, moments)))()
        chex.assert_trees_all_close(got, both(plain), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("offset", [0, 10_000])
def test_neighbours_are_found_however_far_from_the_origin_they_lie(offset):
    entries, points = (np.float32(offset + RANDOM.normal(size=(n, 4))) for n in (50, 6))
    memory = Memory.empty(entries, 64).add(entries, jnp.ones(50, bool))
    wanted = np.sort(((np.float64(points)[:, None] - entries) ** 2).sum(axis=2))[:, :3]
    np.testing.assert_allclose(nearest_to_each(memory, points, 3), wanted, rtol=1e-5)


def test_ngu_pays_nothing_for_a_state_with_over_64_twins():
    distances = jnp.where(jnp.arange(70)[None] < jnp.array([[49], [65]]), 0.0, jnp.inf)
    assert episodic_novelty(distances, 1.0, 1e-4).tolist() == pytest.approx([1 / 7.001, 0])


def test_noveld_without_its_count_pays_every_visit():
    bonus = pc.bonus.noveld(first_only=False, **TRAINED)
    state, wanted = started(bonus, DISCRETE), np.zeros(SHAPE)
    novelties = read(plain.Distillation(state.inner.learner, RATE, 1), DISCRETE)
    for at, (before, after) in novelties.items():
        wanted[at] = max(after - 0.5 * before, 0)
    rewards = jax.jit(bonus.update_many)(state, DISCRETE, MASK)[1]
    np.testing.assert_allclose(rewards, wanted, rtol=2e-3, atol=1e-6)
