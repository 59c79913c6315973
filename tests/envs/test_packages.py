"""Given the same actions, our episodes are those of each package's own loop."""

import sys

import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.envs.emulator import stream_seed
from pseudocount_jax.envs.names import find_env, suite_of
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.program import Program

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("broadcasting")


def ours(env, actions):
    """Each step's reward and flags, and the state before each step."""

    def step(state, action):
        after, timestep = env.step(state, action)
        return after, (timestep, state)

    return jax.jit(lambda: jax.lax.scan(step, env.reset(KEY)[0], actions)[1])()


def episodes(steps, column=0):
    """The first step, return, length and termination of each whole episode."""
    starts = [0, *(np.flatnonzero(steps.first[:, column]) + 1)]
    for start, end in zip(starts, np.flatnonzero(steps.last[:, column]) + 1, strict=False):
        score = float(steps.reward[start:end, column].sum())
        yield (
            int(start),
            (pytest.approx(score, abs=1e-5), end - start, steps.terminated[end - 1, column]),
        )


def at(states, step):
    return jax.tree.map(lambda leaf: leaf[step, 0], states.inner)


def random_actions(steps, choices):
    return np.random.default_rng(0).choice(np.int32(choices), (steps, 1))


@pytest.mark.parametrize("package", ["navix", "xminigrid"])
def test_grid_worlds_in_jax(package):
    module, config = pytest.importorskip(package), pc.envs.TaskConfig(max_episode_steps=25)
    if package == "navix":
        env = pc.envs.navix("navix-empty-random-5x5", 1, config)
        step = jax.jit(module.make("Navix-Empty-Random-5x5-v0").replace(max_steps=25).step)
        ended = lambda t: (t.is_done(), t.is_termination())  # noqa: E731
        own = lambda t: t.replace(observation=module.observations.symbolic(t.state))  # noqa: E731
    else:
        env = pc.envs.xminigrid("xminigrid/EmptyRandom-5x5", 1, config)
        theirs, params = module.make("MiniGrid-EmptyRandom-5x5", max_steps=25)
        step = jax.jit(lambda *given: theirs.step(params, *given))
        ended, own = (lambda t: (t.last(), t.discount == 0)), lambda t: t
    actions = random_actions(200, [0, 1, 2])
    steps, states = ours(env, actions)
    for start, episode in episodes(steps):
        timestep, score, length = own(at(states, start)), 0, 0
        while not ended(timestep)[0]:
            timestep = step(timestep, actions[start + length, 0])
            score, length = score + float(timestep.reward), length + 1
        assert (score, length, ended(timestep)[1]) == episode
    assert steps.terminated.any()
    assert steps.truncated.any()
    assert set(steps.observation.sum(axis=-1).ravel().tolist()) == {3 if package == "navix" else 2}
    last = jax.tree.map(lambda leaf: leaf[-1], states)
    assert env.draw(last).dtype == np.uint8
    assert set(env.positions(last).ravel().tolist()) <= {1, 2, 3}


@pytest.mark.parametrize(
    "game", ["Craftax-Classic", pytest.param("Craftax", marks=pytest.mark.slow)]
)
def test_craftax(game):
    make = pytest.importorskip("craftax.craftax_env").make_craftax_env_from_name
    env = pc.envs.craftax(game, 1, pc.envs.TaskConfig(max_episode_steps=150))
    actions = random_actions(500, range(env.num_actions))
    steps, states = ours(env, actions)
    theirs = make(f"{game}-Symbolic-v1", auto_reset=False)
    params = theirs.default_params.replace(max_timesteps=150)
    for start, episode in episodes(steps):
        state, score, length, done = at(states, start), 0, 0, False
        while not done:
            key = jax.random.split(states.key[start + length])[1]
            _, state, reward, done, _ = theirs.step(key, state, actions[start + length, 0], params)
            score, length = score + float(reward), length + 1
        assert (score, length, length < 150) == episode
        logged = env.measures(jax.tree.map(lambda leaf: leaf[start + length], states))  # noqa: B023
        assert [each.item() for each in logged.values()].count(True) == state.achievements.sum()
        assert logged["achievement/collect_sapling"] == state.achievements[3]
    assert steps.reward.any()
    assert steps.last.sum() >= 3


@pytest.mark.parametrize("name", ["MiniGrid-Empty-Random-5x5-v0", "QuadrupedWalk-v1"])
def test_envpools_tasks_for_two_vmapped_seeds(name):
    envpool, config = pytest.importorskip("envpool"), pc.envs.TaskConfig(max_episode_steps=25)
    is_grid = name.startswith("MiniGrid")
    env = (pc.envs.minigrid if is_grid else pc.envs.dm_control)(name, 1, config, seeds=[4, 7])
    pool = envpool.make(name, "gymnasium", seed=[stream_seed(7, 0)], max_episode_steps=25)
    pool.reset()
    space, (states, _) = pool.action_space, jax.vmap(env.reset)(jax.random.split(KEY))
    shares = np.random.default_rng(0).random((150, 1, *space.shape), np.float32)
    step, ends = jax.jit(jax.vmap(env.step, (0, None))), set()
    for grid_action, share in zip(random_actions(150, [0, 1, 2, 2]), shares, strict=True):
        states, steps = step(states, grid_action if is_grid else 2 * share - 1)
        own = (
            grid_action
            if is_grid
            else space.low + (1 + (2 * share - 1)) / 2 * (space.high - space.low)
        )
        seen, reward, terminated, truncated, info = pool.step(own)
        assert steps.reward[1] == pytest.approx(reward, abs=1e-4)
        assert (steps.terminated[1], steps.last[1]) == (terminated, terminated | truncated)
        ends |= {(terminated.item(), truncated.item())}
        if is_grid:
            assert (steps.observation[1, ..., :11].argmax(axis=-1) == seen["image"][..., 0]).all()
            assert (env.positions(states)[1, 0] == info["agent_pos"][0, ::-1]).all()
    assert ends >= {(is_grid, not is_grid)}


@pytest.mark.parametrize(
    ("typed", "name", "module"),
    [
        ("minigrid_doorkey_8x8", "MiniGrid-DoorKey-8x8-v0", "envpool"),
        ("dm_control/cartpole-swingup_sparse-v0", "CartpoleSwingupSparse-v1", "envpool"),
        ("fish-swim", "FishSwim-v1", "envpool"),
        ("FishingDerby", "FishingDerby", "envpool"),
        ("craftax classic", "Craftax-Classic-Symbolic-v1", "craftax"),
        ("Navix-DoorKey-5x5", "Navix-DoorKey-5x5-v0", "navix"),
        ("xminigrid/MiniGrid-DoorKey-5x5-v0", "xminigrid/MiniGrid-DoorKey-5x5", "xminigrid"),
    ],
)
def test_names_as_typed_and_a_missing_package(typed, name, module, monkeypatch):
    pytest.importorskip(module)
    assert find_env(typed) == find_env(name) == name
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(pc.InputError, match=f"pip install '{module}"):
        find_env(typed)


def test_every_control_task_is_known_for_one_and_no_game_is():
    pytest.importorskip("envpool")
    specs = pytest.importorskip("envpool.registration").registry.specs
    suites = {"envpool.mujoco.dmc": "control", "envpool.atari": "atari"}
    for name, (module, *_) in specs.items():
        assert suite_of(name) == suites.get(module, suite_of(name)), name
    with pytest.raises(pc.InputError, match="Give its version"):
        find_env("MiniGrid-ObstructedMaze-1Q")


@pytest.mark.parametrize("bonus", ["cts", "pixelcnn", "simhash", "rnd", "binned"])
@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("MiniGrid-DoorKey-5x5", "envpool"),
        ("walker-walk", "envpool"),
        ("Craftax-Classic", "craftax"),
    ],
)
def test_every_bonus_takes_every_family(name, module, bonus):
    pytest.importorskip(module)
    program = Program(configure(env=name, bonus=bonus, num_envs=8, recurrent=True))
    assert sum(array.size * array.dtype.itemsize for array in program.arrays.values()) < 1e8
