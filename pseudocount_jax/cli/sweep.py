"""`pseudocount sweep`."""

import argparse
import sys
import tomllib
from pathlib import Path
from typing import Any

import jax
from tabulate import tabulate

from pseudocount_jax import sweeps
from pseudocount_jax._common.messages import say
from pseudocount_jax._common.settings import settings_of_class
from pseudocount_jax.cli.flags import add_command, add_later_help, add_sections, show_help
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.config import titles_by_setting
from pseudocount_jax.runs.training.config import SECTIONS
from pseudocount_jax.sweeps.launch import Launch
from pseudocount_jax.sweeps.status import tally


def add_to(commands: Any) -> None:
    parser = add_command(
        commands,
        "sweep",
        lambda **flags: _run(parser, **flags),
        takes_settings=True,
        add_help=False,
        help="train games × methods × a grid of settings, here or on SLURM",
        description="Trains each method on each game, at each point of a grid. The same command"
        " again does only what is unfinished. Settings are shared by all methods that have them.",
        usage="%(prog)s [FILE] [--games GAME ...] [--method NAME SETTING=VALUE ...] [...]",
    )
    add_later_help(parser)
    parser.add_argument(
        "_file", metavar="FILE", nargs="?", help="a TOML file of these flags, which flags override"
    )
    parser.add_argument("--out", help="the sweep's folder (runs/sweep)")
    parser.add_argument("--report", metavar="FOLDER", help="where to report, once all is done")
    parser.add_argument("--games", nargs="+", metavar="GAME", help="as --env takes them")
    repeated: dict[str, Any] = {"nargs": "+", "action": "append"}
    parser.add_argument(
        "--method", metavar=("NAME", "SETTING=VALUE"), help="may be repeated", **repeated
    )
    parser.add_argument("--grid", metavar=("SETTING", "VALUE"), help="may be repeated", **repeated)
    parser.add_argument(
        "--status", action="store_true", help="show what is done, running and failed, and stop"
    )
    add_sections(parser, {"the jobs": settings_of_class(Launch), **SECTIONS})


def _run(
    parser: argparse.ArgumentParser, /, _file: str | None = None, status: bool = False, **flags: Any
) -> int:
    jax.config.update("jax_platforms", "cpu")  # an accelerator is for the jobs alone
    given = _read_file(Path(_file).expanduser()) if _file else {}
    if "method" in flags:
        methods = [(name, _method(name, pairs)) for name, *pairs in flags.pop("method")]
        flags["methods"] = _each_once("--method", methods)
    if "grid" in flags:
        axes = [(_key(name), values) for name, *values in flags["grid"]]
        flags["grid"] = _each_once("--grid", axes)
    given = {"out": "runs/sweep"} | given | flags
    if given.pop("help", False):
        show_help(parser, _choices(given))
    runs = sweeps.status(str(given["out"])) if status else sweeps.run(**given)

    rows = [
        (run.game, run.label, run.folder.name.removeprefix("seeds-"), run.state, run.frame)
        for run in runs
    ]
    print(tabulate(rows, ("game", "method", "seeds", "state", "frame"), disable_numparse=True))
    print(f"{tally(runs)}. The runs are in {given['out']}", flush=True)
    if "report" in given and not status and all(run.state == "done" for run in runs):
        print(f"The report is in {given['report']}")
    failed = [run for run in runs if run.state == "failed"]
    for run in failed:
        say(f"{run.game}, {run.label}: {run.reason} See {run.log}", file=sys.stderr)
    cut_short = not status and any(run.state == "stopped" for run in runs)
    return 1 if failed or cut_short else 0


def _choices(given: dict[str, Any]) -> list[dict[str, Any]]:
    """Every place where a sweep may name a part."""
    axes = {"env": given.get("games", ()), **given.get("grid", {})}
    points = [{name: value} for name, values in axes.items() for value in values]
    return [given, *given.get("methods", {}).values(), *points]


def _read_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the sweep file {path} as TOML in UTF-8: {error}") from None
    given = _with_keys_read(table)
    if "grid" in given:
        given["grid"] = _with_keys_read(given["grid"])
    if isinstance(methods := given.get("methods"), dict):
        given["methods"] = {name: _with_keys_read(own) for name, own in methods.items()}
    return given


def _with_keys_read(table: Any) -> Any:
    if not isinstance(table, dict):
        return table  # for the sweep to refuse
    return _each_once("The sweep file", [(_key(name), value) for name, value in table.items()])


def _method(name: str, pairs: list[str]) -> dict[str, str]:
    # `--method bonus=none` would else be a method of that name, with the default bonus.
    unnamed = "=" in name and _key(name.partition("=")[0]) in titles_by_setting(SECTIONS)
    if unnamed or not all("=" in pair for pair in pairs):
        raise InputError(
            f"--method takes a name and then settings, like --method plain bonus=none agent=dqn,"
            f" not {' '.join([name, *pairs])!r}."
        )
    split = (pair.partition("=") for pair in pairs)
    return _each_once(f"--method {name}", [(_key(key), value) for key, _, value in split])


def _key(name: str) -> str:
    return name.strip().replace("-", "_")


def _each_once(where: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{where} has {twice[0]!r} twice. Keep one.")
    return dict(pairs)
