"""Plays episodes with a trained seed, which learns nothing."""

import dataclasses
import os
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from tqdm.auto import tqdm

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._common.readers import count
from pseudocount_jax.envs.base import Environment, count_keys_of, read_from, transitions_to
from pseudocount_jax.envs.names import ATARI, names_code, suite_of
from pseudocount_jax.errors import DivergedError, InputError, RunWarning
from pseudocount_jax.folder.files import replacing
from pseudocount_jax.folder.legacy import task_differs
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.writer import make_folder
from pseudocount_jax.parts.envs import Wanted
from pseudocount_jax.report.film import Trace, save_film
from pseudocount_jax.report.visits import visits_figure
from pseudocount_jax.runs.evaluation.trace import traced_bonus
from pseudocount_jax.runs.evaluation.trained import Trained
from pseudocount_jax.runs.own_parts.hosting import as_given
from pseudocount_jax.runs.routes import ROUTE_SETTINGS, from_the_routes_start
from pseudocount_jax.runs.training.config import configure

# Training's emulators are on the streams numbered by frame, which is far below this.
_STREAM = 2**62
_MOST_EPISODES = 1000


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """Each episode's raw score and length in steps, and the bonus of each step in the GIF.

    `pseudo_count` has those steps' N̂, if the bonus gives one. In a grid world, `visits`
    [rows, columns] counts the steps that ended in each cell.
    """

    scores: np.ndarray
    lengths: np.ndarray
    bonus: np.ndarray
    pseudo_count: np.ndarray | None = None
    visits: np.ndarray | None = None


def evaluate(
    trained: Trained,
    *,
    episodes: int = 10,
    gif: str | os.PathLike[str] | None = None,
    gif_steps: int = 1000,
    progress: bool = True,
) -> Evaluation:
    """Plays one episode in each of `episodes` environments, as `pseudocount evaluate` does.

    The first so many to end in fewer environments would favour short episodes. The same call
    plays the same episodes.

    Args:
        trained: from `load_seed`.
        episodes: how many to play.
        gif: a file for the first episode, with its bonus and any pseudo-count traced beneath it.
            In a grid world, a map of where the episodes went is written beside it, as
            `<name>-visits.png`.
        gif_steps: the most steps that the GIF shows.
    """
    if not isinstance(trained, Trained):
        raise InputError(f"evaluate takes what pc.runs.load_seed returns, not {trained!r}.")
    episodes = count(1, _MOST_EPISODES)("episodes", episodes)
    gif_steps = count(1, 30_000)("gif_steps", gif_steps)
    if gif is not None:
        gif = user_path("`gif`", gif)
        if gif.suffix.lower() != ".gif" or gif.is_dir():
            raise InputError(f"`gif` must be a file whose name ends in .gif, not {gif}.")
        make_folder(gif.parent)
    seeds = range(trained.seed, trained.seed + 1)
    config = configure(**{n: v for n, v in trained.settings.items() if n not in ROUTE_SETTINGS})
    env = config.build_env(episodes, seeds, [_STREAM])
    if config.run.legacy and suite_of(config.run.env) == ATARI and task_differs(trained.settings):
        env = from_the_routes_start(
            trained.settings, Wanted(config.run.env, episodes, seeds, [_STREAM])
        )
    step = jax.jit(env.step)
    key = jax.random.fold_in(jax.random.key(trained.seed), 2**32 - 1)
    state, timestep = env.reset(key)
    scores, lengths = np.zeros(episodes), np.zeros(episodes, np.int64)
    playing = np.ones(episodes, bool)
    screens: list[np.ndarray] = []
    filmed, visited = [], []
    hidden = np.zeros((episodes, trained.hidden_size), np.float32)
    with tqdm(total=episodes, unit=" episodes", disable=not progress, miniters=0) as bar:
        while playing.any():
            key, action_key = jax.random.split(key)
            before, is_filmed = (
                timestep.observation,
                gif and playing[0] and len(screens) < gif_steps,
            )
            memory = hidden if trained.hidden_size else None
            has_extras = is_filmed and config.parts.bonus.factories
            extras = trained.extras(action_key, before, memory) if has_extras else None
            if trained.hidden_size:
                actions, hidden = trained.policy(action_key, before, hidden)
            else:
                actions = trained.policy(action_key, before)
            earlier, (state, timestep) = state, step(state, actions)
            if (cells := read_from(state, env.positions)) is not None:
                visited.append(np.asarray(cells)[playing])
            timestep = jax.device_get(timestep)
            if is_filmed:
                screens.append(screen_of(env, state, timestep.observation[0]))
                count_keys = count_keys_of(env, earlier, state)
                transitions = transitions_to(timestep, before, actions, extras, count_keys)
                transitions = as_given(transitions, config.run.legacy)
                filmed.append(jax.tree.map(lambda leaf: np.asarray(leaf)[0], transitions))
            if (bad := playing & ~np.isfinite(timestep.reward)).any():
                raise DivergedError(
                    f"The environment gave seed {trained.seed} a NaN or infinite reward, at step"
                    f" {lengths.max() + 1} of episode {bad.argmax() + 1}."
                )
            scores += np.where(playing, timestep.reward, 0)
            lengths += playing
            playing &= ~timestep.last
            if names_code(config.run.env) and lengths.max() > env.max_episode_steps:
                raise InputError(
                    f"An episode of {config.run.env} passed its max_episode_steps of"
                    f" {env.max_episode_steps}, and might never end. Set `truncated` at that step."
                )
            bar.set_postfix_str(f"step {lengths.max()}", refresh=False)
            bar.update(int((~playing).sum()) - bar.n)
    visits = _counted(np.concatenate(visited)) if visited else None
    bonuses, counts = traced_bonus(trained, filmed)
    if gif:
        counted = [] if counts is None else [Trace("pseudo-count", counts, is_logarithmic=True)]
        save_film(Path(gif), screens, [*counted, Trace("bonus", bonuses)])
    if gif and visits is not None:
        with replacing(visits_path(gif)) as file:
            visits_figure(visits, f"{config.run.env}, {episodes} episodes").savefig(
                file, format="png"
            )
    return Evaluation(
        scores=scores, lengths=lengths, bonus=bonuses, pseudo_count=counts, visits=visits
    )


def visits_path(gif: str | os.PathLike[str]) -> Path:
    return Path(gif).with_name(f"{Path(gif).stem}-visits.png")


def screen_of(env: Environment, state: PyTree, observation: ArrayLike) -> np.ndarray:
    screen = env.render() if env.render else env.draw(state) if env.draw else None
    if screen is None and env.draw:
        warnings.warn(
            "This machine cannot draw the environment, so the GIF shows its observations. gymnax's"
            " tasks need pygame. DeepMind Control needs OpenGL, and on Linux"
            " LD_PRELOAD=libEGL.so.1 before the command.",
            RunWarning,
            stacklevel=3,
        )
    return np.asarray(env.picture(jnp.asarray(observation))) if screen is None else screen


def _counted(positions: np.ndarray) -> np.ndarray:
    visits = np.zeros(positions.max(axis=0) + 2, np.int64)  # with the wall beyond
    np.add.at(visits, tuple(positions.T), 1)
    return visits
