"""Every caller gives a bonus the table of steps in docs/reference/bonuses.md.

An observation is 10 × its episode + its step, and episodes have two steps. They terminate or are
truncated in turn, and action n is the nth that is really taken.
"""

import multiprocessing
import operator
import types
from concurrent.futures import ProcessPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents.rollout import start_actor
from tests.agents.scripted import collect

KEY = jax.random.key(0)
# observation, action, next_observation, first
TABLE = [(0, 0, 1, 1), (1, 1, 2, 0), (10, 2, 11, 1), (11, 3, 12, 0), (20, 4, 21, 1)]
KINDS = pytest.mark.parametrize("kind", ["observations", "transitions"])


def teller(kind):
    """Pays its item in digits, and a half more if it is not masked."""

    def update(state, item, mask, *, first):
        if kind == "transitions":
            before, action, after = item
            item = 10_000 * before + 100 * action[..., None] + after
        return state, (2 * item[..., 0] + first + 0.5 * mask).astype(jnp.float32), None

    made = pc.bonus.TransitionBonus if kind == "transitions" else pc.bonus.Bonus
    return made(lambda key, example, num_envs: (), update, None, update)


def check(paid, kind, table=TABLE):
    rows = [
        (int(each) // 20_000, int(each) // 200 % 100, int(each) // 2 % 100, int(each) % 2, each % 1)
        for each in np.ravel(paid).tolist()
    ]
    wanted = table if kind == "transitions" else [(0, 0, *row[2:]) for row in table]
    assert [row[:4] for row in rows if row[4]] == wanted
    for before, _, after, first, _ in (row for row in rows if not row[4]):  # reset steps
        assert not first
        assert kind == "observations" or before == after


def steps_env():
    gym = pytest.importorskip("gymnasium")

    class Steps(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 99, (1,)), gym.spaces.Discrete(9)
        shown = -8

        def reset(self, *, seed=None, options=None):
            self.shown += 8
            return np.float32([self.shown]), {}

        def step(self, action):
            self.shown += 1
            return np.float32([self.shown]), 0, self.shown == 2, self.shown == 12, {}

    return Steps


def action_at(shown):
    return shown // 10 * 2 + shown % 10


@KINDS
def test_our_agents(kind):
    def show(shown):
        ended = shown % 10 == 2
        return shown, pc.envs.TimeStep(
            observation=shown[:, None].astype(jnp.float32),
            reward=jnp.zeros(1),
            terminated=ended & (shown == 2),
            truncated=ended & (shown != 2),
            first=shown % 10 == 0,
            room=0 * shown,
        )

    env = pc.envs.Environment(
        reset=lambda key: show(jnp.zeros(1, int)),
        step=lambda shown, _: show(jnp.where(shown % 10 == 2, shown + 8, shown + 1)),
        has_frames=False,
        num_envs=1,
        num_actions=9,
        observation_shape=(1,),
        max_episode_steps=2,
    )
    actor, paid = start_actor(env, teller(kind), KEY), []
    for steps in (3, 4):  # the second rollout opens an episode
        policy = lambda key, seen: (action_at(seen[:, 0].astype(int)), None)  # noqa: E731
        actor, rollout = collect(env, teller(kind), policy, actor, KEY, steps)
        paid += rollout.bonus.ravel().tolist()
    check(paid, kind)


@KINDS
@pytest.mark.parametrize("values", [5, 6])
def test_the_gymnax_wrapper(values, kind):
    def step(key, shown, action, params):
        after = shown + 1
        shown = jnp.where(after % 10 == 2, after + 8, after)
        if values == 5:
            return shown[None], shown, 0.0, after % 10 == 2, {}
        return shown[None], shown, 0.0, after == 2, after == 12, {"final_observation": after[None]}

    env = types.SimpleNamespace(
        default_params=None,
        action_space=lambda params: types.SimpleNamespace(sample=lambda key: jnp.int32(3)),
        reset=lambda key, params: (jnp.zeros(1, int), jnp.int32(0)),
        step=step,
    )
    envs, paid = pc.wrappers.gymnax(env, teller(kind), 1), []
    _, state = envs.reset(KEY)
    for action in range(5):
        _, state, reward, *rest = envs.step(KEY, state, jnp.array([action]))
        paid.append(reward)
    assert 3 + len(rest) == values
    check(paid, kind, TABLE if values == 6 else TABLE[::2])  # five lose the last observation


def outcome_teller():
    return pc.bonus.from_step(
        lambda key, example, num_envs: example.reward,
        lambda total, steps, *_: (total + steps.reward.sum(), 10.0 * steps.terminated, None),
    )


def test_the_wrappers_tell_the_reward_and_a_termination():
    gym, gymnax = pytest.importorskip("gymnasium"), pytest.importorskip("gymnax")
    paying = gym.wrappers.TransformReward(steps_env()(), lambda _: 0.5)
    env, paid = pc.wrappers.gymnasium(paying, outcome_teller()), []
    for _ in range(2):  # which terminates, and then is cut short
        env.reset()
        paid += [env.step(0)[1] for _ in range(2)]
    assert (paid, env.bonus_state) == ([0.5, 10.5, 0.5, 0.5], 2)

    pole, params = gymnax.make("CartPole-v1")
    envs = pc.wrappers.gymnax(pole, outcome_teller(), 2)
    push = jax.jit(lambda state: envs.step(KEY, state, jnp.ones(2, int), params))
    state, ends = envs.reset(KEY, params)[1], 0
    for _ in range(12):
        _, state, _, terminated, _, info = push(state)
        ends += terminated.sum()
        assert (info["bonus"] == 10 * terminated).all()
    assert (ends, state.bonus_state) == (2, 24)


def test_a_gymnasium_wrapper_goes_on_in_another_process_from_where_it_was():
    gym = pytest.importorskip("gymnasium")
    env = pc.wrappers.gymnasium(gym.make("CartPole-v1"), pc.bonus.simhash(bits=2, table_size=64))
    env.reset(seed=0)
    env.step(0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        there = process.submit(operator.methodcaller("step", 0), env).result()
    assert there[1] == env.step(0)[1] != 1


@KINDS
def test_the_gymnasium_wrapper_of_one(kind):
    env, paid = pc.wrappers.gymnasium(steps_env()(), teller(kind)), []
    for action in range(5):
        if action % 2 == 0:
            env.reset()
        paid.append(env.step(action)[1])
    check(paid, kind)


@KINDS
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_the_gymnasium_wrapper(mode, kind):
    # Without a copy, each step overwrites the observations that the last returned.
    inner = pytest.importorskip("gymnasium").vector.SyncVectorEnv(
        [steps_env()], copy=False, autoreset_mode=mode
    )
    envs, paid = pc.wrappers.gymnasium(inner, teller(kind)), []
    seen, _ = envs.reset()
    for _ in range(7 if mode == "NextStep" else 5):
        seen, reward, terminated, truncated, _ = envs.step([action_at(int(seen[0, 0]))])
        paid.append(reward)
        if mode == "Disabled" and (terminated | truncated).any():
            seen, _ = envs.reset(options={"reset_mask": terminated | truncated})
    check(paid, kind)
