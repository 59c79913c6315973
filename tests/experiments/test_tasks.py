from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy import ndimage

from experiments.comparison.tasks import TASKS, environment
from experiments.tasks import labyrinths
from experiments.tasks.fixed_labyrinths import distances_from_start, labyrinth
from pseudocount_jax.envs.multiroom import CLOSED_DOOR


def played(env, steps):
    def step(state, actions):
        state, shown = env.step(state, actions)
        return state, (shown, env.positions(state), env.measures and env.measures(state))

    actions = np.random.default_rng(0).integers(env.num_actions, size=(steps, env.num_envs))
    walk = jax.jit(lambda key: jax.lax.scan(step, env.reset(key)[0], actions)[1])
    return jax.device_get(walk(jax.random.key(0)))


def test_a_labyrinth_is_connected_and_has_no_loop():
    for floor in ~labyrinths.layouts(20):
        joins = (floor[1:] & floor[:-1]).sum() + (floor[:, 1:] & floor[:, :-1]).sum()
        assert ndimage.label(floor)[1] == 1
        assert floor.sum() == labyrinths.FLOOR_CELLS == joins + 1


def test_the_disco_maze_ends_at_a_wall_and_counts_each_episodes_cells(monkeypatch):
    monkeypatch.setattr(labyrinths, "_LAYOUTS", 20)
    shown, places, measures = played(labyrinths.disco_maze(1), 400)
    pictures, entered = shown.observation[:, 0], set()
    for time in range(shown.first.argmax(), len(pictures)):
        place, is_first = tuple(places[time, 0]), shown.first[time, 0]
        entered = {place} | (set() if is_first else entered)
        assert measures["cells"][time, 0] == len(entered)
        assert np.argwhere(pictures[time, ..., 1]).tolist() == [list(place)]
        if not is_first:
            assert shown.terminated[time, 0] == (place == tuple(places[time - 1, 0]))
            assert (pictures[time] != pictures[time - 1]).any(axis=-1).sum() > 150
    assert measures["cells"].max() > 3


def walked_to_the_goal(env, side):
    """Each step goes to the neighbour on the way, as a plain search from the goal finds it."""
    distances = distances_from_start(side)
    way = [tuple(np.argwhere(distances == distances.max())[0])]
    while distances[way[-1]]:
        near = (tuple(way[-1] + move) for move in labyrinths.MOVES)
        way.append(next(cell for cell in near if distances[cell] == distances[way[-1]] - 1))
    actions = [
        labyrinths.MOVES.tolist().index(move) for move in np.diff(way[::-1], axis=0).tolist()
    ]
    start = env.reset(jax.random.key(0))[0]
    return jax.device_get(jax.lax.scan(env.step, start, np.int32(actions)[:, None])[1])


@pytest.mark.parametrize("side", [9, 11, 13])
def test_the_goal_is_as_far_from_the_start_as_any_two_cells_are(side):
    floor = ~labyrinths.layouts(1, side)[0]

    def flooded(cell):
        steps = np.full(floor.shape, -1)
        steps[*cell] = 0
        while (new := ndimage.binary_dilation(steps >= 0) & floor & (steps < 0)).any():
            steps[new] = steps.max() + 1
        return steps

    distances = distances_from_start(side)
    np.testing.assert_array_equal(distances, flooded(np.argwhere(distances == 0)[0]))
    assert distances.max() == max(flooded(cell).max() for cell in np.argwhere(floor))


def test_only_a_goal_pays_and_ends_the_episode():
    shown = walked_to_the_goal(environment(1, task="fixed-world"), 13)
    assert shown.reward.ravel().tolist() == [0] * 45 + [10]
    assert shown.last.ravel().tolist() == [False] * 45 + [True]
    shown = walked_to_the_goal(labyrinth(1, side=13, has_goal=False), 13)
    assert not shown.reward.any()
    assert not shown.last.any()


def test_the_noisy_tasks_are_the_fixed_world_with_noise_beside_it():
    plain, places, _ = played(environment(32, task="fixed-world"), 60)
    near_start = distances_from_start(13)[*places.T].T <= 2
    assert 0.2 < near_start.mean() < 0.9
    for task, is_on in ("noise-to-watch", near_start), ("never-repeats", near_start | True):
        shown, _, _ = played(environment(32, task=task), 60)
        np.testing.assert_array_equal(shown.observation[..., :13, :], plain.observation)
        noise = shown.observation[..., 13:, 0]
        assert not noise[~is_on].any()
        assert len(np.unique(noise[is_on], axis=0)) > 0.95 * is_on.sum()


def test_a_continuous_step_is_half_a_cell_to_one_and_enters_no_wall():
    shown, cells, _ = played(environment(32, task="continuous-states"), 50)
    places = (shown.observation + 1) / 2 * 9
    assert np.abs(places - cells - 0.5).max() <= 0.5 + 1e-5
    assert (distances_from_start(9)[*cells.T] >= 0).all()
    lengths = np.abs(np.diff(places, axis=0)).sum(axis=-1)
    assert 0.2 < (lengths > 0).mean() < 0.8
    assert np.quantile(lengths[lengths > 0], [0, 0.5, 1]) == pytest.approx([0.5, 0.75, 1], abs=0.04)


def test_multirooms_cells_are_its_numbers_of_open_doors():
    env = environment(1, task="new-layouts")
    state = jax.device_get(jax.jit(env.reset)(jax.random.key(0))[0])
    grid = state.inner.grid.copy()
    cells = [env.positions(state).tolist()]
    for door in np.argwhere(grid >= CLOSED_DOOR):
        grid[*door] += 6  # a door of each colour is closed, and then of each open
        cells.append(env.positions(replace(state, inner=state.inner._replace(grid=grid))).tolist())
    assert cells == [[[count, 0]] for count in range(TASKS["new-layouts"].cells)]
