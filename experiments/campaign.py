"""What the experiment scripts share: their flags, and work that is not repeated."""

import argparse
import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pseudocount_jax as pc
from pseudocount_jax._common.readers import count
from pseudocount_jax._common.settings import settings_of_class
from pseudocount_jax.cli.flags import add_sections
from pseudocount_jax.sweeps.launch import Launch
from pseudocount_jax.sweeps.status import tally


def parser_for(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("runs") / name, help="results folder")
    return parser


def options_from(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parses the command line, and makes the results folder."""
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    return options


def size(text: str) -> int:
    """A flag's positive whole number, such as 16, 500k or 2M."""
    return count(1, 10**12)("size", text)


def sweep_options(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, dict[str, Any]]:
    """Adds the flags that say where jobs run, and returns those given beside the options."""
    add_sections(parser, {"the jobs": settings_of_class(Launch)})
    options = options_from(parser)
    names = (field.name for field in dataclasses.fields(Launch))
    return options, {name: value for name in names if (value := getattr(options, name))}


def finished_sweep(out: Path, **sweep: Any) -> dict[tuple[str, str], list[pc.runs.Results]]:
    """By game and method, the runs of a sweep in out/runs. Exits if any is not done."""
    try:
        runs = pc.sweeps.run(out=out / "runs", **sweep)
    except KeyboardInterrupt:
        sys.exit("Stopped, and saved. Run this again to go on.")
    if any(run.state != "done" for run in runs):
        reasons = [f"{run.folder}: {run.reason}" for run in runs if run.reason]
        sys.exit("\n".join([*reasons, f"{tally(runs)}. Run this again to go on."]))
    results: dict[tuple[str, str], list[pc.runs.Results]] = {}
    for run in runs:
        results.setdefault((run.game, run.label), []).append(pc.runs.load(run.folder))
    return results


def scores_at(runs: list[pc.runs.Results], frames: np.ndarray) -> np.ndarray:
    """[seeds, frames] of a method whose seeds are in several jobs."""
    return np.concatenate([run.scores_at(frames) for run in runs])


def finished_table(path: Path, make: Callable[..., pd.DataFrame], *arguments: Any) -> pd.DataFrame:
    """`make(*arguments)`, kept at `path` and not made twice. The path must name the settings."""
    if not path.exists():
        save_table(make(*arguments), path)
    return pd.read_csv(path)


def grow_table(
    path: Path, labels: dict[str, Any], make: Callable[..., pd.DataFrame], *arguments: Any
) -> None:
    """Adds the rows of `make(*arguments)` under `labels`, unless the table has those already."""

    def stored() -> list[pd.DataFrame]:
        return [pd.read_csv(path)] if path.exists() else []

    if not any(table[list(labels)].eq(labels).all(axis=1).any() for table in stored()):
        rows = make(*arguments)
        save_table(pd.concat([*stored(), rows.assign(**labels)[[*labels, *rows]]]), path)


def save_table(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.unfinished")
    table.to_csv(draft, index=False)
    draft.replace(path)
