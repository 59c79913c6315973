"""What --from-route takes, and the environment that it makes of a run's own."""

import dataclasses
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pseudocount_jax.agents import Agent, Metrics
from pseudocount_jax.envs import AtariConfig, Environment
from pseudocount_jax.envs.names import ATARI, names_code, suite_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.searches import load_search, route_path
from pseudocount_jax.folder.settings import FROM_ROUTE, is_search, read_search_settings
from pseudocount_jax.report.user_tables import UserTable
from pseudocount_jax.runs.parts.envs import SUITES, Wanted, read_env
from pseudocount_jax.runs.parts.options import Option, options_of_class
from pseudocount_jax.runs.parts.part import Part
from pseudocount_jax.search.backward import BackwardConfig, backward, on_route
from pseudocount_jax.search.backward_atari import atari_on_route
from pseudocount_jax.search.console import NUM_ACTIONS
from pseudocount_jax.search.rounds import LONGEST_ROUTE

TO_GO = "route_to_go"
# The setting holds the route itself, so that the run needs no other folder: "seed 3: 1*4 0*2".
_WRITTEN_OUT = re.compile(r"seed (\d{1,10}):((?: [-+.,e\d]+\*\d{1,6})+)")
_MOST_ROWS = 4 * LONGEST_ROUTE


def read_route(name: str, value: Any) -> str:
    if isinstance(value, str) and _WRITTEN_OUT.fullmatch(value):
        return value
    path = _route_file(value)
    try:
        table = UserTable(path, ())
        names = (
            ["action"] if "action" in table.cells else map("action_{}".format, itertools.count())
        )
        columns = list(itertools.takewhile(table.cells.__contains__, names))
        if not columns:
            raise ValueError("it needs a column 'action'")
        actions = table.numbers(*columns).to_numpy()
        if (gaps := ~np.isfinite(actions).all(axis=1)).any():
            raise ValueError(f"row {gaps.argmax() + 1} has no action")
        if not len(actions):
            raise ValueError("it has no steps, as its search found no reward")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the route {path}: {getattr(error, 'strerror', None) or error}. Give"
            " --from-route a search's folder, or a file from its routes/."
        ) from None
    rows = (",".join(f"{entry:.9g}" for entry in row) for row in actions)
    runs = " ".join(f"{row}*{len(list(same))}" for row, same in itertools.groupby(rows))
    return f"seed {int(path.stem) if re.fullmatch('[0-9]{1,10}', path.stem) else 0}: {runs}"


ROUTE_OPTIONS = {
    FROM_ROUTE: Option(read_route, "a search's folder, or a file of its routes/, to learn from"),
    **options_of_class(BackwardConfig),
}


def _route_file(value: Any) -> Path:
    """Of a folder, that of its best seed."""
    if not (path := user_path("The route (--from-route)", value)).is_dir():
        return path
    results = load_search(path)
    return route_path(
        path, results.seeds[np.nan_to_num(results.best_scores(), nan=-np.inf).argmax()]
    )


def with_searchs_env(given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, with the environment and its settings filled in from the route's search."""
    route = given.get(FROM_ROUTE)
    if route is None:
        return {name: value for name, value in given.items() if name != FROM_ROUTE}
    if isinstance(route, str) and _WRITTEN_OUT.fullmatch(route):
        return dict(given)
    if not is_search(folder := _route_file(route).absolute().parent.parent):
        return dict(given)
    searched = read_search_settings(folder)
    if names_code(env := searched["env"]):
        if "env" not in given:
            raise InputError(
                f"The route is of {env!r}, which is code. If you trust it, give --env."
            )
        return dict(given)
    if "env" in given and read_env("env", given["env"]) != env:
        raise InputError(f"The route in {folder} is of {env}, not {given['env']}. Leave out --env.")
    names = ["env", *SUITES[suite_of(env)].options]
    return {name: searched[name] for name in names if name in searched} | dict(given)


def _actions_of(text: str, env_actions: int, action_size: int) -> tuple[int, np.ndarray]:
    seed, runs = text.removeprefix("seed ").split(":")
    rows, repeats = zip(*(run.split("*") for run in runs.split()), strict=True)
    try:
        actions = np.array([row.split(",") for row in rows], np.float32)
    except ValueError:
        raise InputError("The route in the setting from_route is damaged. Restore it.") from None
    if sum(map(int, repeats)) > _MOST_ROWS:
        raise InputError(f"A route may have {_MOST_ROWS:,} rows. Cut it short.")
    actions = actions.repeat(list(map(int, repeats)), axis=0)
    if actions.shape[1] != (action_size or 1):
        raise InputError(f"The route's actions have {actions.shape[1]} entries. Check --env.")
    if action_size:
        return int(seed), actions
    if (wrong := ~np.isin(actions[:, 0], range(env_actions))).any():
        raise InputError(
            f"Row {wrong.argmax() + 1} of the route has the action {actions[wrong.argmax(), 0]:g},"
            f" and this environment's are 0 to {env_actions - 1}. Check --env."
        )
    return int(seed), actions[:, 0].astype(np.int32)


def along_route(name: str, part: Part) -> Part:
    if part.has_emulators and suite_of(name) != ATARI:
        raise InputError(f"--from-route must restore states, and {name}'s are in EnvPool.")

    def make(wanted: Wanted, /, **settings: Any) -> Environment:
        config, own = backward_config(settings), {name: settings[name] for name in part.options}
        if part.has_emulators:
            _, frames = _actions_of(settings[FROM_ROUTE], NUM_ACTIONS, 0)
            arguments = wanted.name, wanted.num_envs, AtariConfig(**own), frames
            return backward(atari_on_route(*arguments, wanted.seeds, wanted.streams), config)
        env = part.make(wanted._replace(num_envs=1), **own)
        seed, actions = _actions_of(settings[FROM_ROUTE], env.num_actions, env.action_size)
        return backward(on_route(env, jax.random.key(seed), actions, wanted.num_envs), config)

    # The route is played before anything is traced.
    options = {n: o._replace(sets_shape=True) for n, o in {**part.options, **ROUTE_OPTIONS}.items()}
    return dataclasses.replace(part, make=make, options=options)


def backward_config(settings: Mapping[str, Any]) -> BackwardConfig:
    return BackwardConfig(**{name: settings[name] for name in options_of_class(BackwardConfig)})


def logging_marks(agent: Agent) -> Agent:
    def learn(state: Any, played: Any) -> tuple[Any, Metrics]:
        state, metrics = agent.learn(state, played)
        losses = metrics.losses | {TO_GO: state.actor.env.steps_to_go}
        return state, dataclasses.replace(metrics, losses=losses)

    return dataclasses.replace(agent, learn=learn, loss_names=(*agent.loss_names, TO_GO))
