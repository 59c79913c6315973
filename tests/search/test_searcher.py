import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.search.base import taken
from tests.search.worlds import LENGTH, counts, errand, picture, played

CONFIG = pc.search.NoveltyConfig(walks=2, place_walks=4, walk_steps=4, repeat=0.0, archive_size=64)
PLAIN = dataclasses.replace(CONFIG, place_walks=0)
ENV = errand(1)
METHOD = pc.search.by_novelty(counts(ENV), CONFIG, picture=picture)
SEARCH = pc.search.searcher(ENV, METHOD)
KEYS = jax.vmap(jax.random.key)(jnp.arange(4))


@pytest.fixture(scope="module")
def history():
    """Four seeds' states, after each of 150 rounds."""
    step, states = jax.jit(jax.vmap(SEARCH.step)), [jax.vmap(SEARCH.init)(KEYS)]
    for _ in range(150):
        states.append(step(states[-1]))
    return states


def test_every_seed_fetches_the_key_and_walks_back_through_familiar_places(history):
    assert history[-1].best.score.tolist() == [11] * 4


def test_the_best_route_and_every_kept_one_replay_to_their_scores_and_pictures(history):
    state = taken(history[-1], 1)
    assert played(ENV, KEYS[1], state.best.taken())[:2] == (11, True)
    for archive in (state.method.archive, state.method.by_place):
        entries = jax.device_get(archive.slots.entries)
        for slot in np.flatnonzero(entries.length >= 0)[::6]:
            score, ended, seen = played(ENV, KEYS[1], entries.route[slot, : entries.length[slot]])
            assert (score, ended) == (entries.score[slot], False)
            np.testing.assert_array_equal(seen, entries.observation[slot])


def test_the_best_route_only_gains_score_or_loses_steps(history):
    for seed in range(4):
        bests = [(float(s.best.score[seed]), -int(s.best.length[seed])) for s in history]
        assert bests == sorted(bests)
        assert -bests[-1][1] >= 2 * LENGTH


def test_every_step_is_counted_and_taught_once_to_the_bonus_and_to_its_place(history):
    np.testing.assert_array_equal(history[-1].method.archive.bonus.sum(axis=1), history[-1].steps)
    in_places = history[-1].method.by_place.places.total
    np.testing.assert_array_equal(in_places.sum(axis=1), history[-1].steps)
    assert (history[-1].steps < 150 * 6 * 4).all()  # as walks through the door end early
    assert (history[1].steps == 6 * 4).all()


def test_the_best_entries_have_the_novelty_that_the_bonus_gives_now(history):
    before, after = (taken(state.method.archive, 0) for state in history[-2:])
    top = before.order[:12]
    now = (after.bonus[after.slots.entries.observation[top].argmax(axis=1)] + 1) ** -0.5
    np.testing.assert_allclose(after.slots.novelty[top], now, rtol=0.05)
    assert after.slots.times_chosen.sum() > 0


def test_a_seed_alone_is_the_same_as_among_others(history):
    alone = jax.jit(SEARCH.run, donate_argnums=0)(jax.jit(SEARCH.init)(KEYS[2]), 150)
    together = taken(history[-1], 2)
    chex.assert_trees_all_equal((alone.best, alone.steps), (together.best, together.steps))
    np.testing.assert_array_equal(*(s.method.by_place.slots.novelty for s in (alone, together)))


def test_each_walk_opens_an_episode_for_the_bonus_and_its_fullness_is_kept():
    def step(state, steps, mask, first):
        age = jnp.where(first, 0, state["age"]) + mask
        state = {
            "age": age,
            "opened": state["opened"] + first,
            "oldest": jnp.maximum(state["oldest"], age),
        }
        return state, 1.0 / (1 + age), {"memory_full": state["opened"] == 3}

    def start(key, example, num_envs):
        return dict.fromkeys(["age", "opened", "oldest"], jnp.zeros(num_envs, jnp.int32))

    search = pc.search.searcher(ENV, pc.search.by_novelty(pc.bonus.from_step(start, step), PLAIN))
    early, late = (jax.jit(search.run)(search.init(KEYS[0]), n).method.archive for n in (2, 5))
    assert (late.bonus["opened"].tolist(), late.bonus["oldest"].tolist()) == ([5, 5], [4, 4])
    assert (early.fullness.tolist(), late.fullness.tolist()) == ([0, 0], [0, 1])


@pytest.mark.parametrize("whole_episodes", [False, True])
def test_where_every_step_costs_a_costly_way_out_beats_standing_still(whole_episodes):
    env = errand(1, cost=1.0)
    cells = pc.search.by_cells(env.picture, pc.search.CellsConfig(archive_size=32, cell_width=13))
    search = pc.search.searcher(env, cells, whole_episodes=whole_episodes)
    assert search.init(KEYS[0]).best.score == (-np.inf if whole_episodes else 0)
    best = jax.jit(search.run)(search.init(KEYS[0]), 30).best
    assert played(env, KEYS[0], best.taken())[:2] == (best.score, True)
    assert best.score == 11 - best.length < 0


def test_continuous_actions_and_a_learned_bonus():
    def step(key, place, action):
        return place + action, place + action, action[0], False

    def reset(key):
        return jnp.zeros(2), jnp.zeros(2)

    env = pc.envs.from_functions(reset, step, 1, action_size=2, max_episode_steps=12)
    bonus = pc.bonus.e3b(action_size=2, hidden=4, encoder=pc.bonus.Encoder(size=4, hidden=()))
    search = pc.search.searcher(env, pc.search.by_novelty(bonus, PLAIN))
    best = jax.jit(search.run)(jax.jit(search.init)(KEYS[0]), 30).best
    assert best.length <= 12
    assert best.taken()[:, 0].sum() == pytest.approx(float(best.score))
    assert best.score > 2


def test_a_nan_novelty_spoils_the_best_score_for_good():
    def step(calls, steps, mask, first):
        return calls + 1, jnp.full(mask.shape, jnp.where(calls == 5, jnp.nan, 1)), {}

    bonus = pc.bonus.from_step(lambda *_: 0, step)
    search = pc.search.searcher(ENV, pc.search.by_novelty(bonus, PLAIN))
    run = jax.jit(search.run)
    assert (state := run(search.init(KEYS[0]), 1)).best.score == 0
    assert np.isnan(run(state, 40).best.score)


def test_random_novelty_is_uniform_and_fixed_for_an_observation():
    bonus, seen = pc.search.random_novelty(), jnp.arange(4000.0)[:, None]
    steps = pc.bonus.Transition(seen, jnp.zeros(4000, int), seen)
    state, paid, _ = bonus.update(bonus.init(KEYS[0], taken(steps, 0)), steps)
    np.testing.assert_array_equal(bonus.query(state, steps), paid)
    np.testing.assert_allclose(np.quantile(paid, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.03)
    assert (bonus.query(bonus.init(KEYS[1], taken(steps, 0)), steps) != paid).mean() > 0.99


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pc.search.searcher(pc.envs.maze(4), METHOD), "num_envs=1"),
        (lambda: pc.search.searcher("maze", METHOD), "pc.envs.Environment"),
        (lambda: pc.search.searcher(ENV, "cts"), "Bonus"),
        (lambda: pc.search.searcher(dataclasses.replace(ENV, host_bytes=1), METHOD), "emulator"),
        (lambda: pc.search.NoveltyConfig(archive_size=8), "at least 32"),
        (lambda: pc.search.by_novelty(counts(ENV), CONFIG), "picture=env.picture"),
        (lambda: SEARCH.run(None, -1), "rounds"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(pc.InputError, match=message):
        call()


@pytest.mark.slow
@pytest.mark.usefixtures("optimised", "broadcasting")
@pytest.mark.parametrize(
    ("settings", "solved"),
    [
        ({"env": "maze", "frames": "5k"}, 1),
        ({"env": "DeepSea-bsuite", "deep_sea_size": 50, "frames": "40k"}, 0.98),
        ({"env": "Navix-DoorKey-8x8-v0", "novelty": "simhash", "frames": "100k"}, 0.5),
    ],
)
def test_it_solves_the_hard_tasks(settings, solved, tmp_path):
    results = pc.runs.search(out=tmp_path, seeds=3, first_seed=100, **settings)
    assert (results.best_scores() >= solved).all()
