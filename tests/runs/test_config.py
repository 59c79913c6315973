import pytest

import pseudocount_jax as pc
from pseudocount_jax.parts.agents import AGENTS
from pseudocount_jax.parts.bonuses import BONUSES
from pseudocount_jax.parts.presets import TABLES
from pseudocount_jax.runs.config import titles_by_setting
from pseudocount_jax.runs.searching import config as searching
from pseudocount_jax.runs.training.config import PRESETS, SECTIONS, configure


@pytest.mark.parametrize("env", ["maze", "Freeway", "MountainCar"])
@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_builds_and_its_settings_make_it_again(preset, agent, env):
    pytest.importorskip({"maze": "jax", "Freeway": "envpool", "MountainCar": "gymnax"}[env])
    config = configure(preset=preset, agent=agent, env=env)
    assert configure(**config.settings()) == config
    assert config.build(config.seeds)[1].frames_per_step > 0


def test_presets_name_only_words_and_settings_that_exist():
    families = "vector atari maze gymnax control own procedural grid minatar discrete continuous"
    words = {*PRESETS, *AGENTS, *families.split(), "multiroom", "recurrent", "route", "search"}
    others = {"env", "episodic", "search", "by_novelty", "cells", "random"}
    assert TABLES.keys() <= {*AGENTS, *BONUSES, *others}

    def check(table, settings):
        for name, value in table.items():
            assert name in (words if isinstance(value, dict) else settings)
            if isinstance(value, dict):
                check(value, settings)

    every = titles_by_setting(SECTIONS | searching.SECTIONS)
    for name, table in TABLES.items():
        of_agent = ["bonus_across_episodes"]  # whether that is safe depends on the bonus
        check(table, [*BONUSES[name].settings, *of_agent] if name in BONUSES else every)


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
        ({"agent": "a2c", "epochs": 3}, "a setting of the agent ppo"),
        ({"bonus": "rnd", "cts_size": 3}, "a setting of the bonus cts"),
        ({"sticky_actions": 0}, "a setting of Atari"),
        ({"agent": "a2c", "rollout_steps": 0}, "`rollout_steps`"),
        ({"bonus": "none", "beta": "x"}, "`beta`"),
        ({"frames": 2000, "anneal_frames": 1000}, "Raise `anneal_frames`"),
    ],
)
def test_no_setting_is_silently_dropped(settings, message):
    with pytest.raises(pc.InputError, match=message):
        configure(**settings)
