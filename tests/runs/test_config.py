import pytest

import pseudocount_jax as pc
from pseudocount_jax.runs.config import PRESETS, configure, sections_by_setting
from pseudocount_jax.runs.parts.agents import AGENTS
from pseudocount_jax.runs.parts.bonuses import BONUSES
from pseudocount_jax.runs.parts.envs import SUITES


@pytest.mark.parametrize("env", ["maze", "Freeway", "MountainCar"])
@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_builds_and_its_settings_make_it_again(preset, agent, env):
    pytest.importorskip({"maze": "jax", "Freeway": "envpool", "MountainCar": "gymnax"}[env])
    config = configure(preset=preset, agent=agent, env=env)
    assert configure(**config.settings()) == config
    assert config.build(config.seeds)[1].frames_per_step > 0


def test_presets_name_only_tags_and_settings_that_exist():
    tags = {
        *PRESETS,
        *AGENTS,
        *SUITES,
        "own",
        "discrete",
        "vector",
        "cells",
        "continuous",
        "recurrent",
        "route",
        "search",
    }
    for part in [*AGENTS.values(), *SUITES.values(), *BONUSES.values()]:
        for condition, values in part.presets[0].items():
            assert set(condition.replace("|", " ").split()) <= tags
            assert (
                values.keys()
                <= (part.options if part in BONUSES.values() else sections_by_setting()).keys()
            )


def test_given_settings_override_the_preset_and_annealing_follows_the_frames():
    settings = configure(agent="A2C", preset="paper", frames="2M", beta="0.3").settings()
    assert (settings["agent"], settings["rollout_steps"]) == ("a2c", 5)
    assert (settings["beta"], settings["anneal_frames"]) == (0.3, 2_000_000)


def test_the_default_beta_is_that_of_the_bonus():
    bonuses = ("cts", "pixelcnn", "simhash")
    betas = [configure(preset="paper", bonus=bonus).values["beta"] for bonus in bonuses]
    assert betas == [0.01, 1, 0.01]


def test_a_baseline_accepts_its_methods_flags():
    assert "beta" not in configure(bonus="none", beta=0.3).settings()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_env": 3}, "Did you mean 'num_envs'"),
        ({"agent": "a2c", "epochs": 3}, "a setting of --agent ppo"),
        ({"bonus": "rnd", "cts_size": 3}, "a setting of --bonus cts"),
        ({"sticky_actions": 0}, "a setting of Atari"),
        ({"agent": "a2c", "rollout_steps": 0}, "--rollout-steps"),
        ({"bonus": "none", "beta": "x"}, "--beta"),
        ({"frames": 2000, "anneal_frames": 1000}, "Raise --anneal-frames"),
    ],
)
def test_no_setting_is_silently_dropped(settings, message):
    with pytest.raises(pc.InputError, match=message):
        configure(**settings)
