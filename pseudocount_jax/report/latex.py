"""A report's summary as a LaTeX table that needs no package, and in which labels stay text."""

import re
import unicodedata

import pandas as pd
from tabulate import tabulate

from pseudocount_jax.report.comparison import Comparison
from pseudocount_jax.report.metrics import SCORE
from pseudocount_jax.report.published import captions
from pseudocount_jax.report.text import number_text

_ESCAPES = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    # After \\, LaTeX would take these for its own arguments.
    **{mark: f"{{{mark}}}" for mark in "[*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "√": r"$\surd$",
}
# The other Greek letters look Latin, and have no command.
_GREEK = dict.fromkeys("αβγδεζηθικλμνξπρστυφχψω", str.lower) | dict.fromkeys(
    "ΓΔΘΛΞΠΣΦΨΩ", str.title
)


def escaped(text: str) -> str:
    def of(letter: str) -> str:
        if letter in _GREEK:
            name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
            return f"$\\{_GREEK[letter](name)}$"
        return _ESCAPES.get(letter, letter)

    return re.sub("-(?=-)", "-{}", "".join(map(of, text)))


def summary_table(comparison: Comparison) -> str:
    """Every method at every setting."""
    return _table(comparison, comparison.summary, [])


def best_table(comparison: Comparison) -> str:
    """Each method at its best setting."""
    notes = []
    for row in comparison.best.itertuples():
        seeds = f"the {row.seeds} seeds {row.scored_on}" if row.seeds else "no seeds"
        note = f"In {row.game}, {row.method} is scored on {seeds}"
        if row.picked_on:
            is_left_out = set(row.scored_on.split()) <= set(row.picked_on.split())
            by = "the others" if is_left_out else f"seeds {row.picked_on}"
            verdict = "There is a tie for the best:" if row.tied else "The best is"
            note += f", each under the best setting of {by}. {verdict} {row.setting}"
        notes.append(f"{note}.")
    rows, summary = comparison.best.dropna(subset="score"), comparison.summary
    if "failed" in summary:
        failed = summary[["game", "method", "failed"]].rename(columns={"method": "setting"})
        rows = rows.merge(failed, how="left")
    return _table(comparison, rows, notes)


def _table(comparison: Comparison, ours: pd.DataFrame, notes: list[str]) -> str:
    published = comparison.published.assign(method=captions(comparison.published))
    cells: dict[str, dict[str, str]] = {}
    for row in [*ours.to_dict("records"), *published.to_dict("records")]:
        cells.setdefault(escaped(row["method"]), {})[escaped(row["game"])] = _cell(row)
    table = pd.DataFrame(cells).fillna("--").rename_axis("Game")
    if len(table) <= len(table.columns):  # a page is taller than it is wide
        table = table.T.rename_axis("Method")
    table = table.reset_index()
    rows, align = table.to_numpy().tolist(), ["left"] + ["right"] * (len(table.columns) - 1)
    metric = comparison.metric
    about = "Mean scores" if metric.name == SCORE else f"{metric.label}: means"
    about += f" at {comparison.frames:,} frames, with 95% bootstrap intervals over seeds."
    comments = [f"% {' '.join(note.split())}" for note in (about, *notes, *comparison.notes)]
    body = tabulate(rows, list(table), "latex_raw", disable_numparse=True, colalign=rows and align)
    return "\n".join([*comments, body, ""])


def _cell(row: dict) -> str:
    def number(name: str) -> str:
        return re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", number_text(float(row[name])))

    text = f"${number('score')}$"
    if not pd.isna(row["low"]):
        text += rf" {{\scriptsize $[{number('low')}, {number('high')}]$}}"
    counts = (f" ({row[name]:.0f} {name})" for name in ("failed", "never") if row.get(name, 0) > 0)
    return text + "".join(counts)
