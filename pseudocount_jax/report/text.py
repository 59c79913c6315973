"""A report's tables as CSV and Markdown, in which a user's labels stay text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from tabulate import tabulate

from pseudocount_jax._common.messages import shortened
from pseudocount_jax.report.comparison import Comparison
from pseudocount_jax.report.methods import Pool, differing
from pseudocount_jax.report.metrics import SCORE
from pseudocount_jax.report.statistics import RESAMPLES

_NOT_NORMALISED = "Nothing is normalised, so the interquartile mean mixes the games' own scales."


def as_csv(table: pd.DataFrame) -> bytes:
    def inert(cell: Any) -> Any:  # a spreadsheet would run it as a formula
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell

    texts = table.select_dtypes(exclude=["number", "bool"])
    return (
        table.assign(**texts.map(inert))
        .to_csv(index=False, float_format="%.10g", lineterminator="\n")
        .encode()
    )


def as_markdown(comparison: Comparison, methods: Mapping[str, Sequence[Pool]], source: str) -> str:
    pools = [(label, pool.settings) for label, own in methods.items() for pool in own]
    names = differing([settings for _, settings in pools])
    settings = pd.DataFrame(
        [[name, *(shortened(own.get(name, "")) for _, own in pools)] for name in names],
        columns=["setting", *(label for label, _ in pools)],
    )
    metric = comparison.metric
    is_score = metric.name == SCORE
    scale = f"Normalised scores are 0 at random and 1 at human, by {escaped(source)}."
    parts = [
        f"# {'Scores' if is_score else escaped(metric.label)} at {comparison.frames:,} frames",
        f"A seed's score{'' if is_score else ' here'} is {metric.about}."
        + " Lower is better." * metric.is_lower_better
        + f" Intervals are 95% percentile intervals of {RESAMPLES:,} resamples of the seeds within"
        f" each game (Agarwal et al. 2021). {scale if source else _NOT_NORMALISED}",
    ]
    if comparison.notes:
        parts += ["\n".join(f"- {escaped(note)}" for note in comparison.notes)]
    for title, table in (
        ("By game", comparison.summary),
        ("Best settings", comparison.best),
        ("Published, and not run here", comparison.published),
        ("Interquartile mean of normalised scores", comparison.iqm),
        ("Probability of improvement", comparison.improvement),
        ("Settings that differ", settings),
    ):
        if len(table):
            parts += [f"## {title}", markdown_table(table)]
    return "\n\n".join(parts) + "\n"


def markdown_table(table: pd.DataFrame) -> str:
    return _tabulated(table, escaped, "pipe")


def plain_table(table: pd.DataFrame) -> str:
    return _tabulated(table, str, "simple")


def number_text(number: float) -> str:
    return f"{number:.1f}" if abs(number) >= 1000 else f"{number:.4g}"


def _tabulated(table: pd.DataFrame, write: Any, style: str) -> str:
    def text(cell: Any) -> str:
        return (
            ""
            if pd.isna(cell)
            else number_text(cell)
            if isinstance(cell, float)
            else write(str(cell))
        )

    shown = table.loc[
        :,
        (~table.columns.isin(["frame", "picked_on", "scored_on"])) & table.notna().any().to_numpy(),
    ]
    rows = [list(map(text, row)) for row in shown.itertuples(index=False)]
    return tabulate(rows, list(map(write, shown.columns)), style, disable_numparse=True)


def escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
