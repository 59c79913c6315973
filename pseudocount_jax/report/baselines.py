"""The random and human scores that put games on one scale."""

import os
from pathlib import Path

from pseudocount_jax.envs.games import game_key
from pseudocount_jax.errors import InputError
from pseudocount_jax.user_tables.reader import key_of, read_cells

_COLUMNS = ["game", "random", "human"]
_ATARI = Path(__file__).with_name("atari57.csv")
ATARI_SOURCE = (
    "the Atari-57 random and human scores of Badia et al. 2020 (Agent57), as listed in DeepMind's"
    " DQN Zoo. They were measured with no-op starts and without sticky actions"
)


def read_baselines(path: str | os.PathLike[str] | None) -> dict[str, tuple[float, float]]:
    """(random, human) by `game_key`, from the user's table or else from Atari-57's."""
    path = _ATARI if path is None else Path(path).expanduser()
    try:
        table = read_cells(path, lambda names: {*_COLUMNS} <= {*map(key_of, names)})
        if missing := [name for name in _COLUMNS if name not in table.text]:
            raise ValueError(f"it needs one column {missing[0]!r}")
        baselines = {}
        scores = table.numbers("random", "human").to_numpy().tolist()
        for game, (random, human) in zip(table.text["game"], scores, strict=True):
            if not (game and human > random):
                raise ValueError(f"the row of {game} needs a game, and human above random")
            if game_key(game) in baselines:
                raise ValueError(f"it has {game} twice")
            baselines[game_key(game)] = random, human
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the baselines in {path}: {str(error).strip()}. It must be a CSV"
            f" under the header {','.join(_COLUMNS)}, with numbers like 4753.3."
        ) from None
    return baselines
