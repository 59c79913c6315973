"""Searches Atari games with several measures of novelty, and keeps each seed's progress.

The table grows as seeds finish, and what it has is not run again. The defaults were chosen on seeds
below 100 of Montezuma's Revenge.
"""

from pathlib import Path

import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import grow_table, options_from, parser_for, size

GAMES = ("MontezumaRevenge", "Venture", "Gravitar", "PrivateEye", "Pitfall")
NOVELTIES = ("cts", "cells", "random", "simhash")
_ROW_FRAMES = 250_000


def progress_of(out: Path, game: str, novelty: str, seed: int, frames: int) -> pd.DataFrame:
    results = pc.runs.search(
        out=out / game / novelty / str(seed),
        env=game,
        novelty=novelty,
        first_seed=seed,
        frames=frames,
        log_every=10_000,
    )
    at = [*range(_ROW_FRAMES, frames, _ROW_FRAMES), frames]
    found = {"best_score": results.scores_at(at)[0], "rooms": results.rooms_at(at)[0]}
    return pd.DataFrame({"frame": at} | found)


def main() -> None:
    parser = parser_for("search", __doc__)
    parser.add_argument("--games", nargs="+", default=GAMES)
    parser.add_argument("--novelties", nargs="+", default=NOVELTIES)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(100, 105))
    parser.add_argument("--frames", type=size, default=2_000_000)
    parser.add_argument("--table", type=Path, help="a table to go on from (--out/search.csv)")
    options = options_from(parser)
    path = options.table or options.out / "search.csv"
    for game in options.games:
        for seed in options.seeds:
            for novelty in options.novelties:
                labels = {"game": game, "novelty": novelty, "seed": seed, "frames": options.frames}
                grow_table(path, labels, progress_of, options.out, *labels.values())
    table = pd.read_csv(path).query("frame == @options.frames")
    last = table.drop_duplicates(["game", "novelty", "seed"]).groupby(["game", "novelty"])
    print(last[["best_score", "rooms"]].agg(["median", "min", "max", "count"]).to_string())


if __name__ == "__main__":
    main()
