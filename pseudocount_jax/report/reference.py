"""Our own long runs on Atari, which ship as a table so that nobody need repeat them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pseudocount_jax.envs.atari import AtariConfig
from pseudocount_jax.envs.games import game_key
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.reader import SeedResults
from pseudocount_jax.report.methods import sort_into_methods
from pseudocount_jax.report.metrics import OF_SCORE, measured
from pseudocount_jax.report.outside import read_results
from pseudocount_jax.report.trials import ByGame, trials_of

TABLE = Path(__file__).with_name("reference.csv")
EVERY = 100_000  # frames between its rows
# The reference runs have Atari's defaults for these.
_RULES = ("sticky_actions", "mode", "difficulty", "full_action_space")
PPO_EPISODE_STEPS = 3000


def reference_curves() -> pd.DataFrame:
    """The curves of our own Atari runs, as `game, method, seed, frame, score, rooms`.

    There is a row every 100,000 frames. A score is the mean of the last 100 training episodes.
    `compare` takes the table like any other program's results.
    """
    return pd.read_csv(TABLE)


def reference_beside(by_game: ByGame, notes: list[str]) -> ByGame:
    """Our runs of the same games, as far as the longest run of each game has come."""
    table, found = reference_curves(), {}
    for game, row in by_game.items():
        own = table[table["game"].map(game_key) == game_key(game)]
        if own.empty:
            continue
        furthest = max(trials.reached.max() for trials in row.values())
        own = own[own["frame"] < furthest + EVERY]
        own = own.assign(game=game, method=own["method"] + " (reference)")
        runs = [measured(run, OF_SCORE) for run in read_results(own, None, notes)]
        found[game] = {
            label: trials for (_, label), trials in trials_of(sort_into_methods(runs)).items()
        }
        notes += _other_rules(game, [run for trials in row.values() for run in trials.runs])
    if not found:
        raise InputError(
            f"There are reference runs only of {', '.join(table['game'].unique())}. Leave out"
            " `reference`."
        )
    notes.append(
        "The reference runs ship with pseudocount-jax. They are drawn, and enter no table. PPO's"
        f" episodes were cut short at {PPO_EPISODE_STEPS:,} steps."
    )
    return found


def _other_rules(game: str, runs: Sequence[SeedResults]) -> list[str]:
    ours = vars(AtariConfig())
    changed = [
        f"{name}={ours[name]}"
        for name in _RULES
        if any(run.settings.get(name, ours[name]) != ours[name] for run in runs)
    ]
    note = f"Unlike some of your runs of {game}, the reference runs have {', '.join(changed)}."
    return [note] if changed else []
