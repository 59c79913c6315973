import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.search import ranking
from pseudocount_jax.search.rounds import random_actions

KEY = jax.random.key(0)


def test_a_start_sinks_each_time_that_it_is_chosen_whatever_its_sign():
    got = ranking.priority(jnp.array([6.0, 6, -6, -6]), jnp.array([0, 2, 0, 2]))
    assert got.tolist() == [6, 2, -6, -18]


def test_the_shorter_route_wins_a_tie_and_empty_slots_come_last():
    priorities = jnp.array([9, 1, 1, -jnp.inf, jnp.inf, 2])
    lengths = jnp.array([-1, 7, 3, 0, 9, 50])
    assert ranking.by_priority(priorities, lengths).tolist() == [4, 5, 2, 1, 3, 0]


def test_ranks_are_drawn_by_the_power_law_among_those_available():
    drawn = ranking.draw_ranks(KEY, 8, jnp.int32(5), 100_000)
    weights = np.array([(rank + 2) ** -1.3 for rank in range(5)])
    np.testing.assert_allclose(np.bincount(drawn) / 1e5, weights / weights.sum(), atol=0.005)


def test_empty_slots_leave_first_and_then_copies_of_an_earlier_or_higher_one():
    names, scores = jnp.array([7, 7, 8, 8, 9, 7]), jnp.array([1.0, 1, 0, 4, 0, 9])
    standing = ranking.standing(names, scores, jnp.arange(6) < 5)
    assert np.argsort(-standing).tolist() == [5, 2, 1, 4, 3, 0]


@pytest.mark.parametrize("seed", range(3))
def test_ranks_within_groups_are_those_of_a_plain_version(seed):
    random = np.random.default_rng(seed)
    groups, priorities = random.integers(5, size=(2, 40))
    lengths = np.where(np.arange(40) % 4, random.permutation(40), -1)
    keys = [(-priorities[i], lengths[i]) for i in range(40)]
    used = np.flatnonzero(lengths >= 0)
    expected = [sum(groups[j] == groups[i] and keys[j] < keys[i] for j in used) for i in used]
    assert ranking.within_groups(jnp.array(groups), priorities, lengths)[used].tolist() == expected


def test_each_half_gives_its_most_novel_safe_step_since_its_last_reward():
    novelty = jnp.array([[1, 9, 2, 3, 8, 4], [9, 1, 2, 9, 1, 2], [-5, -3, 9, 9, 9, 9.0]]).T
    rewards = jnp.array([[0, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, 1], [0, 0, 1, 0, 0, 0.0]]).T
    is_safe = jnp.arange(6)[:, None] < jnp.array([[6, 6, 2]])
    steps, is_found = ranking.most_novel_steps(novelty, rewards, is_safe)
    assert is_found.tolist() == [[True, True, True], [True, True, False]]
    assert steps[is_found].tolist() == [1, 2, 1, 4, 5]


def test_a_walk_keeps_its_action_by_chance_and_else_draws_any():
    actions = np.asarray(random_actions(KEY, pc.envs.maze(1), (20, 5000), 0.8))
    assert (actions[1:] == actions[:-1]).mean() == pytest.approx(0.8 + 0.2 / 4, abs=0.005)
    np.testing.assert_allclose(np.bincount(actions[0]) / 5000, 0.25, atol=0.025)
