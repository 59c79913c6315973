"""`pc.report.decide`, and its settings."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import matplotlib as mpl

from pseudocount_jax._checks import check_choice
from pseudocount_jax._settings import (
    Settings,
    choice,
    line_of_text,
    number,
    number_pair,
    optional,
    setting,
    setting_fields,
    switch,
)
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.files import replacing
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.writer import make_folder
from pseudocount_jax.report.decisions import figures
from pseudocount_jax.report.decisions.columns import USUAL_NAMES
from pseudocount_jax.report.decisions.decision import Decision, decision_of, posteriors_of
from pseudocount_jax.report.decisions.log import Log, read_log
from pseudocount_jax.report.folders import FIGURE_KINDS, report_folder, save_figure
from pseudocount_jax.report.paper_figures import STYLE
from pseudocount_jax.report.text import as_csv

_ARMS, _OVER_TIME, _POSTERIORS = "decision", "decision_over_time", "posteriors"


def _column(role: str, holds: str) -> Any:
    usual = ", ".join(USUAL_NAMES[role].split())
    return setting(None, optional(line_of_text), f"the column of {holds} ({usual})")


@dataclasses.dataclass(frozen=True, kw_only=True)
class DecisionSettings(Settings):
    tolerance: float = setting(
        0.001, number(above=True), "the expected loss that does not matter, in a reward's unit"
    )
    model: str | None = setting(
        None,
        optional(choice(["bernoulli", "gaussian"])),
        "bernoulli or gaussian (bernoulli if every reward is 0 or 1)",
    )
    prior: tuple[float, ...] | None = setting(
        None, optional(number_pair), "the alpha and beta of each rate's Beta prior (1 1)"
    )
    add_rows: bool = setting(False, switch, "an arm's rows of totals count separate trials")
    arm_column: str | None = _column("arm", "the arms' names")
    reward_column: str | None = _column("reward", "each trial's reward")
    trials_column: str | None = _column("trials", "the trials in a row of totals")
    successes_column: str | None = _column("successes", "their successes")
    failures_column: str | None = _column("failures", "their failures")
    mean_column: str | None = _column("mean", "their mean reward")
    std_column: str | None = _column("std", "one reward's standard deviation")


def decide(
    log: str | os.PathLike[str], *, out: str | os.PathLike[str] | None = None, **settings: Any
) -> Decision:
    """Says from the log of an A/B test whether it may stop, as `pseudocount potential` does.

    Args:
        log: a CSV file with a row for each trial, or with each arm's totals.
        out: a folder for the tables and figures. With None, nothing is written.
        **settings: any flag of the command, such as `tolerance=0.0005` or `arm_column="page"`.
    """
    for name in settings:
        check_choice("setting", name, [field.name for field in setting_fields(DecisionSettings)])
    config, path = DecisionSettings(**settings), user_path("The log", log)
    if config.prior and not all(0 < weight < 1e15 for weight in config.prior):
        raise InputError(
            f"Both numbers of --prior must be above 0, and finite, not {config.prior}."
        )
    folder = None if out is None else _folder_apart_from(path, out)
    columns = {role: name for role in USUAL_NAMES if (name := getattr(config, f"{role}_column"))}
    summed = read_log(path, columns, add_rows=config.add_rows)
    model = _model_of(summed, config)
    by_trials = posteriors_of(summed, model, config.prior or (1, 1))
    decision = decision_of(summed, model, by_trials, config.tolerance)
    if folder:
        _write(folder, decision, by_trials[max(by_trials)].means)
    return decision


def _model_of(log: Log, config: DecisionSettings) -> str:
    if log.not_binary and (config.model == "bernoulli" or config.prior):
        flag = "--prior" if config.prior else "--model bernoulli"
        raise InputError(
            f"{log.not_binary}, and {flag} is for rewards of 0 or 1. Correct the log, or leave"
            " the flag out."
        )
    if config.model == "gaussian" and config.prior:
        raise InputError("The Gaussian model's prior is flat. Leave out --prior.")
    return config.model or ("gaussian" if log.not_binary else "bernoulli")


def _folder_apart_from(log: Path, out: Any) -> Path:
    folder = report_folder(out)
    for table in (folder / f"{name}.csv" for name in (_ARMS, _OVER_TIME)):
        if table.exists() and log.exists() and table.samefile(log):
            raise InputError(f"The results would overwrite {log}. Choose another --out.")
    return folder


def _write(folder: Path, decision: Decision, means: Any) -> None:
    make_folder(folder)
    for kind in ("csv", *FIGURE_KINDS):  # an earlier log's would pass for this one's
        (folder / f"{_OVER_TIME}.{kind}").unlink(missing_ok=True)
    for name, table in ((_ARMS, decision.arms), (_OVER_TIME, decision.over_time)):
        if len(table):
            with replacing(folder / f"{name}.csv") as file:
                file.write(as_csv(table))
    with mpl.rc_context(STYLE):
        save_figure(folder, _POSTERIORS, figures.posteriors_figure(decision, means))
        if len(decision.over_time):
            save_figure(folder, _OVER_TIME, figures.over_time_figure(decision))
