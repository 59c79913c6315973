"""What MiniGrid's preset scores, given nothing but a task, seeds and frames."""

from pathlib import Path

import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import grow_table, options_from, parser_for, size

# The preset was tuned on the first two, and MultiRoom's β on N6.
FRAMES = {
    "DoorKey-8x8": 200_000,
    "KeyCorridorS3R3": 1_500_000,
    "UnlockPickup": 500_000,
    "LavaCrossingS9N1": 500_000,
    "MultiRoom-N4-S5": 500_000,
    "MultiRoom-N6": 3_000_000,
    "MultiRoom-N7-S8": 1_500_000,
    "MultiRoom-N12-S10": 4_000_000,
    "ObstructedMaze-2Dlh": 10_000_000,
}


def trained(out: Path, task: str, seed: int) -> pd.DataFrame:
    results = pc.runs.train(
        out=out / f"{task}-{seed}", env=f"MiniGrid-{task}-v0", first_seed=seed, frames=FRAMES[task]
    )
    frames = np.linspace(0, FRAMES[task], 6, dtype=int)[1:]
    scores = [*results.scores_at(frames[:-1])[0], *results.final_scores()]
    return pd.DataFrame({"frame": frames, "score": scores}).round(3)


def main() -> None:
    parser = parser_for("minigrid", __doc__)
    parser.add_argument("--tasks", nargs="+", choices=list(FRAMES), default=list(FRAMES)[:5])
    parser.add_argument("--seeds", type=size, default=5, help="from 100; tuning was on 0 to 4")
    options = options_from(parser)
    path = options.out / "minigrid.csv"
    for task in options.tasks:
        for seed in range(100, 100 + options.seeds):
            grow_table(path, {"task": task, "seed": seed}, trained, options.out, task, seed)
    last = pd.read_csv(path).groupby(["task", "seed"], sort=False).score.last().unstack()
    print(last.assign(median=last.median(axis=1)).to_string())


if __name__ == "__main__":
    main()
