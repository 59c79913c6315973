"""Searches Atari games with several measures of novelty, and keeps each seed's progress.

The table grows as seeds finish, and what it has is not run again. The defaults were chosen on seeds
below 100.
"""

from pathlib import Path

import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import grow_table, options_from, parser_for, size

GAMES = ("MontezumaRevenge", "Venture", "Gravitar", "PrivateEye", "Pitfall")
METHODS: dict[str, dict] = {
    "default": {"novelty": "cts"},
    "one-life": {"novelty": "cts", "past_death": 0},
    "cells": {"novelty": "cells"},
    "random": {"novelty": "random", "past_death": 0},
    "cts-alone": {"novelty": "cts", "walks": 8, "place_walks": 0},
    "simhash-alone": {"novelty": "simhash", "walks": 8, "place_walks": 0},
    "random-with-places": {"novelty": "random", "walks": 4, "place_walks": 8},
}
_ROW_FRAMES = 250_000


def progress_of(out: Path, game: str, method: str, seed: int, frames: int) -> pd.DataFrame:
    results = pc.runs.search(
        out=out / game / method / str(seed),
        env=game,
        first_seed=seed,
        frames=frames,
        log_every=10_000,
        **METHODS[method],
    )
    at = [*range(_ROW_FRAMES, frames, _ROW_FRAMES), frames]
    found = {"best_score": results.scores_at(at)[0], "rooms": results.rooms_at(at)[0]}
    return pd.DataFrame({"frame": at} | found)


def main() -> None:
    parser = parser_for("search", __doc__)
    parser.add_argument("--games", nargs="+", default=GAMES)
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(100, 105))
    parser.add_argument("--frames", type=size, default=2_000_000)
    parser.add_argument("--table", type=Path, help="a table to go on from (--out/searches.csv)")
    options = options_from(parser)
    path = options.table or options.out / "searches.csv"
    for game in options.games:
        for seed in options.seeds:
            for method in options.methods:
                labels = {"game": game, "method": method, "seed": seed, "frames": options.frames}
                grow_table(path, labels, progress_of, options.out, *labels.values())
    table = pd.read_csv(path).query("frame == @options.frames")
    last = table.drop_duplicates(["game", "method", "seed"]).groupby(["game", "method"])
    print(last[["best_score", "rooms"]].agg(["median", "min", "max", "count"]).to_string())


if __name__ == "__main__":
    main()
