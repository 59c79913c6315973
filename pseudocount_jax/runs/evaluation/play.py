"""Plays episodes with a trained seed, which learns nothing."""

import dataclasses
import os
from pathlib import Path

import jax
import numpy as np
from tqdm.auto import tqdm

from pseudocount_jax._pytree import PyTree
from pseudocount_jax._settings import count
from pseudocount_jax.bonus import Transition, on_transitions
from pseudocount_jax.envs.names import names_code
from pseudocount_jax.errors import DivergedError, InputError
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.writer import make_folder
from pseudocount_jax.report.film import save_film
from pseudocount_jax.runs.config import configure
from pseudocount_jax.runs.evaluation.trained import Trained

# Training's emulators are on the streams numbered by frame, which is far below this.
_STREAM = 2**62
_MOST_EPISODES = 1000


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """Each episode's raw score and length in steps, and the bonus of each step in the GIF."""

    scores: np.ndarray
    lengths: np.ndarray
    bonus: np.ndarray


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
        gif: a file for the first episode, with its bonus traced beneath it.
        gif_steps: the most steps that the GIF shows.
    """
    if not isinstance(trained, Trained):
        raise InputError(f"evaluate takes what pc.runs.load_seed returns, not {trained!r}.")
    episodes = count(1, _MOST_EPISODES)("episodes", episodes)
    gif_steps = count(1, 30_000)("gif_steps", gif_steps)
    if gif is not None:
        gif = user_path("The GIF (--gif)", gif)
        if gif.suffix.lower() != ".gif" or gif.is_dir():
            raise InputError(f"The GIF (--gif) must be a file whose name ends in .gif, not {gif}.")
        make_folder(gif.parent)
    seeds = range(trained.seed, trained.seed + 1)
    config = configure(**trained.settings)
    env = config.build_env(episodes, seeds, [_STREAM])
    step = jax.jit(env.step)

    @jax.jit
    def first_bonus(state: PyTree, transitions: Transition) -> jax.Array:
        """A bonus may keep state for each of training's environments, so it gets as many."""
        copies = jax.tree.map(
            lambda leaf: leaf[:1].repeat(trained.settings["num_envs"], 0), transitions
        )
        return on_transitions(trained.bonus).query(state, copies)[0]

    key = jax.random.fold_in(jax.random.key(trained.seed), 2**32 - 1)
    state, timestep = env.reset(key)
    scores, lengths = np.zeros(episodes), np.zeros(episodes, np.int64)
    playing = np.ones(episodes, bool)
    screens: list[np.ndarray] = []
    bonuses = []
    with tqdm(total=episodes, unit=" episodes", disable=not progress, miniters=0) as bar:
        while playing.any():
            key, action_key = jax.random.split(key)
            before = timestep.observation
            state, timestep = step(state, actions := trained.policy(action_key, before))
            timestep = jax.device_get(timestep)
            if gif and playing[0] and len(screens) < gif_steps:
                screens.append(
                    env.render() if env.render else np.asarray(env.picture(timestep.observation[0]))
                )
                transitions = Transition(before, actions, timestep.observation)
                bonuses.append(first_bonus(trained.bonus_state, transitions).item())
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
    if gif:
        save_film(Path(gif), screens, np.array(bonuses))
    return Evaluation(scores=scores, lengths=lengths, bonus=np.array(bonuses))
