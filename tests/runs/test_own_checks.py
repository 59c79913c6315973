"""What a user's factory makes is checked before anything is written."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from tests import lab


def bonus_with(**changes):
    def update_many(state, seen, mask, *, first):
        return state, jnp.zeros(mask.shape), None

    sound = pc.bonus.Bonus(
        lambda key, example, num_envs: {"count": jnp.int32(0)},
        None,
        lambda state, seen: jnp.zeros(len(seen)),
        update_many,
    )
    return {"bonus": lambda env: sound._replace(**changes)}


def returning(result):
    return bonus_with(update_many=lambda state, seen, mask, first: result(state, 1.0 * mask))


def env_with(**changes):
    return {"env": lambda num_envs: dataclasses.replace(lab.corridor(num_envs), **changes)}


def showing(**changes):
    def step(state, actions):
        state, timestep = lab.corridor(4).step(state, actions)
        return state, dataclasses.replace(timestep, **changes)

    return env_with(step=step)


def colours(num_envs):
    maze = pc.envs.maze(num_envs)

    def coloured(state, step):
        planes = jnp.concatenate([step.observation, ~step.observation], axis=3)
        return state, dataclasses.replace(step, observation=planes)

    return dataclasses.replace(
        maze,
        reset=lambda key: coloured(*maze.reset(key)),
        step=lambda *args: coloured(*maze.step(*args)),
        observation_shape=(13, 13, 2),
    )


FAULTS = [
    ({"bonus": lambda env: None}, "must return a pc.bonus.Bonus"),
    (bonus_with(init=lambda key, example: 0), r"init\(key, example, \*, num_envs"),
    (bonus_with(init=lambda key, example, num_envs: "text"), "only arrays.*not a str"),
    (bonus_with(update_many=None), "must have a function update_many"),
    (bonus_with(query=lambda state, seen: jnp.zeros(1)), r"query must be float32\[4\]"),
    (returning(lambda state, paid: (state, paid)), r"\(state, reward, info\), not 2 values"),
    (returning(lambda state, paid: (state, paid[..., None], 0)), r"not float32\[5, 4, 1\]"),
    (returning(lambda state, paid: (state, paid > 0, 0)), r"not bool\[5, 4\]"),
    (returning(lambda state, paid: (state | {"new": 1}, paid, 0)), "keep its structure"),
    (
        returning(lambda state, paid: ({"count": paid.sum()}, paid, 0)),
        r"state\['count'\] went from int32\[\] to float32\[\]",
    ),
    ({"env": lambda num_envs: "maze"}, "must return a pc.envs.Environment"),
    ({"env": lambda num_envs: lab.corridor(3)}, "asked for 4 environments, and has 3"),
    (env_with(has_frames=True), r"must be uint8\[4, 5\].*has_frames=True"),
    (env_with(observation_shape=(6,)), r"must be float32\[4, 6\]"),
    (env_with(num_actions=2.0), "num_actions must be a whole number"),
    (env_with(reset=lambda key: (0, 0)), "must return a pc.envs.TimeStep"),
    (env_with(picture=lambda seen: seen), r"picture must be uint8 \[H, W\]"),
    (showing(reward=jnp.zeros(4, int)), r"reward of step must be float32\[4\]"),
    (showing(truncated=False), r"truncated of step must be bool\[4\], not a bool"),
    ({"env": colours, "agent": "dqn"}, "For colours"),
    ({"network": lambda env: nn.Dense}, "must return a flax.linen module"),
    ({"network": lambda env: nn.Sequential([jnp.ravel])}, r"\[3, features\], not float32\[15\]"),
    ({"network": lambda env: nn.BatchNorm(True)}, "keeps 'batch_stats'"),
]


@pytest.mark.parametrize(("given", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_refused_by_the_name_of_its_factory(given, message, tmp_path):
    settings = lab.SMALL | {"env": lab.corridor, "bonus": "none"} | given
    with pytest.raises(pc.InputError, match=f"test_own_checks:.*{message}"):
        pc.runs.train(out=tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("import a_missing_package", ModuleNotFoundError),
        ("def made(env): open('missing.npy')", FileNotFoundError),
        ("def made(env): return pc.bonus.simhash(beta=-1)", pc.InputError),
        ("def made(env): return pc.bonus.from_step(lambda *_: 1 / 0, max)", ZeroDivisionError),
    ],
)
@pytest.mark.parametrize("command", [["train", "--bonus"], ["sweep", "--grid", "bonus"]])
def test_an_error_in_the_users_code_keeps_its_traceback(
    body, error, command, tmp_path, monkeypatch
):
    module = f"lab_{error.__name__}_{command[0]}"
    (tmp_path / f"{module}.py").write_text(f"import pseudocount_jax as pc\n{body}\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(error) as caught:
        main([*command, f"{module}:made", "--out", str(tmp_path / "run")])
    assert any(str(entry.path).endswith(f"{module}.py") for entry in caught.traceback)
    assert f"in the code of {module}:made" in " ".join(caught.value.__notes__)
    assert not (tmp_path / "run").exists()
