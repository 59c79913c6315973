"""Plays a route's file before a run learns from it, so that a wrong or damaged one is refused."""

from pathlib import Path

import numpy as np

from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.searches import load_search
from pseudocount_jax.folder.settings import is_search


def checked_route(path: Path, env: Environment, name: str) -> str:
    """Says what the route scores in `env`, which was made along it."""
    assert env.demonstration is not None
    rewards = env.demonstration.rewards
    score, fix = float(rewards.sum(dtype=np.float64)), "Check `env` and its settings, and the file."
    found = _searchs_score(path)
    if found is not None and not np.isclose(score, found, 1e-4, 1e-6):
        raise InputError(
            f"The route {path} scores {score:g} in {name}, and its search reported {found:g}. It"
            f" was changed or cut short, or the settings are not the search's. {fix}"
        )
    if found is None and rewards[-1] <= 0 and not env.demonstration.ends_episode:
        raise InputError(
            f"The route {path} scores {score:g} in {name}, and its last step earns nothing and"
            " ends no episode, as a search's always does. So it is of another game, or has lost"
            f" rows. {fix} If you wrote it yourself, end it at its last reward."
        )
    return f"The route scores {score:g} in {len(rewards):,} steps."


def _searchs_score(path: Path) -> float | None:
    """Of a search that is still going, the file may be ahead of the table."""
    if not is_search(folder := path.absolute().parent.parent):
        return None
    results = load_search(folder)
    is_done = results.frames_reached() >= results.settings["frames"]
    scores = zip(results.seeds[is_done], results.best_scores()[is_done], strict=True)
    return {str(seed): float(score) for seed, score in scores}.get(path.stem)
