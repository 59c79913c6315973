"""Keeps apart the tasks that share a name, or nearly, and not their rules."""

import dataclasses

from pseudocount_jax._common.legacy import LEGACY
from pseudocount_jax.bonus.visits import KEY
from pseudocount_jax.envs.names import suite_of
from pseudocount_jax.folder.legacy import task_differs
from pseudocount_jax.report.folders import R

PORTS = {
    "navix": "sees through walls, hides what the agent carries, and pays 1 however late",
    "xminigrid": "sees through walls, and has other actions",
}


def notes_on_tasks(runs: list[R]) -> list[str]:
    suites = {suite_of(run.settings["env"]) for run in runs}
    notes = [
        f"{port}'s scores are not MiniGrid's, as it {why}."
        for port, why in PORTS.items()
        if port in suites
    ]
    if keyed := [run for run in runs if run.settings.get("count_by") == KEY]:
        notes.append(
            "In these runs the bonus counted by the environment's key, which the agent does not"
            f" see: {_some_of(keyed)}."
        )
    if legacy := [run for run in runs if run.settings[LEGACY]]:
        notes.append(
            "These runs are legacy ones, whose bonus or task may since have been mended:"
            f" {_some_of(legacy)}. The changelog says how."
        )
    return notes


def _some_of(runs: list[R]) -> str:
    more = f" and {len(runs) - 3} more" * (len(runs) > 3)
    return ", ".join(str(run.folder) for run in runs[:3]) + more


def with_tasks_apart(runs: list[R], has_published: bool) -> list[R]:
    """A legacy task gets a name of its own wherever the mended one stands beside it."""
    mended = {run.settings["env"] for run in runs if not run.settings[LEGACY]}

    def renamed(run: R) -> R:
        env = run.settings["env"]
        if run.settings[LEGACY] and task_differs(run.settings) and (has_published or env in mended):
            return dataclasses.replace(run, settings=run.settings | {"env": f"{env} ({LEGACY})"})
        return run

    return list(map(renamed, runs))
