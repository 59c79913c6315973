"""How a user's factory is named and found, and how its arguments become settings."""

import functools
import json
import runpy
import sys
from typing import Literal

import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.parts.fingerprint import OF_SOURCE, fingerprint
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.program import Program
from tests import lab


def typed(
    env,
    *,
    shift=-1.0,
    size=3,
    on=False,
    mode: Literal["a", "b"] = "a",
    widths=(1, 2),
    limit: "float | None" = None,
    whole: float = 1,
    anything=None,
    name="x",
    squash=abs,
):
    return pc.bonus.none()


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("shift", "-2", -2.0),
        ("size", "-2k", -2000),
        ("size", 1e3, 1000),
        ("on", "Yes", True),
        ("mode", " b", "b"),
        ("widths", "(64, 32)", [64, 32]),
        ("widths", 5, [5]),
        ("limit", "2", 2.0),
        ("limit", "None", None),
        ("whole", "0.5", 0.5),
        ("anything", "1e-3", 0.001),
        ("anything", "[1, 2]", [1, 2]),
        ("anything", "left", "left"),
        ("name", "007", "007"),
    ],
)
def test_a_setting_is_read_by_its_type_and_survives_its_file(name, text, value):
    settings = configure(bonus=typed, **{name: text}).settings()
    assert repr(settings[name]) == repr(value)
    stored = json.loads(json.dumps(settings)) | {"bonus": typed}
    assert repr(configure(**stored).settings()) == repr(settings)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"bonus": typed, "size": "2.5"}, "write its default with a point"),
        ({"bonus": typed, "shift": "nan"}, "`shift`"),
        ({"bonus": typed, "mode": "c"}, "choices are: a, b"),
        ({"bonus": typed, "squash": "x"}, "but no setting"),
        ({"bonus": typed, "shfit": 1}, "Did you mean 'shift'.*typed has: shift, size"),
        ({"bonus": lambda env, ridge=1.0: 0, "ridge": 2}, "comes after a \\*"),
        ({"bonus": lambda env, *, ridge: 0}, "no default for `ridge`. Give"),
        ({"bonus": lambda env, *, discount=0.5: 0}, "so has the agent ppo.*Rename it"),
        ({"bonus": lambda env, *, out=1: 0}, "so has the run"),
        ({"bonus": lambda: 0}, "cannot be called with env alone"),
        ({"bonus": pc.bonus.none()}, "without calling it"),
        ({"env": lab.corridor(2)}, "factory\\(num_envs"),
        ({"network": lab.narrow(None)}, "without calling it"),
        ({"bonus": "tests.lba:pairs"}, "Cannot import tests.lba:pairs.*PYTHONPATH"),
        ({"bonus": "tests.lab:piars"}, "lab.py. Unknown factory 'piars'. Did you mean 'pairs'"),
        ({"bonus": "tests.lab:SMALL"}, "is no function"),
        ({"bonus": "tests.lab.pairs"}, "with a colon"),
        ({"env": "ale_py:ALE/Pong-v5"}, "Write module:factory"),
        ({"bonus": "__main__:mine"}, "pass the factory itself"),
        ({"bonus": "episodic"}, "episodic\\(simhash\\)"),
        ({"bonus": "episodc(rnd)"}, "Did you mean 'episodic'"),
        ({"bonus": "rnd+rnd"}, "two terms of one name"),
    ],
)
def test_a_mistake_is_named_with_its_fix(given, message):
    with pytest.raises(pc.InputError, match=message):
        configure(**given)


def test_a_factory_has_one_name_however_it_is_given_and_no_preset_of_ours():
    ways = lab.pairs, "tests.lab:pairs", " ./tests/lab.py : pairs()", functools.partial(lab.pairs)
    (settings,) = {json.dumps(configure(bonus=way).settings()) for way in ways}
    assert json.loads(settings).items() >= {"bonus": "tests.lab:pairs", "beta": 0.5}.items()
    assert configure(bonus=functools.partial(lab.pairs, beta=2.0)) == configure(
        bonus=lab.pairs, beta=2
    )
    sized = configure(env=lambda num_envs, *, frame_size=7, simhash_bits=1: 0, bonus="none")
    assert (sized.values["frame_size"], sized.values["simhash_bits"]) == (7, 1)


def test_closures_and_lambdas_that_differ_have_different_names():
    def scaled(by):
        def factory(env):
            return pc.bonus.simhash(by)

        return factory

    lambdas = [lambda env: pc.bonus.simhash(), lambda env: pc.bonus.rnd()]
    names = [
        configure(bonus=each).run.bonus for each in (scaled(1), scaled(2), *lambdas, scaled(1))
    ]
    assert len(set(names)) == 4
    assert names[0] == names[-1]


def test_help_and_flags_cover_what_is_in_the_current_folder(tmp_path, monkeypatch, capsys):
    (tmp_path / "a_lab.py").write_text("from tests.lab import corridor, pairs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    for command in (
        ["train", "--bonus", "a_lab:pairs"],
        ["sweep", "--method", "a", "bonus=a_lab:pairs"],
    ):
        with pytest.raises(SystemExit, match="0"):
            main([*command, "--help"])
        assert "--power X             how fast the bonus falls (0.5)" in capsys.readouterr().out
    flags = ["--length", "9", "--env", "a_lab:corridor", "--prize=-1e-3", "--show-settings"]
    assert main(["train", *flags]) == 0
    assert json.loads(capsys.readouterr().out).items() >= {"length": 9, "prize": -0.001}.items()
    assert main(["train", "--lenght", *flags[1:]]) == 2
    assert "Did you mean 'length'" in capsys.readouterr().err


def test_each_term_of_a_sum_has_its_own_beta():
    text = " Episodic( simhash ) + normalized(tests.lab:pairs)+simhash"
    given = {"env": lab.corridor, "simhash_table_size": 64, "num_envs": 2, "beta": 2}
    config = configure(bonus=text, simhash_beta=0.25, normalised_pairs_beta=0, **given)
    assert config.run.bonus == "episodic(simhash)+normalised(tests.lab:pairs)+simhash"
    assert config.values["episodic_simhash_beta"] == 1, "SimHash's preset"
    env = config.build_env(2, [0], None)
    bonus, seen = config.build_bonus(env), env.reset(None)[1].observation
    step = pc.bonus.Transition(seen, seen[:, 1].astype(int), seen)
    state = bonus.init(
        jax.random.key(0), pc.bonus.Transition(*(part[0] for part in step)), num_envs=2
    )
    _, reward, _ = bonus.update(state, step, first=seen[:, 0] > 0)
    assert reward.tolist() == pytest.approx([2 * (1 + 0.25), 2 * (1 + 0.25 / 2**0.5)])


def test_a_product_has_the_beta_of_its_first_factor_and_binds_tighter_than_a_sum():
    given = {"env": lab.corridor, "simhash_table_size": 64, "num_envs": 2}
    text = "First-Visit(simhash) * simhash + first_visit"
    config = configure(bonus=text, first_visit_simhash_beta=3, first_visit_beta=0.5, **given)
    assert config.run.bonus == "first_visit(simhash)*simhash+first_visit"
    assert "simhash_beta" not in config.values
    env = config.build_env(2, [0], None)
    bonus, seen = config.build_bonus(env), env.reset(None)[1].observation
    state = bonus.init(jax.random.key(0), seen[0], num_envs=2)
    _, rewards, _ = bonus.update_many(state, seen[None].repeat(2, 0), first=np.zeros((2, 2), bool))
    np.testing.assert_allclose(rewards, [[3 + 0.5, 3 / 2 + 0.5], [0, 0]], rtol=1e-6)


def test_a_number_is_traced_only_if_the_factory_can_take_it_so():
    def mixed(env, *, beta=1.0, cut=0.5, share=0.5, bits=4):
        return pc.bonus.simhash(
            beta if cut > 0 else 0, bits=bits, layout="vector", table_size=int(64 * share)
        )

    traced = Program(configure(env=lab.corridor, bonus=mixed, agent="a2c")).traced
    assert {"beta", "prize", "learning_rate", "discount"} <= set(traced)
    assert not {"cut", "share", "bits", "length", "imitation"} & set(traced)


SOURCE = """
import flax.linen as nn
SCALE = 2
def helper(x):
    return SCALE * x + 1
def other(): return 5
class Net(nn.Module):
    width: int = 8
    @nn.compact
    def __call__(self, x):
        return nn.relu(x)
def factory(env, *, beta=0.1):  # a remark
    return lambda x: helper(x), Net()
"""


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("a remark", "another\n\n", False),
        ("return 5", "return 6", False),
        ("SCALE = 2", "SCALE = 3", True),
        ("x + 1", "x - 1", True),
        ("nn.relu", "nn.tanh", True),
        ("int = 8", "int = 9", True),
        ("helper(x),", "helper(-x),", True),
    ],
)
def test_the_fingerprint_follows_what_the_factory_reaches(old, new, counts, tmp_path):
    def of(name, source):
        (tmp_path / name).write_text(source)
        return fingerprint(runpy.run_path(tmp_path / name, run_name="__main__")["factory"])

    assert of("old.py", SOURCE).endswith(OF_SOURCE)
    assert (of("old.py", SOURCE) != of("new.py", SOURCE.replace(old, new))) == counts


def test_a_lambda_is_named_by_its_own_source_and_not_by_its_line():
    def name(factory, _):
        return configure(bonus=factory).run.bonus

    first = name(lambda env: pc.bonus.simhash(1 + env.num_envs), "é")
    assert first == name(lambda env: pc.bonus.simhash(1 + env.num_envs), "other words")
    assert first != name(lambda env: pc.bonus.simhash(1 - env.num_envs), "é")
