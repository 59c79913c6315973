"""Each task that we name is the one that its makers give."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.legacy import legacy_parts
from pseudocount_jax.envs import multiroom
from pseudocount_jax.envs.cells import MINIGRID_CELLS
from pseudocount_jax.envs.games import rom_of
from pseudocount_jax.envs.multiroom_layouts import draw_rooms
from pseudocount_jax.envs.names import find_env
from pseudocount_jax.envs.pooled import mended_options
from pseudocount_jax.search.atari import Game, GameConfig
from pseudocount_jax.search.console import Console
from tests.envs import layouts

KEY = jax.random.key(0)
ACTIONS = [0.15, 0.15, 0.4, 0.05, 0.05, 0.19, 0.01]


def faramas_multiroom(rooms, side):
    envs = pytest.importorskip("minigrid.envs")
    return envs.MultiRoomEnv(minNumRooms=rooms, maxNumRooms=rooms, maxRoomSize=side)


@pytest.mark.parametrize(
    ("name", "rooms", "side"),
    [("N2-S4-v0", 2, 4), pytest.param("N4-S5-v0", 6, 5, marks=pytest.mark.slow), ("N6-v0", 6, 10)],
)
def test_multiroom_plays_step_for_step_as_faramas(name, rooms, side):
    size, theirs = 100 if rooms == 2 else 8, faramas_multiroom(rooms, side)
    env = pc.envs.minigrid(f"MiniGrid-MultiRoom-{name}", size)
    assert env.max_episode_steps == theirs.max_steps
    actions = np.random.default_rng(0).choice(7, (2 * theirs.max_steps + 9, size), p=ACTIONS)

    def step(state, action):
        state, timestep = env.step(state, action)
        return state, (state.inner, timestep)

    state, _ = jax.jit(env.reset)(KEY)
    worlds, seen = jax.device_get(jax.jit(lambda: jax.lax.scan(step, state, actions)[1])())
    arrivals = 0
    for index in range(size):
        start = seen.first[:, index].argmax()
        for time in range(start, len(actions)):
            at = time, index
            if seen.first[at]:
                grid = multiroom.CELLS[worlds.grid[at]]
                layouts.put(theirs, grid, worlds.place[at], worlds.heading[at])
                view, *outcome = theirs.gen_obs(), 0, False, False
            else:
                view, *outcome, _ = theirs.step(actions[at])
            np.testing.assert_array_equal(
                seen.observation[at], MINIGRID_CELLS.one_hot(view["image"])
            )
            assert seen.reward[at] == pytest.approx(outcome[0], abs=1e-6)
            assert (seen.terminated[at], seen.last[at]) == (outcome[1], any(outcome[1:]))
            arrivals += seen.terminated[at]
    assert arrivals or rooms > 2
    assert env.draw(state).shape == (225, 225, 3)


@pytest.mark.parametrize(
    ("rooms", "side"), [(2, 4), (7, 8), pytest.param(10, 4, marks=pytest.mark.slow)]
)
def test_multirooms_layouts_can_be_solved_and_are_as_likely_as_faramas(rooms, side):
    draw = jax.vmap(lambda a, b: multiroom.furnished(a, draw_rooms(b, rooms, side)))
    worlds = jax.device_get(jax.jit(draw)(*jax.random.split(KEY, (2, 500))))
    ours = list(map(layouts.with_agent, multiroom.CELLS[worlds.grid], worlds.place))
    assert all(map(layouts.is_solvable, ours))
    theirs = [grid for grid, _ in layouts.drawn_by(faramas_multiroom(rooms, side), 500)]
    assert layouts.surprise(ours, theirs) < 4.5


def test_rooms_come_as_close_on_each_side_as_faramas():
    def least_gaps(corner, size):
        """By side, between rooms that no door joins and that lie apart on that side alone."""
        later, earlier = np.tril_indices(corner.shape[1], -2)
        end = corner + size
        gaps = np.dstack([corner[:, earlier] - end[:, later], corner[:, later] - end[:, earlier]])
        gaps = gaps[(gaps >= 0).sum(axis=-1) == 1]
        return np.where(gaps < 0, 99, gaps).min(axis=0).tolist()

    env, theirs = faramas_multiroom(6, 6), []
    for seed in range(200):
        env.reset(seed=seed)
        theirs.append([(room.top, room.size) for room in env.rooms])
    ours = jax.jit(jax.vmap(lambda key: draw_rooms(key, 6, 6)))(jax.random.split(KEY, 200))
    wanted = least_gaps(*np.moveaxis(theirs, 2, 0))
    assert least_gaps(*jax.device_get(ours[:2])) == wanted == [1, 1, 0, 0]


def test_the_noisy_tv_changes_colour_at_one_action_and_the_count_key_is_the_whole_state():
    env, steps = pc.envs.minigrid("MiniGrid-MultiRoomNoisyTV-N2-S4-v0", 50), 40
    actions = np.random.default_rng(0).choice(7, (steps, env.num_envs))

    def step(state, action):
        state, timestep = env.step(state, action)
        return state, (state.inner, env.count_keys(state), timestep)

    worlds, keys, seen = jax.device_get(
        jax.jit(lambda: jax.lax.scan(step, env.reset(KEY)[0], actions)[1])()
    )
    cells = multiroom.CELLS[worlds.grid]
    is_ball, is_door = cells[..., 0] == 6, cells[..., 0] == 4
    assert (is_ball.sum(axis=(2, 3)) == 1).all()
    ball, door = (np.argwhere(each)[:, 2:].reshape(steps, -1, 2) for each in (is_ball, is_door))
    assert (abs(ball - door).sum(axis=2) > 1).all()
    assert (ball != worlds.place).any(axis=2).all()
    assert (abs(ball - worlds.place)[0] <= 1).all()
    colours, goes_on = cells[is_ball][:, 1].reshape(steps, -1), ~seen.first[1:]
    changes, drops = (colours[1:] != colours[:-1])[goes_on], (actions[1:] == 4)[goes_on]
    assert not changes[~drops].any()
    assert changes[drops].mean() == pytest.approx(5 / 6, abs=0.08)
    theirs = faramas_multiroom(2, 4)
    theirs.reset(seed=0)
    for index in range(env.num_envs):
        layouts.put(theirs, cells[-1, index], worlds.place[-1, index], worlds.heading[-1, index])
        view = MINIGRID_CELLS.one_hot(theirs.gen_obs()["image"])
        np.testing.assert_array_equal(seen.observation[-1, index], view)
    states = np.hstack([each.reshape(actions.size, -1) for each in worlds[:3]])
    keys = keys.reshape(actions.size, -1)
    sizes = {len(np.unique(each, axis=0)) for each in (states, keys, np.hstack([states, keys]))}
    assert len(sizes) == 1


def test_multirooms_names():
    assert find_env("minigrid multiroom n12 s10") == "MiniGrid-MultiRoom-N12-S10-v0"
    assert find_env("MiniGrid-MultiRoom-N4-S5") == "MiniGrid-MultiRoom-N4-S5-v0"
    assert pc.envs.minigrid("MiniGrid-MultiRoom-N4-S5-v1", 1).max_episode_steps == 80
    with pytest.raises(pc.InputError, match="N may be 2 to 12"):
        find_env("MiniGrid-MultiRoom-N40-S4")


def test_slow_resets_change_no_result():
    def reset(key):
        return jax.random.uniform(key), jnp.zeros(1)

    def step(key, left, action):
        return left - 0.2, left[None], left, left < 0

    def played(slow_reset):
        sizes = {"num_actions": 1, "max_episode_steps": 4, "slow_reset": slow_reset}
        env = pc.envs.from_functions(reset, step, 5, **sizes)
        play = lambda key: jax.lax.scan(env.step, env.reset(key)[0], np.zeros((20, 5), int))  # noqa: E731
        return jax.vmap(play)(jax.random.split(KEY))[1].reward

    np.testing.assert_array_equal(played(True), played(False))


@pytest.mark.slow
def test_envpools_other_tasks_have_faramas_layouts_views_and_limits():
    envpool, gymnasium = pytest.importorskip("envpool"), pytest.importorskip("gymnasium")
    layouts.farama("MiniGrid-Empty-5x5-v0")
    names = {name for name in gymnasium.registry if name.startswith("MiniGrid")}
    names = sorted(names & set(envpool.list_all_envs()))
    for name in (name for name in names if "MultiRoom" not in name and "WFC" not in name):
        theirs = layouts.farama(name)
        pool = envpool.make(name, "gymnasium", num_envs=300, seed=1, **mended_options(name))
        assert pool.spec.config.max_episode_steps == theirs.max_steps, name
        pool.reset()
        states = pool.debug_states()

        def cells(state, part, theirs=theirs):  # some of EnvPool's have spare rooms, walled off
            grid = np.reshape(getattr(state, part), (state.width, state.height, 3))
            return grid[: theirs.width, : theirs.height]

        ours = [layouts.with_agent(cells(each, "grid"), each.agent_pos) for each in states]
        drawn = [grid for grid, _ in layouts.drawn_by(theirs, 300)]
        # In 1D's second room, only Farama keeps the ball away from the middle.
        alike = np.s_[:, :6] if "ObstructedMaze-1D" in name else np.s_[:]
        assert layouts.surprise(np.array(ours)[alike], np.array(drawn)[alike]) < 5, name
        hidden = [cells(each, "grid_contains") for each in states]
        solved = np.mean(list(map(layouts.is_solvable, ours, hidden)))
        # Farama's own v0 may lay a ball over a key, which is why it has a v1.
        assert solved > 0.9 if "ObstructedMaze" in name and "v0" in name else solved == 1, name
        layouts.put(
            theirs, cells(states[0], "grid"), states[0].agent_pos, states[0].agent_dir, hidden[0]
        )
        for action in np.random.default_rng(0).choice(7, 80 * ("Dynamic" not in name), p=ACTIONS):
            seen, _, *ends, _ = pool.step(np.full(300, action))
            np.testing.assert_array_equal(seen["image"][0], theirs.step(action)[0]["image"], name)
            if ends[0][0] or ends[1][0]:
                break


def test_the_full_obstructed_maze_starts_in_its_middle_room_unless_the_run_is_legacy():
    pytest.importorskip("envpool")

    def rooms():
        env = pc.envs.minigrid("MiniGrid-ObstructedMaze-Full-v1", 8)
        return set(map(tuple, (np.asarray(env.positions(env.reset(KEY)[0])) // 5).tolist()))

    assert rooms() == {(1, 1)}
    with legacy_parts(True):
        assert rooms() == {(1, 2)}


@pytest.mark.usefixtures("broadcasting")
@pytest.mark.parametrize("task", ["DoorKey-8x8", "Empty-16x16", "FourRooms", "DistShift1"])
def test_navix_has_minigrids_limits(task):
    pytest.importorskip("navix")
    wanted = layouts.farama(f"MiniGrid-{task}-v0").max_steps
    assert pc.envs.navix(f"Navix-{task}-v0", 1).max_episode_steps == wanted
    with legacy_parts():
        assert pc.envs.navix(f"Navix-{task}-v0", 1).max_episode_steps == 100


@pytest.mark.usefixtures("broadcasting")
def test_navixs_lava_is_fatal_and_its_task_without_a_goal_is_refused():
    pytest.importorskip("navix")
    env = pc.envs.navix("Navix-DistShift1-v0", 1)
    forward = np.full((2, 1), 2)
    seen = jax.jit(lambda: jax.lax.scan(env.step, env.reset(KEY)[0], forward)[1])()
    assert (seen.terminated.ravel().tolist(), seen.reward.sum()) == ([False, True], 0)
    with pytest.raises(pc.InputError, match="Use MiniGrid-KeyCorridorS3R1-v0"):
        pc.envs.navix("Navix-KeyCorridorS3R1-v0", 1)


def test_lqrs_actions_are_not_scaled_to_its_lack_of_bounds():
    pytest.importorskip("envpool")

    def reward(action):
        env = pc.envs.dm_control("LqrLqr21-v1", 1)
        return env.step(env.reset(KEY)[0], np.array([[action]]))[1].reward[0]

    assert reward(0.0) - reward(1.0) == pytest.approx(0.05, abs=0.005)  # half of 0.1 × action²


@pytest.mark.parametrize(
    "game", ["PrivateEye", "Frostbite", "Solaris", "Freeway", "Berzerk", "Pong"]
)
def test_a_search_starts_where_envpool_does(game):
    pytest.importorskip("envpool")
    pytest.importorskip("ale_py")
    config = pc.envs.AtariConfig(noop_max=1)
    wanted = pc.envs.atari(game, 1, config).reset(KEY)[0].ram[0]

    def starts_there(console):
        console.ale.act(0)
        return (console.ale.getRAM() == wanted).all()

    assert starts_there(Game(game, GameConfig()).console)
    assert starts_there(Console(rom_of(game))) == (game == "Pong")
