import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.bonus import Transition, first_visit, product, simhash
from pseudocount_jax.bonus.memory import Memory, nearest_to_each

KEY = jax.random.key(0)


def column(*values):
    return np.array(values)[:, None]


def played(bonus, items, first, mask=None):
    state = bonus.init(KEY, jax.tree.map(lambda leaf: leaf[0, 0], items), num_envs=first.shape[1])
    return jax.jit(bonus.update_many)(state, items, mask, first=first)[1:]


def test_a_product_and_a_gate_by_hand():
    walk, first = column(5, 6, 5, 5, 6), column(1, 0, 0, 1, 0) == 1
    lifelong, episodic = simhash(2.0, table_size=64), pc.bonus.episodic(simhash(1.0, table_size=64))
    rewards, _ = played(product([lifelong, episodic]), walk, first)
    np.testing.assert_allclose(rewards, 2 / np.sqrt(column(1, 1, 2 * 2, 3, 2)), rtol=1e-6)
    rewards, info = played(first_visit(lifelong, 3.0), walk, first)
    np.testing.assert_allclose(rewards, 6 * column(1, 1, 0, 3**-0.5, 2**-0.5), rtol=1e-6)
    np.testing.assert_array_equal(info.inner.pseudo_count, column(1, 1, 2, 3, 2))


def test_with_transitions_an_episodes_start_counts_as_visited():
    steps = Transition(column(1, 2, 7), column(0, 0, 0), column(2, 1, 1))
    _, info = played(
        first_visit(pc.bonus.on_transitions(pc.bonus.none())), steps, column(1, 0, 1) == 1
    )
    np.testing.assert_array_equal(info.visits, column(1, 2, 1))


@pytest.mark.parametrize(
    "make",
    [first_visit, pc.bonus.noveld, lambda **options: pc.bonus.ride(num_actions=2, **options)],
)
def test_a_count_key_takes_the_place_of_the_observation_in_the_count_alone(make):
    """No observation comes twice, and the keys go 1, 2, 1, 2, and then in a new episode 7, 2."""
    seen, first = column(0.0, 1.0, 2.0, 3.0), column(1, 0, 0, 1) == 1
    steps = Transition(seen, column(0, 1, 0, 1), seen + 1)
    keyed = steps._replace(count_key=column(1, 2, 1, 7), next_count_key=column(2, 1, 2, 2))
    rewards, info = played(make(count_by="key"), keyed, first)
    np.testing.assert_array_equal(info.visits, column(1, 2, 2, 1))
    if make is not first_visit:
        unkeyed, info = played(make(), keyed, first)
        weights = column(1, 0, 0, 1) if make is pc.bonus.noveld else column(1, 2, 2, 1) ** -0.5
        assert (info.visits == 1).all()
        assert unkeyed[1:3].any()
        np.testing.assert_allclose(rewards, weights * unkeyed, rtol=1e-6)
    with pytest.raises(pc.InputError, match="needs a key from the environment"):
        played(make(count_by="key"), steps, first)


def test_a_full_memory_forgets_its_oldest_and_says_so():
    walk, first = column(1, 2, 3, 4, 1, 4, 4), column(1, 0, 0, 0, 0, 0, 1) == 1
    rewards, info = played(first_visit(memory_size=3), walk, first)
    np.testing.assert_array_equal(rewards, column(1, 1, 1, 1, 1, 0, 1))
    np.testing.assert_array_equal(info.memory_full, column(0, 0, 1, 1, 1, 1, 0))


def test_more_entries_at_once_than_fit_leave_the_newest():
    memory = Memory.empty(jnp.zeros(1), 3).add(jnp.arange(6.0), jnp.arange(6) != 4)
    assert sorted(memory.entries) == [2, 3, 5]
    assert sorted(memory.add(jnp.array([9.0]), jnp.array([True])).entries) == [3, 5, 9]


@pytest.mark.parametrize(("offset", "size"), [(0, 300), (3000, 300), (0, 2)])
def test_neighbours_are_exact_however_far_from_0_and_however_few(offset, size):
    entries = np.float32(offset + np.random.default_rng(0).normal(size=(300, 8)))
    memory = Memory.empty(entries, 400).add(entries, np.arange(300) < size)
    points = entries[:20]
    squares = ((np.float64(points)[:, None] - entries[:size]) ** 2).sum(axis=2)
    expected = np.pad(np.sort(squares), ((0, 0), (0, 1)), constant_values=np.inf)[:, :3]
    np.testing.assert_allclose(
        jax.jit(nearest_to_each, static_argnums=2)(memory, points, 3), expected, rtol=1e-5
    )


def test_visits_to_whole_trees_are_those_of_a_python_list():
    random, shape = np.random.default_rng(0), (60, 3)
    items = {
        "a": random.integers(2, size=(*shape, 2)),
        "b": random.integers(2, size=(*shape, 2)) / 2,
    }
    items["b"] *= 2  # so that swapping the parts is the only difference between some
    first, mask = random.random(shape) < 0.1, random.random(shape) < 0.8
    _, info = played(first_visit(memory_size=64), items, first, mask)
    for env in range(3):
        seen = []
        for time in range(60):
            seen = [] if first[time, env] else seen
            seen += [(*items["a"][time, env], *items["b"][time, env])] * int(mask[time, env])
            assert info.visits[time, env] == (seen.count(seen[-1]) if mask[time, env] else 0)


@pytest.mark.parametrize("bonus", [first_visit(), product([simhash(table_size=64), first_visit()])])
def test_the_public_checks_pass(bonus):
    pc.testing.check_bonus(bonus, np.random.default_rng(0).integers(2, size=(5, 3, 2)) / 2)
