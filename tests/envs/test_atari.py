import gc
import os
from types import SimpleNamespace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.envs.emulator import XLA_CALLS_OFFERED, stream_seed
from pseudocount_jax.envs.games import find_game

envpool = pytest.importorskip("envpool")

KEY = jax.random.key(0)
BOTH_PATHS = pytest.mark.parametrize("use_callback", [False, True][not XLA_CALLS_OFFERED :])


def play(env, actions):
    """Actions [seeds, T, N] -> timesteps [seeds, T, N], under jit, vmap and scan."""

    def run(key, actions):
        return jax.lax.scan(env.step, env.reset(key)[0], actions)[1]

    return jax.device_get(jax.jit(jax.vmap(run))(jax.random.split(KEY, len(actions)), actions))


@BOTH_PATHS
def test_vmapped_seeds_match_envpool_driven_by_hand(use_callback):
    actions = np.random.default_rng(0).integers(6, size=(2, 130, 2), dtype=np.int32)
    config = pc.envs.AtariConfig(max_episode_steps=120)
    env = pc.envs.atari("SpaceInvaders", 2, config, seeds=[5, 9], use_callback=use_callback)
    got = play(env, actions)
    for row, seed in enumerate([5, 9]):
        pool = envpool.make(
            "SpaceInvaders-v5",
            env_type="gymnasium",
            num_envs=2,
            seed=[stream_seed(seed, 0), stream_seed(seed, 1)],
            repeat_action_probability=0.25,
            use_fire_reset=False,
            max_episode_steps=120,
        )
        pool.reset()
        for time, action in enumerate(actions[row]):
            frames, reward, *_ = pool.step(action)
            np.testing.assert_array_equal(got.observation[row, time], frames.transpose(0, 2, 3, 1))
            np.testing.assert_array_equal(got.reward[row, time], reward)
    assert got.reward.max() > 1, "the score is raw"
    assert set(got.truncated.nonzero()[1]) == {119}
    assert set(got.first.nonzero()[1]) == {120}
    assert not got.terminated.any()


def test_the_callback_serves_where_jax_refuses_envpools_xla_calls(monkeypatch):
    def refuse(pool):
        raise jax.errors.JaxRuntimeError("the handler's API version (0.4) is incompatible")

    monkeypatch.setattr(type(envpool.make("Freeway-v5", env_type="gymnasium")), "xla", refuse)
    actions = np.ones((1, 5, 2), np.int32)
    got = play(pc.envs.atari("Freeway", 2, use_callback=False), actions)
    chex.assert_trees_all_equal(got, play(pc.envs.atari("Freeway", 2, use_callback=True), actions))


@pytest.mark.parametrize(
    ("platform", "version", "by_callback"),
    [
        ("tpu", "libtpu", True),
        ("gpu", "PJRT C API\nrocm 603", True),
        ("gpu", "cuda 12090", False),
    ],
)
def test_tpus_and_rocm_step_through_the_callback(platform, version, by_callback, monkeypatch):
    env = pc.envs.atari("Freeway", 1)
    state, _ = env.reset(KEY)
    device = SimpleNamespace(platform=platform, client=SimpleNamespace(platform_version=version))
    monkeypatch.setattr(jax, "local_devices", lambda: [device])
    program = str(jax.make_jaxpr(env.step)(state, jnp.zeros(1, int)))
    assert ("io_callback" in program) == (by_callback or not XLA_CALLS_OFFERED)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux gives jobs cores")
@pytest.mark.parametrize(("cores", "workers"), [(3, 3), (64, 5)])
def test_a_pool_has_a_worker_for_each_core_of_the_job(cores, workers, monkeypatch):
    pools, make = [], envpool.make
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    monkeypatch.setattr(envpool, "make", lambda *a, **k: pools.append(make(*a, **k)) or pools[0])
    jax.block_until_ready(pc.envs.atari("Freeway", 5).reset(KEY))
    assert pools[0].config["num_threads"] == workers


def test_only_game_over_ends_an_episode_and_the_room_is_read():
    env = pc.envs.atari("MontezumaRevenge", 1)
    walk_off_the_ledge = np.full((1, 400, 1), 4, np.int32)
    got = jax.tree.map(np.squeeze, play(env, walk_off_the_ledge))
    end = got.terminated.argmax()
    assert end > 100, "six lives take longer than one"
    assert got.first.argmax() == end + 1
    assert set(got.room) == {1}
    assert not got.truncated.any()


def test_neighbouring_seeds_share_no_stream():
    streams = [stream_seed(seed, index) for seed in range(64) for index in range(64)]
    assert len(set(streams)) == len(streams)
    actions = np.random.default_rng(0).integers(18, size=(1, 60, 1), dtype=np.int32)
    env = pc.envs.atari("MontezumaRevenge", 3, seeds=[0, 1])
    films = play(env, np.tile(actions, (2, 1, 3))).observation
    assert len({films[seed, :, index].tobytes() for seed, index in np.ndindex(2, 3)}) == 6


@BOTH_PATHS
def test_misuse_is_refused_or_marked_and_never_crashes(use_callback):
    env = pc.envs.atari("Freeway", 3, use_callback=use_callback)
    state, _ = env.reset(KEY)
    for actions, message in [
        (np.zeros(3), "integers"),
        (np.zeros(2, int), r"shape \[3\]"),
        (np.array([0, 0, 18]), "from 0 to 2; found 18"),
    ]:
        with pytest.raises(pc.InputError, match=message):
            env.step(state, actions)
    step = jax.jit(env.step)
    _, timestep = step(state, jnp.array([1000, 1, -1]))
    assert np.isnan(timestep.reward).tolist() == [True, False, True]
    _, from_a_used_state = step(state, jnp.zeros(3, int))
    assert np.isnan(from_a_used_state.reward).all()


@BOTH_PATHS
def test_a_compiled_step_outlives_its_environment(use_callback):
    env = pc.envs.atari("Freeway", 2, use_callback=use_callback)
    state, _ = env.reset(KEY)
    actions = jnp.zeros(2, int)
    step = jax.jit(env.step).lower(state, actions).compile()
    del env
    jax.clear_caches()
    gc.collect()
    for _ in range(5):
        state, timestep = step(state, actions)
    chex.assert_trees_all_equal(timestep.reward, jnp.zeros(2))


def test_the_vmap_must_match_the_seeds():
    env = pc.envs.atari("Freeway", 1, seeds=[0, 1])
    with pytest.raises(pc.InputError, match="vmap of size 2"):
        env.reset(KEY)
    with pytest.raises(pc.InputError, match="vmap of size 2"):
        jax.vmap(env.reset)(jax.random.split(KEY, 3))


@pytest.mark.parametrize("seeds", [[], [1, 1], [-1], [0.5], 3])
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(pc.InputError, match="seed"):
        pc.envs.atari("Freeway", 1, seeds=seeds)


def test_noop_max_of_zero_is_refused():
    with pytest.raises(pc.InputError, match="noop_max"):
        pc.envs.AtariConfig(noop_max=0)


@pytest.mark.parametrize(
    "typed",
    ["MontezumaRevenge", "montezuma_revenge", "MontezumaRevenge-v5", "ALE/MontezumaRevenge-v5",
     " montezuma-revenge ", "Montezuma's Revenge", "MONTEZUMA’S REVENGE"],
)  # fmt: skip
def test_names_as_people_type_them(typed):
    assert find_game(typed) == "MontezumaRevenge"


@pytest.mark.parametrize(
    "typed", ["PongNoFrameskip-v4", "PongDeterministic-v4", "Pong-v0", "Pong-v4", "ALE/Pong-ram-v5"]
)
def test_a_name_that_asks_for_other_settings_is_refused(typed):
    with pytest.raises(pc.InputError, match=r"not applied here\. Use 'Pong'"):
        find_game(typed)


def test_an_unknown_game_gets_the_nearest():
    with pytest.raises(pc.InputError, match="Did you mean 'MontezumaRevenge'"):
        find_game("montezuma")
    with pytest.raises(pc.InputError, match="Unknown game"):
        find_game("HalfCheetah-v5")


def test_a_resumed_environment_starts_with_a_reset_step_on_other_streams():
    def frames(stream):
        env = pc.envs.atari("Freeway", 4, streams=[stream])
        saved = jax.eval_shape(env.reset, jax.random.key(0))[0]
        state = env.resume(jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), saved))
        state, first = env.step(state, np.zeros(4, np.int32))
        _, second = env.step(state, np.zeros(4, np.int32))
        assert first.first.all()
        assert not second.first.any()
        assert np.isfinite([first.reward, second.reward]).all()
        return first.observation

    assert not np.array_equal(frames(0), frames(2**40))


def test_a_mode_a_difficulty_and_the_full_action_set_reach_the_emulator():
    def start(**settings):
        env = pc.envs.atari("SpaceInvaders", 1, pc.envs.AtariConfig(noop_max=1, **settings))
        steps = play(env, np.full((1, 60, 1), env.num_actions - 1))
        return env.num_actions, steps.observation.tobytes()

    sizes, memories = zip(start(), start(mode=5), start(difficulty=1), strict=True)
    assert (sizes, len(set(memories))) == ((6, 6, 6), 3)
    assert start(full_action_space=True)[0] == 18
    with pytest.raises(pc.InputError, match="Pong cannot be played with `mode=9`"):
        pc.envs.atari("Pong", 1, pc.envs.AtariConfig(mode=9))
