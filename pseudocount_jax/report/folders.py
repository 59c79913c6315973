"""The folders that a report reads, and the one that it writes."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pseudocount_jax._common.readers import line_of_text
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import replacing
from pseudocount_jax.folder.paths import output_folder
from pseudocount_jax.folder.reader import SeedResults, find_runs
from pseudocount_jax.folder.sweep import unstarted_runs

R = TypeVar("R", bound=SeedResults)
FIGURE_KINDS = ("png", "pdf")


def load_all(
    load: Callable[[Path], R],
    folders: Sequence[Any],
    labels: Any,
    notes: list[str],
    read_table: Callable[[Any, str | None, list[str]], list[R]] | None = None,
) -> Iterator[R]:
    kinds = (str, os.PathLike, *[pd.DataFrame] * bool(read_table))
    if not folders or not all(isinstance(folder, kinds) for folder in folders):
        raise InputError("Give one or more run or sweep folders, each as an argument of its own.")
    if labels is not None and np.shape(labels) != (len(folders),):
        raise InputError(f"Give one of `labels` for each of the {len(folders)} folders: {labels}.")
    for index, folder in enumerate(folders):
        label = {} if labels is None else {"label": line_of_text("labels", labels[index])}
        if read_table and (isinstance(folder, pd.DataFrame) or Path(folder).expanduser().is_file()):
            yield from read_table(folder, label.get("label"), notes)
            continue
        if not (runs := find_runs(folder)):
            raise InputError(f"{folder} is no run folder and holds none. Give a run's `out`.")
        if unstarted := unstarted_runs(Path(folder).expanduser()):
            notes.append(f"Not started, in {folder}: {', '.join(unstarted)}.")
        for results in map(load, runs):
            yield dataclasses.replace(results, settings=results.settings | label)


def report_folder(given: Any) -> Path:
    if ((out := output_folder(given)) / layout.CONFIG).exists():
        raise InputError(
            f"{out} is a run's own folder. Choose another `out`, such as {out}/report."
        )
    return out


def save_figure(out: Path, name: str, figure: Figure) -> None:
    for kind in FIGURE_KINDS:
        with replacing(out / f"{name}.{kind}") as file:
            figure.savefig(file, format=kind)
        figure.set_layout_engine("none")  # laying out is most of the time that a figure takes
