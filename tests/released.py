"""What the manual shows, and so a release keeps. `python -m tests.released` adds to the record."""

import argparse
import inspect
import json
import re
import sys
from pathlib import Path

import pseudocount_jax as pc
from pseudocount_jax.cli import make_parser
from pseudocount_jax.folder.layout import FORMAT_VERSION
from pseudocount_jax.runs.states import array_shapes, state_shapes
from pseudocount_jax.runs.training.config import configure

DATA = Path(__file__).parent / "data"
INTERFACE = DATA / "interface.json"
# Of any other class, users only read the fields.
MADE_BY_USERS = re.compile(
    r"\w*(Config|Bonus)|Agent|Arms|Batch|DensityModel|Encoder|Environment|Gaussian|History|Method"
    r"|MDP|PlanningAgent|Policy|Recoding|TimeStep|Transition"
)
# Between them and the stored maze runs, these have every kind of state.
RUNS = [
    "MontezumaRevenge ppo cts quick",
    "MontezumaRevenge a2c rnd paper",
    "MontezumaRevenge dqn pixelcnn paper",
    "MountainCar-v0 ppo simhash quick",
    "DeepSea-bsuite dqn rnd quick",
]


def as_word(default):
    text = "function" if inspect.isroutine(default) else repr(default)
    return re.sub(r"\s", "", text)


def parameters(function):
    """As text: a name, after * if keyword-only and ** if variadic, and then =default if any."""
    marks = {"KEYWORD_ONLY": "*", "VAR_KEYWORD": "**", "VAR_POSITIONAL": "**"}
    return [
        marks.get(each.kind.name, "")
        + name
        + ("" if each.default is each.empty else f"={as_word(each.default)}")
        for name, each in inspect.signature(function).parameters.items()
    ]


def shown_methods(cls):
    ours = (base for base in reversed(cls.__mro__) if base.__module__.startswith(pc.__name__))
    members = {name: member for base in ours for name, member in vars(base).items()}
    return [
        name for name, member in members.items() if inspect.isfunction(member) and member.__doc__
    ]


def public_callables(owner=pc, prefix="pc"):
    for name in owner.__all__ if inspect.ismodule(owner) else shown_methods(owner):
        member, path = getattr(owner, name, None), f"{prefix}.{name}"
        if name.startswith("_"):
            continue
        if inspect.isclass(member) and issubclass(member, Exception):
            yield path, []
        elif inspect.isclass(member) and not MADE_BY_USERS.fullmatch(name):
            yield path, [f"*{field}=" for field in inspect.signature(member).parameters]
        elif callable(member):
            yield path, parameters(member)
        if inspect.ismodule(member) or inspect.isclass(member):
            yield from public_callables(member, path)


def flags():
    (commands,) = make_parser()._subparsers._group_actions
    for name, parser in commands.choices.items():
        words = [
            f"*{flag}={'' if action.default == argparse.SUPPRESS else as_word(action.default)}"
            for action in parser._actions
            for flag in action.option_strings
        ]
        yield f"pseudocount {name}", words


def interface():
    return {name: " ".join(each) for name, each in [*public_callables(), *flags()]}


def breaks(released, current):
    """Whether some call that the parameters `released` took would fail, or mean something else."""

    def parsed(text):
        words = [word.partition("=") for word in text.split()]
        positional = [name for name, _, _ in words if not name.startswith("*")]
        defaults = {
            name.lstrip("*"): default if has or name.startswith("**") else None
            for name, has, default in words
        }
        return positional, defaults

    (old_order, old), (new_order, new) = parsed(released), parsed(current)
    return (
        new_order[: len(old_order)] != old_order
        or any(name not in new or default not in (None, new[name]) for name, default in old.items())
        or any(default is None and name not in old for name, default in new.items())
    )


def broken(released, current):
    return [
        name for name in released if name not in current or breaks(released[name], current[name])
    ]


def checkpoint_arrays(settings):
    config = configure(**settings)
    shapes = array_shapes(state_shapes(config.build(config.seeds[:1])[1]))
    return {name: f"{array.dtype}{list(array.shape)}" for name, array in shapes.items()}


def record():
    released = json.loads(INTERFACE.read_text())
    current = interface()
    if names := broken(released, current):
        sys.exit(f"Nothing was recorded, as these would break released programs: {names}")
    INTERFACE.write_text(json.dumps(released | current, indent=1) + "\n")
    if not (path := DATA / f"format_{FORMAT_VERSION}_arrays.json").exists():
        runs = {}
        for run in RUNS:
            given = dict(zip(("env", "agent", "bonus", "preset"), run.split(), strict=True))
            settings = configure(**given).settings()
            runs[run] = {"settings": settings, "arrays": checkpoint_arrays(settings)}
        path.write_text(json.dumps(runs, indent=1) + "\n")


if __name__ == "__main__":
    record()
