"""A constructor's signature and docstring are the one declaration of a part."""

import inspect
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.parts import bonuses, implied
from pseudocount_jax.runs.training.config import SECTIONS, configure
from pseudocount_jax.runs.training.program import Program, share_programs
from tests import lab
from tests.released import DATA


@pytest.mark.parametrize("name", bonuses.BONUSES)
def test_a_run_calls_the_public_constructor_with_every_argument(name):
    declaration, config = bonuses.DECLARATIONS[name], configure(env=lab.corridor, bonus=name)
    arguments = declaration.arguments(config.build_env(2, [0], None), config.values)
    assert arguments.keys() == inspect.signature(getattr(pc.bonus, name)).parameters.keys() - {
        "bonus"
    }
    of_the_environment = {key.rpartition(".")[2] for key in implied.ALWAYS}
    assert arguments.keys() - declaration.names.keys() <= of_the_environment


def test_every_setting_has_help():
    assert [name for each in SECTIONS.values() for name in each if not each[name].help] == []


def test_a_flag_reaches_the_formula():
    """E3B's first b is |φ|²/λ."""

    def first_b(**given):
        env, config = lab.corridor(1), configure(env=lab.corridor, bonus="e3b", **given)
        bonus, seen = config.build_bonus(env), np.eye(5, dtype=np.float32)[:, None]
        steps = pc.bonus.Transition(seen[:2], np.zeros((2, 1), int), seen[1:3])
        state = bonus.init(jax.random.key(0), jax.tree.map(lambda x: x[0, 0], steps), num_envs=1)
        return bonus.update_many(state, steps, first=np.ones((2, 1), bool))[2]["elliptical"][1, 0]

    assert first_b() / first_b(e3b_ridge="0.4") == pytest.approx(4)


def test_a_new_constructor_needs_no_further_code(monkeypatch):
    def flat(beta=2.0, *, num_actions=None, power: float = 1.0, copies: int = 1):
        """A constant.

        Args:
            power: of the number of actions.
        """
        reward = copies * beta * num_actions**power
        return pc.bonus.from_step(lambda *_: (), lambda _, __, mask, ___: ((), reward * mask, {}))

    part = bonuses.Declaration("flat", flat).part()
    assert list(part.settings) == ["beta", "flat_power", "flat_copies"]
    assert part.settings["flat_power"].help == "of the number of actions"
    monkeypatch.setitem(bonuses.BONUSES, "flat", part)
    config = configure(env=lab.corridor, bonus="flat", flat_power="3", flat_copies="1k")
    steps = pc.bonus.Transition(*np.zeros((3, 1)))
    assert config.build_bonus(lab.corridor(1)).query((), steps) == 1000 * 2 * 2**3
    assert "flat_power" in Program(config).traced


def test_a_grid_over_an_argument_is_one_program_and_each_point_is_checked():
    def grid(*values):
        given = {"env": lab.corridor, "agent": "a2c", "bonus": "noveld"}
        return share_programs({value: configure(noveld_alpha=value, **given) for value in values})

    assert [points for _, points in grid(0.1, 0.5)] == [[0.1, 0.5]]
    with pytest.raises(pc.InputError, match="`noveld_alpha` must be"):
        grid(0.1, -1)


def test_show_settings_says_where_each_value_came_from(capsys):
    assert main(["train", "--bonus", "e3b", "--epochs", "3", "--show-settings"]) == 0
    values, sources = capsys.readouterr()
    by_flag = {
        flag: line.partition(":")[0] for line in sources.splitlines() for flag in line.split()
    }
    assert json.loads(values)["e3b_ridge"] == 0.1
    assert [by_flag[flag] for flag in ("--epochs", "--beta", "--frames", "--e3b-ridge")] == [
        "given",
        "preset e3b",
        "preset env.maze",
        "default of the bonus e3b",
    ]


@pytest.mark.parametrize(
    ("given", "in_python", "in_a_shell"),
    [
        (
            {"imitation": 1},
            "Add `bonus_head=True`, or give `imitation=0`",
            "--bonus-head, or give --imitation 0",
        ),
        ({"bonus": "ngu", "ngu_neighbours": 0}, "`ngu_neighbours` must", "--ngu-neighbours must"),
        ({"bonus": "e3b", "ridge": 1}, "mean `e3b_ridge`", "mean --e3b-ridge"),
    ],
)
def test_only_the_command_line_names_flags(given, in_python, in_a_shell, tmp_path, capsys):
    with pytest.raises(pc.InputError, match=in_python):
        pc.runs.train(out=tmp_path, **given)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    assert main(["train", "--out", str(tmp_path), *flags]) == 2
    assert in_a_shell in capsys.readouterr().err


def test_a_run_reads_its_settings_once(tmp_path, monkeypatch):
    stored = pc.runs.load(shutil.copytree(DATA / "format_2" / "dqn", tmp_path / "dqn"))
    reads, read = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: reads.append(path.name) or read(path))
    pc.runs.train(out=stored.folder, progress=False, **stored.settings | {"frames": 200})
    assert reads.count("config.json") == 1


def test_a_folder_from_before_an_argument_was_a_setting_pools_with_a_new_one():
    old = pc.runs.load(DATA / "unmended" / "cartpole").settings
    assert (old["e3b_ridge"], old["e3b_normalise"], old["cts_depth"]) == (0.1, True, None)
    pytest.importorskip("gymnax")
    given = json.loads((DATA / "unmended" / "cartpole" / "config.json").read_text())
    new = configure(**{name: old[name] for name in old.keys() & given.keys()}, legacy=True)
    assert new.settings().items() >= old.items()


@pytest.mark.parametrize(("given", "rates"), [(None, [1e-4, 1e-3]), (0.5, [0.5, 0.5])])
def test_terms_keep_their_own_defaults_of_a_setting_that_they_share(given, rates, monkeypatch):
    found = []
    for name in ("ride", "e3b"):
        monkeypatch.setattr(
            bonuses.DECLARATIONS[name],
            "_constructor",
            lambda **arguments: found.append(arguments["learning_rate"]) or pc.bonus.none(),
        )
    settings = {"bonus_learning_rate": given} if given else {}
    configure(bonus="ride+e3b", **settings).build_bonus(pc.envs.maze(2))
    assert found == rates
