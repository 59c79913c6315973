import dataclasses
import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents import imitation
from pseudocount_jax.agents.networks import ActorCritic
from pseudocount_jax.envs.games import rom_of
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.search.backward import (
    NEXT_LIFE,
    NO_START,
    BackwardConfig,
    backward,
    moved_start_points,
    on_route,
    segment_weights,
)
from pseudocount_jax.search.backward_atari import atari_on_route, lives_to_lose
from pseudocount_jax.search.console import Console
from tests.lab import corridor

KEY = jax.random.key(0)


def stairs(num_envs, cost=0):
    """Action 1 climbs. Steps 10 and 30 pay 1 and 2, and the second is the top."""

    def step(key, place, action):
        after = place + action
        reward = action * ((after == 10) + 2 * (after == 30)) - cost
        return after, jnp.float32(after)[None], reward, after == 30

    return pc.envs.from_functions(
        lambda key: (jnp.int32(0), jnp.zeros(1)),
        step,
        num_envs,
        num_actions=2,
        max_episode_steps=99,
    )


@functools.cache
def practised(cost=0):
    config = BackwardConfig(route_patience=3, route_success=0.3)
    return backward(on_route(stairs(1, cost), KEY, np.ones(30, int), 8), config)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _climbed(reset, move, stuck_at):
    """By a policy that climbs everywhere but at that place."""

    def step(carry, _):
        state, shown = carry
        action = (shown.observation != stuck_at).all(axis=1).astype(int)
        state, shown = move(state, action)
        return (state, shown), (state.start_points, shown)

    return jax.lax.scan(step, reset(KEY), length=3000)[1]


def climbed(stuck_at, cost=0):
    env = practised(cost)
    return jax.device_get(_climbed(env.reset, env.step, jnp.float32([[stuck_at]])))


def practice_of(shown):
    """Each episode on the route, with the time at which it began."""
    rows = []
    for env in range(2, 8):
        opens = np.flatnonzero(shown.first[:, env])[1:]
        for at, last in zip(opens, opens[1:] - 1, strict=False):
            start, end = shown.observation[[at, last], env, 0]
            rows.append((at, start, end, last - at, shown.terminated[last, env]))
    return pd.DataFrame(rows, columns=["time", "start", "end", "steps", "terminated"])


def test_starts_begin_just_before_each_reward_and_move_back_to_the_one_before():
    start_points, shown = climbed(stuck_at=-1)
    assert start_points[0].tolist() == [9, 19]
    assert start_points[-1].tolist() == [0, 0]
    starts = shown.observation[..., 0]
    assert set(starts[:, :2][shown.first[:, :2]]) == {0}
    assert set(starts[:3, 2:][shown.first[:3, 2:]]) <= {9, 29}
    assert set(starts[-999:, 2:][shown.first[-999:, 2:]]) == {0, 10}
    np.testing.assert_array_equal(shown.first[1:], shown.last[:-1])
    assert not shown.reward[shown.first].any()


def test_a_won_episode_goes_on_into_the_next_segment_only_once_that_is_nearly_learnt():
    start_points, shown = climbed(stuck_at=-1)
    first_segment = practice_of(shown).query("start < 10")
    won_at = (first_segment.time + 10 - first_segment.start).astype(int)
    goes_on = start_points[won_at - 1, 1] <= 0.2 * 20
    assert 0 < goes_on.mean() < 1
    np.testing.assert_array_equal(first_segment.end, np.where(goes_on, 30, 10 + 3))
    np.testing.assert_array_equal(first_segment.terminated, goes_on)


def test_only_an_episode_that_began_in_a_segment_is_a_trial_of_it():
    env = practised()
    state, _ = env.reset(KEY)
    state = dataclasses.replace(state, start_points=jnp.zeros(2), ended=jnp.ones(8, bool))
    step, shown = jax.jit(env.step), []
    for _ in range(31):
        state, timestep = step(state, jnp.ones(8, int))
        shown.append((timestep.observation[2:, 0], state.successes))
    (starts, _), (_, before), (places, after) = shown[0], *shown[-2:]
    assert set(places[starts == 0].tolist()) == {30}
    assert after[1] == before[1] > 0


def test_starts_rest_where_the_wanted_share_succeeds_and_episodes_that_lag_end():
    start_points, shown = climbed(stuck_at=20)
    assert start_points[-1, 0] == 0
    second_segment = (episodes := practice_of(shown)).query("start >= 10")
    np.testing.assert_array_equal(
        second_segment.steps, 30 - second_segment.start + 3 * (second_segment.start <= 20)
    )
    assert second_segment.terminated.all()
    assert set(np.diff(np.flatnonzero(shown.first[:, 0]))) == {100}  # a true start is never cut
    late = episodes.query("time > 1000").start
    assert (late[late >= 10] > 20).mean() == pytest.approx(0.3, abs=0.02)
    assert (late >= 10).mean() == pytest.approx(0.8 / 0.9, abs=0.05)


def test_lagging_is_no_way_out_of_steps_that_cost():
    stuck = practice_of(climbed(stuck_at=20, cost=0.01)[1]).query("end == 20")
    assert len(stuck)
    assert not stuck.terminated.any()


@functools.cache
def with_a_trap(has_lives=True):
    """Staying on step 20 costs a life, and the next begins on step 12, which then shows as 12.5."""
    world = on_route(stairs(1), KEY, np.ones(30, int), 8)

    def step(state, actions, starts):
        state, shown = world.step(state, actions, jnp.where(starts == NEXT_LIFE, 12, starts))
        dies = (shown.observation[:, 0] == 20) & (actions == 0) & ~shown.first
        return state, dataclasses.replace(
            shown,
            observation=shown.observation + 0.5 * (starts == NEXT_LIFE)[:, None],
            terminated=shown.terminated | (dies & (jnp.arange(8) >= 2)),
        )

    config = BackwardConfig(route_patience=3, route_success=0.3)
    return backward(world._replace(step=step, has_lives=has_lives), config)


def trapped(clumsy, **settings):
    """The late episodes, each with the next one's start, if the last so many environments die."""
    env = with_a_trap(**settings)
    stuck_at = jnp.where(jnp.arange(8) >= 8 - clumsy, 20.0, -1)[:, None]
    start_points, shown = jax.device_get(_climbed(env.reset, env.step, stuck_at))
    episodes = practice_of(shown)
    episodes["next"] = episodes.start.shift(-1).where(episodes.time.diff(-1) < 0)
    return start_points[-1], episodes.query("time > 1000").dropna()


def test_a_lost_life_in_a_nearly_learnt_segment_is_followed_by_the_next():
    start_points, episodes = trapped(clumsy=2)
    assert start_points[1] <= 4
    assert set(episodes.end) == {20, 30}
    np.testing.assert_array_equal(episodes.next == 12.5, episodes.end == 20)


@pytest.mark.parametrize("case", [{"clumsy": 8}, {"clumsy": 2, "has_lives": False}])
def test_not_so_in_a_segment_that_is_not_learnt_or_where_there_are_no_lives(case):
    _, episodes = trapped(**case)
    assert (episodes.end == 20).any()
    assert not (episodes.start == 12.5).any()


def test_the_next_life_owes_the_rest_has_the_whole_segments_time_and_is_no_trial():
    env = with_a_trap()
    state, _ = env.reset(KEY)
    goals = dataclasses.replace(
        state.goals, segment=jnp.ones(8, int), owed=jnp.full(8, 1.5), is_trial=jnp.ones(8, bool)
    )
    died = jnp.arange(8) >= 2
    state = dataclasses.replace(
        state, start_points=jnp.zeros(2), goals=goals, ended=died, has_died=died
    )
    state, shown = env.step(state, jnp.ones(8, int))
    lives_on = np.asarray(shown.observation[:, 0] == 12.5)
    goals = jax.tree.map(lambda leaf: set(leaf[lives_on].tolist()), state.goals)
    assert dataclasses.astuple(goals) == ({1}, {1.5}, {20 + 3}, {False})


def test_a_segment_is_practised_less_for_each_before_it_that_the_agent_does_not_pass():
    successes, is_learnt = jnp.array([1, 0.4, 0.4, 0]), jnp.array([True, True, False, False])
    expected = [0.1, 0.7, 0.7 * 0.8, 1.1 * 0.8 * 2 / 3]
    np.testing.assert_allclose(segment_weights(successes, is_learnt), expected, rtol=1e-6)


def test_the_stride_is_a_twentieth_of_the_way_to_the_segments_end_and_at_least_one():
    start_points, wins, tries = jnp.array([[100.0, 100, 290, 1], [1, 0, 1, 1], [1, 1, 1, 1]])
    moved = moved_start_points(start_points, jnp.full(4, 300), wins, tries, 0.2)
    np.testing.assert_allclose(moved, [92, 102, 289.2, 0], rtol=1e-6)


def test_imitation_draws_the_routes_steps_near_the_start_points_with_their_returns():
    config, size = pc.agents.PPOConfig(discount=0.9, reward_clip=1.5), 40_000
    valid = jnp.arange(size) < size // 2
    own = imitation.Examples(
        observation=-jnp.ones((size, 1)),
        action=jnp.zeros(size, int),
        earned=jnp.zeros(size),
        valid=valid,
    )
    state = dataclasses.replace(practised().reset(KEY)[0], start_points=jnp.array([5.0, 18]))
    mixed = jax.device_get(imitation.with_demonstration(config, practised(), state, own, KEY))
    theirs = mixed.action == 1
    assert theirs[valid].mean() == pytest.approx(0.25, abs=0.03)
    assert theirs[~valid].all()
    place = mixed.observation[theirs, 0]
    assert set(place) == set(range(30))
    weights = np.exp(-abs(np.arange(30) - 5) / 16) + 2 / 3 * np.exp(-abs(np.arange(30) - 28) / 16)
    shares = np.bincount(place.astype(int)) / len(place)
    np.testing.assert_allclose(shares.cumsum(), weights.cumsum() / weights.sum(), atol=0.01)
    earned = (place < 10) * 0.9 ** (9 - place) + 1.5 * 0.9 ** (29 - place)
    np.testing.assert_allclose(mixed.earned[theirs], earned, rtol=1e-5)


def test_a_policy_that_standardises_is_blind_to_what_the_route_never_changes():
    env = backward(on_route(corridor(1, length=3), KEY, np.ones(3, int), 4), BackwardConfig())
    still = np.array([False, True, False, False])
    env = dataclasses.replace(env, demonstration=env.demonstration._replace(still=still))
    config = pc.agents.A2CConfig(network="mlp", normalise_observations=True)
    agent = pc.agents.a2c(config, env, pc.bonus.none())
    params = jax.jit(lambda key: agent.step(agent.init(key))[0].params)(KEY)
    seen = jnp.vstack([jnp.zeros(4), jnp.eye(4)])
    values = ActorCritic("mlp", 2, standardises=True).apply(params, seen)[1][:, 0]
    np.testing.assert_array_equal(np.isclose(values[1:], values[0], atol=1e-6), still)


SMALL = {"env": corridor, "length": 25, "agent": "a2c", "num_envs": 8, "frames": 30_000}
SMALL |= {"imitation_steps": 2000, "log_every": 300, "progress": False}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("route")
    (route := folder / "0.csv").write_text("action\n" + "1\n0\n" * 5 + "1\n" * 20)
    results = pc.runs.train(out=folder / "run", from_route=route, **SMALL)
    route.unlink()
    return results


def test_it_learns_and_only_episodes_from_the_true_start_are_scores(trained):
    assert trained.settings["bonus"] == "none"
    assert trained.episodes["length"].min() >= 25
    assert trained.episodes["return"][-20:].mean() == 1
    assert trained.metrics["route_to_go"][0] > 10 > trained.metrics["route_to_go"][-1]


def test_the_run_needs_the_routes_file_no_more_and_is_evaluated_from_the_true_start(trained):
    seed = pc.runs.load_seed(trained.folder, env=corridor)
    played = pc.runs.evaluate(seed, episodes=8, progress=False)
    assert played.lengths.min() >= 25
    assert played.scores.mean() > 0.8


@pytest.mark.parametrize("route", [None, "seed 0: 1*25"])
def test_the_run_goes_on_only_with_its_own_route(trained, route):
    with pytest.raises(pc.InputError, match="other settings: `from_route`"):
        pc.runs.train(out=trained.folder, from_route=route, **SMALL)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_route_reads_as_a_spreadsheet_saves_it(tmp_path, encoding):
    (tmp_path / "7.csv").write_text("Note;Action\r\nup;1\r\n; 1\r\n;\r\n;0\r\n", encoding)
    assert configure(from_route=tmp_path / "7.csv").values["from_route"] == "seed 7: 1*2 0*1"


def test_a_searchs_folder_gives_its_best_route_and_its_environment(tmp_path):
    settings = {"env": "maze", "novelty": "cts", "seeds": 2, "first_seed": 4, "frames": 9}
    config = settings | {"format_version": 2, "max_episode_steps": 77}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "search.csv").write_text("seed,frame,best_score\n4,9,0\n5,9,1\n")
    (tmp_path / "routes").mkdir()
    (tmp_path / "routes/5.csv").write_text("action\n2\n")
    values = configure(from_route=tmp_path).values
    assert (values["from_route"], values["max_episode_steps"]) == ("seed 5: 2*1", 77)
    pytest.importorskip("gymnax")
    with pytest.raises(pc.InputError, match="is of maze"):
        configure(from_route=tmp_path, env="MountainCar-v0")
    (tmp_path / "config.json").write_text(json.dumps(config | {"env": "absent:world"}))
    with pytest.raises(pc.InputError, match="If you trust it"):
        configure(from_route=tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("action\n", "no steps"),
        ("move\n1\n", "needs a column 'action'"),
        ("action\n1\nup\n", "'up' is not one number"),
        ("action\n1\n2\n", "Row 2 of the route has the action 2"),
        ("action\n0.5\n", "has the action 0.5"),
        ("action_0,action_1\n0.5,1\n", "2 entries"),
        ("action\n1\n", "earn no reward"),
        ("action\n" + "1\n" * 26, "ends at step 25 of the route's 26"),
    ],
)
def test_a_route_that_does_not_suit_is_refused(tmp_path, text, message):
    (tmp_path / "0.csv").write_text(text)
    with pytest.raises(pc.InputError, match=message):
        pc.runs.train(out=tmp_path / "run", from_route=tmp_path / "0.csv", **SMALL)
    assert not (tmp_path / "run").exists()


def test_rewards_that_are_normalised_would_not_be_on_the_routes_scale(tmp_path):
    with pytest.raises(pc.InputError, match="`normalise_rewards`"):
        pc.runs.train(out=tmp_path, from_route="seed 0: 1*25", normalise_rewards=True, **SMALL)


def test_on_atari_the_frames_are_envpools_and_a_start_is_the_routes_own_state():
    pytest.importorskip("envpool")
    config = pc.envs.AtariConfig(sticky_actions=0, noop_max=1, frame_size=42)
    # Down the ladder, and then off the ledge.
    actions = np.array([5] * 14 + [4] * 30)
    world = atari_on_route("MontezumaRevenge", 2, config, actions.repeat(4), [0], None)
    moving = np.ptp(world.route.observe(np.arange(len(actions) + 1))[..., -1:], axis=0) > 0
    np.testing.assert_array_equal(world.route.still, ~moving)
    theirs = pc.envs.atari("MontezumaRevenge", 1, config)
    (state, _), (other, _), step = world.env.reset(KEY), theirs.reset(KEY), jax.jit(world.step)
    state, shown = step(state, jnp.zeros(2, int), jnp.array([NO_START, 10]))
    assert shown.first.tolist() == [False, True]
    np.testing.assert_array_equal(shown.observation[1, ..., 0], world.route.observe(10)[..., -1])
    ended = []
    for at, action in enumerate(actions[:34]):
        state, shown = step(state, jnp.array([action, actions[10 + at]]), jnp.full(2, NO_START))
        other, expected = theirs.step(other, jnp.array([action]))
        if 3 <= at < 12:
            # EnvPool's game starts some frames later, so the moving things differ.
            differs = abs(np.int32(shown.observation[0]) - np.int32(expected.observation[0])) > 1
            assert differs.mean() < 0.03
        if at >= 3 and not any(done for _, done in ended):
            np.testing.assert_array_equal(shown.observation[1], world.route.observe(11 + at))
        ended.append(shown.terminated.tolist())
    assert np.any(ended, axis=0).tolist() == [False, True]  # a lost life ends only the second
    before = step(state, jnp.zeros(2, int), jnp.array([NO_START, 10]))[1].observation[1]
    _, shown = step(state, jnp.zeros(2, int), jnp.array([NO_START, NEXT_LIFE]))
    assert shown.first[1]
    np.testing.assert_array_equal(shown.observation[1], before)
    # The route's first place is the game's true start, which begins with no-ops.
    _, shown = step(state, jnp.zeros(2, int), jnp.zeros(2, int))
    np.testing.assert_array_equal(shown.observation[1], world.env.reset(KEY)[1].observation[1])
    assert (shown.observation[1] != world.route.observe(0)).any()


def test_the_lives_to_lose_are_counted_up_to_each_reward():
    lives = [5, 4, 4, 3, 3, 4, 3, 3, 2]
    rewards = [0, -1, 0, 7, 0, 2, 0, 0]
    assert lives_to_lose(lives, rewards) == [2, 1, 1, 0, 1, 1, 0, 0, 0]


def test_an_episode_may_lose_the_lives_that_its_route_does_and_no_more():
    pytest.importorskip("ale_py")
    console, actions = Console(rom_of("Breakout")), np.random.default_rng(12).integers(0, 4, 400)
    frames, played = np.array(console.actions)[actions], []
    for move in frames.tolist():
        played.append((console.step(move), console.ale.lives()))
    rewards, lives = np.array(played).T
    paid = np.flatnonzero(rewards)
    lost = -np.diff(lives[paid], prepend=5)
    assert lost[1:].any()
    config = pc.envs.AtariConfig(sticky_actions=0, frame_size=42)
    world = atari_on_route("Breakout", 2, config, frames[: paid[-1] + 1].repeat(4), [0], None)
    step, on = jax.jit(world.step), np.full(2, NO_START)
    state, _ = step(world.env.reset(KEY)[0], np.zeros(2, int), np.ones(2, int))
    # The second only serves, and misses every ball.
    ends = []
    for at in range(1, paid[-1] + 1):
        state, shown = step(state, np.array([actions[at], 1]), on)
        assert shown.reward[0] == rewards[at]
        ends.append(shown.terminated.tolist())
    assert np.any(ends, axis=0).tolist() == [False, True]
    console.restore(console.start)
    for move in [frames[0], *[1] * (1 + np.argmax(ends, axis=0)[1])]:
        assert console.step(int(move)) == 0
    assert 5 - console.ale.lives() == lost[0] + 1


@pytest.mark.slow
@pytest.mark.usefixtures("optimised", "broadcasting")
@pytest.mark.parametrize("world", [{"env": "maze"}, {"env": "DeepSea-bsuite", "deep_sea_size": 30}])
def test_a_search_and_then_training_solve_the_hard_tasks(world, tmp_path):
    found = pc.runs.search(out=tmp_path / "search", frames="20k", **world)
    results = pc.runs.train(out=tmp_path / "run", from_route=found.folder, frames="200k", seeds=2)
    assert (results.final_scores() > 0.9).all()
