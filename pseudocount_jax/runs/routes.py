"""What `from_route` takes, and the environment that it makes of a run's own."""

import dataclasses
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pseudocount_jax._common.legacy import LEGACY, legacy_parts
from pseudocount_jax._common.settings import Setting, settings_of_class
from pseudocount_jax.agents import Agent, Metrics
from pseudocount_jax.envs import AtariConfig, Environment
from pseudocount_jax.envs.games import STARTS_ELSEWHERE_UNLESS_RESET, rom_of
from pseudocount_jax.envs.names import ATARI, MAZE, names_code, suite_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.legacy import task_differs
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.searches import load_search, route_path
from pseudocount_jax.folder.settings import FROM_ROUTE, SEARCH, Stored, is_search
from pseudocount_jax.parts.envs import SUITES, Wanted, read_env
from pseudocount_jax.parts.part import Part
from pseudocount_jax.search.backward import BackwardConfig, OnRoute, backward, on_route
from pseudocount_jax.search.backward_atari import atari_on_route
from pseudocount_jax.search.console import NUM_ACTIONS, Console
from pseudocount_jax.search.rounds import LONGEST_ROUTE
from pseudocount_jax.user_tables.reader import key_of, read_cells

TO_GO = "route_to_go"
# The setting holds the route itself, so that the run needs no other folder: "seed 3: 1*4 0*2".
_WRITTEN_OUT = re.compile(r"seed (\d{1,10}):((?: [-+.,e\d]+\*\d{1,6})+)")
_MOST_ROWS = 4 * LONGEST_ROUTE


def read_route(name: str, value: Any) -> str:
    if isinstance(value, str) and _WRITTEN_OUT.fullmatch(value):
        return value
    path = _route_file(value)
    try:
        table = read_cells(path, lambda names: {"action", "action 0"} & {*map(key_of, names)})
        names = ["action"] if "action" in table.text else map("action {}".format, itertools.count())
        columns = list(itertools.takewhile(table.text.__contains__, names))
        if not columns:
            raise ValueError("it needs a column 'action'")
        steps = table.numbers(*columns)
        if len(table.text.columns) == 1:  # an empty row is then a cell that was emptied
            steps = steps.reindex(range(table.first_row, max(steps.index, default=0) + 1))
        if (gaps := steps.isna().any(axis=1)).any():
            raise ValueError(
                f"row {gaps.idxmax()} has no action. Fill it in, or if none is lost, remove it"
            )
        if not len(actions := steps.to_numpy()):
            raise ValueError("it has no steps, as its search found no reward")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the route {path}: {getattr(error, 'strerror', None) or error}. Give"
            " `from_route` a search's folder, or a file from its routes/."
        ) from None
    rows = (",".join(f"{entry:.9g}" for entry in row) for row in actions)
    runs = " ".join(f"{row}*{len(list(same))}" for row, same in itertools.groupby(rows))
    return f"seed {int(path.stem) if re.fullmatch('[0-9]{1,10}', path.stem) else 0}: {runs}"


ROUTE_SETTINGS = {
    FROM_ROUTE: Setting(
        read_route, None, "a search's folder, or a file of its routes/, to learn from", str, False
    ),
    **settings_of_class(BackwardConfig),
}


def _route_file(value: Any) -> Path:
    """Of a folder, that of its best seed."""
    if not (path := user_path("`from_route`", value)).is_dir():
        return path
    results = load_search(path)
    return route_path(
        path, results.seeds[np.nan_to_num(results.best_scores(), nan=-np.inf).argmax()]
    )


def route_file_of(route: Any) -> Path | None:
    return None if isinstance(route, str) and _WRITTEN_OUT.fullmatch(route) else _route_file(route)


def with_searchs_env(given: Mapping[str, Any], route_file: Path) -> dict[str, Any]:
    """`given`, with the environment and its settings filled in from the route's search."""
    if not is_search(folder := route_file.absolute().parent.parent):
        return _start_of_a_lone_file(given) | dict(given)
    searched = Stored.read(folder, SEARCH).settings
    if names_code(env := searched["env"]):
        if "env" not in given:
            raise InputError(
                f"The route is of {env!r}, which is code. If you trust it, give `env`."
            )
        return dict(given)
    if "env" in given and read_env("env", given["env"]) != env:
        raise InputError(f"The route in {folder} is of {env}, not {given['env']}. Leave out `env`.")
    names = ["env", *SUITES[suite_of(env)].settings]
    names += [LEGACY] * task_differs(searched)
    return {name: searched[name] for name in names if name in searched} | dict(given)


def _start_of_a_lone_file(given: Mapping[str, Any]) -> dict[str, Any]:
    """A route from a search of format 2 may need that search's start, and its file does not say."""
    if (game := read_env("env", given.get("env", MAZE))) not in STARTS_ELSEWHERE_UNLESS_RESET:
        return {}
    _, frames = _actions_of(read_route(FROM_ROUTE, given[FROM_ROUTE]), NUM_ACTIONS, 0)
    with_reset, without = (
        Console(rom_of(game), resets).play(frames.tolist()) for resets in (True, False)
    )
    return {LEGACY: True} if without > with_reset else {}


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
        raise InputError(f"The route's actions have {actions.shape[1]} entries. Check `env`.")
    if action_size:
        return int(seed), actions
    if (wrong := ~np.isin(actions[:, 0], range(env_actions))).any():
        raise InputError(
            f"Row {wrong.argmax() + 1} of the route has the action {actions[wrong.argmax(), 0]:g},"
            f" and this environment's are 0 to {env_actions - 1}. Check `env`."
        )
    return int(seed), actions[:, 0].astype(np.int32)


def along_route(name: str, part: Part) -> Part:
    if part.has_emulators and suite_of(name) != ATARI:
        raise InputError(f"`from_route` must restore states, and {name}'s are in EnvPool.")

    def make(wanted: Wanted, /, **settings: Any) -> Environment:
        config, own = backward_config(settings), {name: settings[name] for name in part.settings}
        if part.has_emulators:
            return backward(_on_atari(settings, wanted), config)
        env = part.make(wanted._replace(num_envs=1), **own)
        seed, actions = _actions_of(settings[FROM_ROUTE], env.num_actions, env.action_size)
        return backward(on_route(env, jax.random.key(seed), actions, wanted.num_envs), config)

    # The route is played before anything is traced.
    fixed = {n: s._replace(is_traced=False) for n, s in {**part.settings, **ROUTE_SETTINGS}.items()}
    return dataclasses.replace(part, make=make, settings=fixed)


def _on_atari(settings: Mapping[str, Any], wanted: Wanted) -> OnRoute:
    _, frames = _actions_of(settings[FROM_ROUTE], NUM_ACTIONS, 0)
    config = AtariConfig(**{name: settings[name] for name in SUITES[ATARI].settings})
    return atari_on_route(
        wanted.name, wanted.num_envs, config, frames, wanted.seeds, wanted.streams
    )


def from_the_routes_start(settings: Mapping[str, Any], wanted: Wanted) -> Environment:
    """Whole games for a legacy policy, whose start EnvPool cannot give."""
    with legacy_parts():
        return _on_atari(settings, wanted).env


def backward_config(settings: Mapping[str, Any]) -> BackwardConfig:
    return BackwardConfig(**{name: settings[name] for name in settings_of_class(BackwardConfig)})


def logging_steps_to_go(agent: Agent) -> Agent:
    def learn(state: Any, played: Any) -> tuple[Any, Metrics]:
        state, metrics = agent.learn(state, played)
        losses = metrics.losses | {TO_GO: state.actor.env.steps_to_go}
        return state, dataclasses.replace(metrics, losses=losses)

    names = (*agent.loss_names, TO_GO) if agent.loss_names else ()
    return dataclasses.replace(agent, learn=learn, loss_names=names)
