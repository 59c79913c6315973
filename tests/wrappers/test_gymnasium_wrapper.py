import sys

import numpy as np
import pytest

import pseudocount_jax as pc
from tests.wrappers.spy import spy

gym = pytest.importorskip("gymnasium")


class Counter(gym.Env):
    """Shows the steps taken, and ends after `length` of them."""

    observation_space = gym.spaces.Dict(steps=gym.spaces.Box(0, 9, (1,)))
    action_space = gym.spaces.Discrete(1)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return {"steps": np.zeros(1, np.float32)}, {}

    def step(self, action):
        self.steps += 1
        ended = self.steps == self.length
        shown = {"steps": np.full(1, self.steps, np.float32)}
        return shown, 0.5, ended and self.length == 2, ended and self.length != 2, {}


def counters(mode):
    return gym.vector.SyncVectorEnv([lambda: Counter(2), lambda: Counter(3)], autoreset_mode=mode)


@pytest.mark.parametrize(
    ("mode", "short", "long"),
    [
        ("NextStep", [1001, 2, 0, 1001, 2], [1001, 2, 3, 0, 1001]),
        ("SameStep", [1001, 2, 1001, 2, 1001], [1001, 2, 3, 1001, 2]),
        ("Disabled", [1001, 2, 1001, 2, 1001], [1001, 2, 3, 1001, 2]),
    ],
)
def test_final_observations_are_scored_and_reset_steps_are_not(mode, short, long):
    inner = counters(mode)
    counters("SameStep" if mode == "NextStep" else "NextStep")  # overwrites the shared metadata
    envs, paid = pc.wrappers.gymnasium(inner, pc.bonus.select(spy(), "steps")), []
    envs.reset()
    for _ in range(5):
        _, reward, terminated, truncated, info = envs.step(np.zeros(2, int))
        np.testing.assert_array_equal(reward, info["extrinsic_reward"] + info["bonus"])
        paid.append(info["bonus"])
        if mode == "Disabled" and (terminated | truncated).any():
            envs.reset(options={"reset_mask": terminated | truncated})
    assert np.transpose(paid).tolist() == [short, long]
    assert envs.bonus_state == np.count_nonzero(paid)


def test_recorded_returns_are_free_of_the_bonus_and_the_bonus_outlasts_a_reset():
    recorded = gym.wrappers.vector.RecordEpisodeStatistics(counters("NextStep"))
    envs = pc.wrappers.gymnasium(recorded, pc.bonus.select(spy(), "steps"))
    for _ in range(2):
        envs.reset()
        infos = [envs.step(np.zeros(2, int))[-1] for _ in range(2)]
        assert infos[0]["bonus"].tolist() == [1001, 1001]
        assert infos[1]["episode"]["r"][0] == 1
    assert envs.bonus_state == 8


class Talkative(Counter):
    """Also shows text, a list of any length, and a clock too wide for JAX."""

    observation_space = gym.spaces.Dict(
        steps=gym.spaces.Box(0, 9, (1,)),
        mission=gym.spaces.Text(20),
        more=gym.spaces.Tuple(
            [gym.spaces.Sequence(gym.spaces.Discrete(3)), gym.spaces.Box(0, 2**62, (), np.int64)]
        ),
    )

    def talk(self, shown, *rest):
        more = (1,) * self.steps, np.int64(2**40)
        return shown | {"mission": "go " * self.steps, "more": more}, *rest

    def reset(self, **options):
        return self.talk(*super().reset(**options))

    def step(self, action):
        return self.talk(*super().step(action))


@pytest.mark.parametrize("part", ["steps", lambda seen: seen["steps"]], ids=["name", "function"])
@pytest.mark.parametrize(("mode", "third"), [("NextStep", 0), ("SameStep", 1001)])
def test_only_the_part_that_is_read_need_be_numbers(mode, third, part):
    inner = gym.vector.SyncVectorEnv(
        [lambda: Talkative(2), lambda: Talkative(3)], autoreset_mode=mode
    )
    envs = pc.wrappers.gymnasium(inner, pc.bonus.select(spy(), part))
    envs.reset()
    steps = [envs.step(np.zeros(2, int)) for _ in range(3)]
    assert [step[4]["bonus"].tolist() for step in steps] == [[1001, 1001], [2, 2], [third, 3]]
    assert steps[0][0]["mission"] == ("go ", "go ")
    clocked = pc.wrappers.gymnasium(inner, pc.bonus.select(pc.bonus.simhash(1.0), ("more", 1)))
    clocked.reset()
    paid = [clocked.step(np.zeros(2, int))[4]["bonus"] for _ in range(2)]
    np.testing.assert_allclose(np.ravel(paid) ** -2, [1, 2, 3, 4], rtol=1e-5)
    for unreadable in ("mission", ("more", 0)):
        with pytest.raises(pc.InputError, match="not text or ragged"):
            pc.wrappers.gymnasium(inner, pc.bonus.select(pc.bonus.simhash(), unreadable)).reset()


def test_on_ale_both_modes_pay_the_same_for_an_episode():
    ale = pytest.importorskip("ale_py.vector_env")
    bonus, paid = pc.bonus.cts(shape=(21, 21), levels=4, layout="stack_first"), {}
    for mode in ("NextStep", "SameStep"):
        inner = ale.AtariVectorEnv("freeway", 2, autoreset_mode=mode, max_num_frames_per_episode=80)
        envs = pc.wrappers.gymnasium(inner, bonus)
        envs.reset(seed=0)
        steps = [envs.step(np.ones(2, int)) for _ in range(22)]
        end = [step[3].any() for step in steps].index(True)
        paid[mode] = np.array([step[4]["bonus"] for step in steps])
        after_the_end = paid[mode][end + 1][steps[end][3]]
        assert (after_the_end == 0).all() if mode == "NextStep" else (after_the_end > 0).all()
    np.testing.assert_array_equal(paid["NextStep"][: end + 1], paid["SameStep"][: end + 1])


def test_bad_input_is_refused(monkeypatch):
    with pytest.raises(pc.InputError, match="make_vec"):
        pc.wrappers.gymnasium("CartPole-v1", spy())
    with pytest.raises(pc.InputError, match="Call reset"):
        pc.wrappers.gymnasium(counters("NextStep"), spy()).step([0, 0])
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(pc.InputError, match="pip install 'gymnasium"):
        pc.wrappers.gymnasium(None, spy())


def test_a_single_environment_is_paid_in_plain_numbers():
    env = pc.wrappers.gymnasium(Talkative(2), pc.bonus.select(spy(), "steps"))
    assert isinstance(env, gym.Env)
    for _ in range(2):
        env.reset()
        steps = [env.step(0) for _ in range(2)]
        assert [(type(step[1]), step[1]) for step in steps] == [(float, 1001.5), (float, 2.5)]
    assert steps[-1][4] == {"extrinsic_reward": 0.5, "bonus": 2}
    assert env.bonus_state == 4


@pytest.mark.slow
def test_stable_baselines3_learns_from_the_bonus_and_logs_the_score():
    sb3 = pytest.importorskip("stable_baselines3")

    def prefers_right(state, steps, mask, first):
        return state, 10.0 * steps.action, ()

    game = sb3.common.monitor.Monitor(gym.make("MountainCar-v0"))
    env = pc.wrappers.gymnasium(game, pc.bonus.from_step(lambda *_: (), prefers_right))
    model = sb3.PPO("MlpPolicy", env, n_steps=512, learning_rate=3e-3, seed=0).learn(4096)
    assert {episode["r"] for episode in model.ep_info_buffer} == {-200}
    assert model.predict(env.reset()[0], deterministic=True)[0] == 2
