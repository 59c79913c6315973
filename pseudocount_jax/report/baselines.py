"""The random and human scores that put games on one scale."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from pseudocount_jax.envs.games import game_key
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.tables import parse_csv, separator_of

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
        text = path.read_bytes()
        table = parse_csv(text, str)
        if unclear := [name for name in _COLUMNS if list(table).count(name) != 1]:
            raise ValueError(f"it needs one column {unclear[0]!r}")
        baselines = {}
        for game, *cells in table[_COLUMNS].itertuples(index=False):
            random, human = (_number(str(cell), separator_of(text)) for cell in cells)
            if pd.isna(game) or not (np.isfinite(human - random) and human > random):
                raise ValueError(f"the row of {game} needs a game, and human above random")
            if game_key(game) in baselines:
                raise ValueError(f"it has {game} twice")
            baselines[game_key(game)] = random, human
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the baselines in {path}: {str(error).strip()}. It must be UTF-8 text"
            f" under the header {','.join(_COLUMNS)}, with no thousands separators."
        ) from None
    return baselines


def _number(cell: str, separator: bytes) -> float:
    if separator == b",":
        return float(cell)
    if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell.strip()):
        raise ValueError(f"{cell} could be decimals or thousands, unless commas separate the cells")
    return float(cell.replace(",", "."))
