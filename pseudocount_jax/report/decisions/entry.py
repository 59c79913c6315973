"""`pc.report.decide`."""

import os
from pathlib import Path
from typing import Any

import matplotlib as mpl

from pseudocount_jax._common.checks import check_choice
from pseudocount_jax._common.settings import settings_of_class
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.files import replacing
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.writer import make_folder
from pseudocount_jax.report.decisions import figures
from pseudocount_jax.report.decisions.decision import Decision, decision_of, means_of
from pseudocount_jax.report.decisions.log import Log, read_log
from pseudocount_jax.report.decisions.settings import DecisionSettings
from pseudocount_jax.report.folders import FIGURE_KINDS, report_folder, save_figure
from pseudocount_jax.report.paper_figures import STYLE
from pseudocount_jax.report.text import as_csv

_ARMS, _OVER_TIME, _POSTERIORS = "decision", "decision_over_time", "posteriors"


def decide(
    log: str | os.PathLike[str], *, out: str | os.PathLike[str] | None = None, **settings: Any
) -> Decision:
    """Says from the log of an A/B test whether it may stop, as `pseudocount potential` does.

    Args:
        log: a CSV file with a row for each trial, or with each arm's totals.
        out: a folder for the tables and figures. With None, nothing is written.
        **settings: any flag of the command, such as `tolerance=0.0005` or `arm_column="page"`.

    Raises:
        InputError: where the log could be read in several ways. It names the setting that decides.
    """
    for name in settings:
        check_choice("setting", name, settings_of_class(DecisionSettings))
    config, path = DecisionSettings(**settings), user_path("The log", log)
    folder = None if out is None else _folder_apart_from(path, out)
    summed = read_log(path, config)
    is_binary = _model_of(summed, config) == "bernoulli"
    decision = decision_of(summed, is_binary, config)
    if folder:
        _write(folder, decision, means_of(summed, is_binary, config))
    return decision


def _model_of(log: Log, config: DecisionSettings) -> str:
    if log.not_binary and (config.model == "bernoulli" or config.prior):
        given = "`prior`" if config.prior else "`model='bernoulli'`"
        raise InputError(
            f"{log.not_binary}, and {given} is for rewards of 0 or 1. Correct the log, or leave"
            " it out."
        )
    if config.model == "gaussian" and config.prior:
        raise InputError("The Gaussian model's prior is flat. Leave out `prior`.")
    return config.model or ("gaussian" if log.not_binary else "bernoulli")


def _folder_apart_from(log: Path, out: Any) -> Path:
    folder = report_folder(out)
    for table in (folder / f"{name}.csv" for name in (_ARMS, _OVER_TIME)):
        if table.exists() and log.exists() and table.samefile(log):
            raise InputError(f"The results would overwrite {log}. Choose another `out`.")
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
