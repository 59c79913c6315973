"""Every agent with every bonus, on every kind of observation."""

import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.parts.agents import AGENTS
from pseudocount_jax.parts.bonuses import BONUSES
from pseudocount_jax.runs.training.config import configure
from tests.processes import tables

pytestmark = pytest.mark.usefixtures("broadcasting")
LEARNED = [name for name, part in BONUSES.items() if "bonus_features" in part.settings]
# Each with the module that it needs.
ENVS = {"maze": "jax", "Freeway": "envpool", "MountainCar": "gymnax", "Breakout-MinAtar": "gymnax"}


@pytest.mark.parametrize("env", ENVS)
@pytest.mark.parametrize("name", BONUSES)
def test_every_bonus_takes_every_kind_of_observation(name, env):
    pytest.importorskip(ENVS[env])
    config = configure(env=env, bonus=name)
    assert configure(**config.settings()) == config
    made = config.build_env(2, range(1), None)
    if name == "binned" and made.has_frames:
        with pytest.raises(pc.InputError, match="takes vectors"):
            config.build_bonus(made)
        return
    bonus = pc.bonus.on_transitions(config.build_bonus(made))

    def paid(seen):
        steps = pc.bonus.Transition(seen, made.zero_actions(3, 2), seen)
        state = bonus.init(jax.random.key(0), jax.tree.map(lambda x: x[0, 0], steps), num_envs=2)
        return bonus.update_many(state, steps, first=np.ones((3, 2), bool))[1]

    rollout = jax.ShapeDtypeStruct((3, 2, *made.observation_shape), made.observation_dtype)
    assert jax.eval_shape(paid, rollout).shape == (3, 2)


@pytest.mark.slow
@pytest.mark.parametrize("env", ENVS)
@pytest.mark.parametrize("bonus", ["pixelcnn", "simhash", "rnd", *LEARNED])
@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_trains_with_every_bonus(agent, bonus, env, tmp_path):
    pytest.importorskip(ENVS[env])
    settings = {"agent": agent, "bonus": bonus, "env": env, "seeds": 2, "num_envs": 4}
    early = {"learning_starts": 100} if agent == "dqn" else {}
    metrics = pc.runs.train(out=tmp_path, frames=1000, **settings, **early).metrics
    assert (metrics["bonus"] > 0).all()
    assert np.isfinite(metrics["loss"]).all()


def test_a_gymnax_run_on_the_bonus_alone_keeps_the_score_and_resumes_to_the_byte(tmp_path):
    pytest.importorskip("gymnax")
    settings = {"env": "mountain car", "agent": "dqn", "bonus": "rnd", "bonus_only": True}
    settings |= {"num_envs": 4, "max_episode_steps": 25, "learning_starts": 100, "log_every": 256}

    def stop_halfway(rows):
        if rows[-1]["frame"] > 400:
            raise KeyError

    alone = pc.runs.train(out=tmp_path / "alone", frames=1000, **settings)
    with pytest.raises(KeyError):
        pc.runs.train(out=tmp_path / "stopped", frames=1000, callback=stop_halfway, **settings)
    pc.runs.train(out=tmp_path / "stopped", frames=1000, **settings)
    assert tables(tmp_path / "stopped") == tables(alone.folder)
    assert set(alone.episodes["return"]) == {-25}
    assert alone.metrics["q_value"][-1] > 0, "the game's −1 a step would make it negative"
    trained = pc.runs.load_seed(alone.folder)
    played = pc.runs.evaluate(trained, episodes=2, gif=tmp_path / "a.gif")
    assert played.scores.tolist() == [-25, -25]
    assert (played.bonus > 0).all()


@pytest.mark.slow
def test_learned_bonuses_on_continuous_actions_resume_to_the_byte_and_tell_of_a_full_memory(
    tmp_path, capsys
):
    pytest.importorskip("gymnax")
    settings = {"env": "Pendulum-v1", "agent": "a2c", "bonus": "ride*coin_flip", "frames": 800}
    settings |= {"num_envs": 4, "bonus_memory": 50, "bonus_batch": 24, "log_every": 128}

    def stop_halfway(rows):
        if rows[-1]["frame"] > 300:
            raise KeyError

    alone = pc.runs.train(out=tmp_path / "alone", **settings)
    assert "memory filled" in capsys.readouterr().err
    with pytest.raises(KeyError):
        pc.runs.train(out=tmp_path / "stopped", callback=stop_halfway, **settings)
    pc.runs.train(out=tmp_path / "stopped", **settings)
    assert tables(tmp_path / "stopped") == tables(alone.folder)
    assert (alone.metrics["bonus"] > 0).all()
    assert (pc.runs.evaluate(pc.runs.load_seed(alone.folder), episodes=1).bonus > 0).all()


def test_what_our_agents_cannot_take_is_refused_before_anything_is_written(tmp_path):
    pytest.importorskip("gymnax")
    for settings, message in [
        ({"env": "Pendulum-v1", "agent": "dqn"}, "continuous actions"),
        ({"env": "CartPole-v1", "network": "small"}, "`network='mlp'`"),
    ]:
        with pytest.raises(pc.InputError, match=message):
            pc.runs.train(out=tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())
