import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from experiments.random_play import first_episode_scores
from experiments.sixty_games import GAMES, fails_to_learn, normalised
from pseudocount_jax.runs.training.config import configure


def test_the_lesser_baseline_is_zero_and_the_greater_one():
    scores = np.array([[10, 40.0], [-20, -15], [0, 5]])
    got = normalised(scores, random=np.array([10, -10, 0]), plain=np.array([30, -20, 0]))
    np.testing.assert_array_equal(got, [[0, 1.5], [0, 0.5], [np.nan, np.nan]])


def test_failing_to_learn():
    scores, random = np.array([14, 15, 0, 1, -11, -10]), np.array([10, 10, 0, 0, -20, -20])
    assert fails_to_learn(scores, random).tolist() == [True, False] * 3


def test_random_play_scores_each_environments_first_episode_only():
    def show(time):
        # Environment i earns 1 a step, and ends an episode every i + 1 steps.
        ended, no = time % (np.arange(3) + 1) == 0, np.zeros(3, bool)
        return time, pc.envs.TimeStep(
            observation=no, reward=np.ones(3), terminated=ended, truncated=no, first=no, room=no
        )

    env = pc.envs.Environment(
        reset=lambda key: show(0),
        step=lambda time, actions: show(time + 1),
        num_envs=3,
        num_actions=2,
        observation_shape=(),
        max_episode_steps=3,
    )
    assert first_episode_scores(env, jax.random.key(0)).tolist() == [1, 2, 3]


def test_there_are_sixty_games_and_all_are_known():
    pytest.importorskip("envpool")
    assert len({configure(env=game).run.env for game in GAMES}) == 60


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_the_game_takes_a_training_step(game):
    pytest.importorskip("envpool")
    _, agent = configure(env=game, agent="a2c", preset="paper", num_envs=2).build(range(1))
    state = jax.jit(agent.init)(jax.random.key(0))
    before = jax.tree.map(np.array, state.params)
    state, metrics = jax.jit(agent.step, donate_argnums=0)(state)
    assert np.isfinite(metrics.losses["loss"])
    assert metrics.bonus.max() > 0
    assert not jax.tree.all(jax.tree.map(np.array_equal, before, state.params))
    jax.clear_caches()
