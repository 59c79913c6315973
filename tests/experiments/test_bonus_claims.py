import jax
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from experiments.bonus_claims import trials
from experiments.bonus_claims.with_agents import CLAIMS
from experiments.tasks import distractions, labyrinths
from pseudocount_jax.runs.training.config import configure


def played(env, steps):
    def step(state, actions):
        state, shown = env.step(state, actions)
        return state, (shown, env.positions(state), env.measures and env.measures(state))

    actions = np.random.default_rng(0).integers(env.num_actions, size=(steps, env.num_envs))
    walk = jax.jit(lambda key: jax.lax.scan(step, env.reset(key)[0], actions)[1])
    return jax.device_get(walk(jax.random.key(0)))


def test_a_target_is_reached_where_three_successive_points_begin():
    scores = {"lucky": [0.9, 0.1, 0.9, 0.9, 0.2], "steady": [0.9, 0.1, 0.7, 0.8, 0.75]}
    curves = pd.concat(
        pd.DataFrame({"method": method, "seed": 0, "frame": [1, 2, 3, 4, 5], "score": own})
        for method, own in scores.items()
    )
    found = trials.outcomes(curves, 0.7)
    np.testing.assert_array_equal(found, [[np.nan, 5, 0.2], [3, 5, 0.75]])


def test_every_method_has_valid_settings():
    pytest.importorskip("envpool")
    for claim in CLAIMS.values():
        for settings in claim.methods.values():
            assert configure(**claim.settings | settings).run.agent == "ppo"


def test_the_television_is_on_in_the_first_room_alone():
    shown, _, _ = played(distractions.maze_with_tv(64), 60)
    screens, is_on = shown.observation[..., 13:, 0], shown.room == 0
    assert not is_on.all()
    assert not screens[~is_on].any()
    assert len(np.unique(screens[is_on], axis=0)) > 0.99 * is_on.sum()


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
