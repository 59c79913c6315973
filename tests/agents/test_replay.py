import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents import replay
from pseudocount_jax.agents.rollout import start_actor
from tests.agents.scripted import collect

KEY = jax.random.key(0)
# Step t shows frame t, pays t + 1, and is valued at 100. Steps 3 and 6 are reset steps.
TERMINATES, TRUNCATED, STEPS = 2, 5, 10


@jax.jit
def add_row(memory, step, value, discount):
    return replay.add(memory, *jax.tree.map(lambda leaf: leaf[None], (step, value)), discount)


@functools.cache
def filled(rows, steps=STEPS):
    memory = replay.empty_replay(rows, 1, (1, 1))
    for time in range(steps):
        step = replay.Experience(
            frame=jnp.full((1, 1, 1), time, jnp.uint8),
            action=jnp.array([time]),
            reward=jnp.array([time + 1.0]),
            terminated=jnp.array([time == TERMINATES]),
            valid=jnp.array([time - 1 not in (TERMINATES, TRUNCATED)]),
        )
        memory = add_row(memory, step, jnp.array([100.0]), discount=0.5)
    return memory


def every_transition(memory):
    """Those that sampling can give, in order of time."""
    batch = replay.sample(memory, KEY, 300, stack=3)
    _, first = np.unique(batch.action, return_index=True)
    return jax.tree.map(lambda leaf: leaf[first[batch.valid[first]]], batch)


STACKS = {
    0: [0, 0, 0],
    1: [0, 0, 1],
    2: [0, 1, 2],
    4: [4, 4, 4],
    5: [4, 4, 5],
    7: [7, 7, 7],
    8: [7, 7, 8],
}
# One-step targets are reward + ½ × 20, or the reward alone at termination. Returns follow.
TARGETS = {
    0: 0.75 * 11 + 0.25 * (1 + 2 / 2 + 3 / 4),
    1: 0.75 * 12 + 0.25 * (2 + 3 / 2),
    2: 3,
    4: 0.75 * 15 + 0.25 * (5 + 6 / 2 + 100 / 4),
    5: 0.75 * 16 + 0.25 * (6 + 100 / 2),
    7: 18,  # the episode is still under way
    8: 19,
}


@pytest.mark.parametrize(
    ("rows", "times"),
    [
        (16, [0, 1, 2, 4, 5, 7, 8]),
        (10, [2, 4, 5, 7, 8]),
        (8, [4, 5, 7, 8]),
        (7, [5, 7, 8]),
        (4, [8]),
    ],
)
def test_stacks_and_targets_worked_by_hand_as_the_ring_wraps(rows, times):
    batch = every_transition(filled(rows))
    assert batch.action.tolist() == times
    assert batch.observation[:, 0, 0].tolist() == [STACKS[t] for t in times]
    assert batch.next_observation[:, 0, 0].tolist() == [[*STACKS[t][1:], t + 1] for t in times]
    targets = pc.agents.mixed_target(
        reward=batch.reward,
        terminated=batch.terminated,
        # The online network picks the second action, though the target network prefers the first.
        next_q=jnp.tile(jnp.array([0.0, 1]), (len(times), 1)),
        next_target_q=jnp.tile(jnp.array([50.0, 20]), (len(times), 1)),
        episode_return=batch.episode_return,
        discount=0.5,
        monte_carlo=0.25,
    )
    np.testing.assert_allclose(targets, [TARGETS[t] for t in times])


def test_a_return_is_unknown_until_its_episode_has_ended():
    assert np.isnan(every_transition(filled(16, steps=3)).episode_return).all()
    assert every_transition(filled(16, steps=4)).episode_return.tolist() == [2.75, 3.5, 3]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_reward_spoils_only_its_own_episode(bad):
    memory = filled(16)
    step = jax.tree.map(lambda table: table[STEPS - 1], memory.steps)
    step = replay.Experience(**vars(step) | {"reward": jnp.array([bad])})
    after = add_row(memory, step, jnp.zeros(1), discount=0.5)
    reset = jax.tree.map(lambda table: table[TRUNCATED + 1], memory.steps)
    after = add_row(after, reset, jnp.zeros(1), discount=0.5)
    np.testing.assert_array_equal(after.returns[:7], memory.returns[:7])
    assert not np.isfinite(after.returns[7:11]).any()


@pytest.mark.parametrize(("rows", "count"), [(700, 10), (150, 30), (7, 20)])
def test_returns_match_float64_for_long_episodes_of_vmapped_seeds(rows, count):
    random, shape = np.random.default_rng(rows), (2, 600, 3)
    ends = random.random(shape) < np.array([0.003, 0.02, 0.3])
    valid = ~np.roll(ends, 1, axis=1)
    terminated = ends & (random.random(shape) < 0.5)
    reward, value = random.random((2, *shape), np.float32)
    steps = replay.Experience(
        frame=np.zeros(shape, np.uint8), action=np.zeros(shape, np.int32), reward=reward,
        terminated=terminated, valid=valid,
    )  # fmt: skip

    def fill(*film):
        rollouts = jax.tree.map(lambda leaf: leaf.reshape(-1, count, 3), film)
        add = lambda memory, rollout: (replay.add(memory, *rollout, 0.99), None)  # noqa: E731
        memory, _ = jax.lax.scan(add, replay.empty_replay(rows, 3, ()), rollouts)
        return memory.returns, memory.age, replay.whole_steps(memory, 1, only_ended=True)

    returns, ages, known = jax.device_get(jax.jit(jax.vmap(fill))(steps, value))
    expected = np.full((2, 601, 3), np.nan)
    for t in reversed(range(600)):
        ahead = np.where(terminated[:, t] & (t < 599), 0, 0.99 * expected[:, t + 1])
        expected[:, t] = np.where(valid[:, t], reward[:, t] + ahead, value[:, t])
    times = np.arange(max(0, 600 - rows), 600)
    expected, known = expected[:, times], known[:, times % rows]
    np.testing.assert_array_equal(known, valid[:, times] & ~np.isnan(expected))
    np.testing.assert_allclose(returns[:, times % rows][known], expected[known], rtol=1e-5)
    resets = np.maximum.accumulate(np.where(valid, -1, np.arange(600)[:, None]), axis=1)
    np.testing.assert_array_equal(
        ages[:, times[1:] % rows], times[:-1, None] - resets[:, times[:-1]]
    )


@pytest.mark.usefixtures("optimised")
def test_adding_copies_no_table():
    memory = jax.eval_shape(jax.vmap(lambda: replay.empty_replay(10**6, 2, (3,)), axis_size=2))
    steps, values = jax.eval_shape(
        lambda *parts: jax.tree.map(lambda leaf: leaf[:, :4], parts), memory.steps, memory.returns
    )
    add = jax.jit(jax.vmap(functools.partial(replay.add, discount=0.9)), donate_argnums=0)
    assert add.lower(memory, steps, values).compile().memory_analysis().temp_size_in_bytes < 10**5


def test_rebuilt_stacks_are_the_emulators_own():
    pytest.importorskip("envpool")
    config = pc.envs.AtariConfig(frame_size=42, max_episode_steps=9)
    env, bonus = pc.envs.atari("Freeway", 2, config), pc.bonus.none()
    actor = start_actor(env, bonus, KEY)
    _, rollout = collect(env, bonus, lambda *_: (jnp.ones(2, int), ()), actor, KEY, 35)
    steps = replay.Experience(
        frame=rollout.observation[..., -1],
        action=jnp.arange(70).reshape(35, 2),
        reward=rollout.outcome.reward,
        terminated=rollout.outcome.terminated,
        valid=rollout.valid,
    )
    memory = replay.add(replay.empty_replay(24, 2, (42, 42)), steps, jnp.zeros((35, 2)), 0.9)
    batch = jax.device_get(replay.sample(memory, KEY, 200, stack=4))
    place = np.divmod(batch.action[batch.valid], 2)
    np.testing.assert_array_equal(batch.observation[batch.valid], rollout.observation[place])
    arrived = rollout.outcome.observation[place]
    np.testing.assert_array_equal(batch.next_observation[batch.valid], arrived)
