"""Our PQN on MinAtar beside purejaxql's pqn_minatar.py, at its settings: scores and speed.

Give --peer a copy of that file that runs under the installed gymnax. Its convolution is computed
as ours is, since XLA's own would make it several times slower on a CPU.
"""

import runpy
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import options_from, parser_for, size
from pseudocount_jax._common.cores import side_by_side, usable_cores
from pseudocount_jax._xla.flax_convolutions import fast_convolutions

GAMES = ("Breakout-MinAtar", "SpaceInvaders-MinAtar")
THEIRS = {
    "NUM_ENVS": 128, "NUM_STEPS": 32, "NUM_EPOCHS": 2, "NUM_MINIBATCHES": 32, "LR": 5e-4,
    "LR_LINEAR_DECAY": True, "EPS_START": 1.0, "EPS_FINISH": 0.05, "EPS_DECAY": 0.1, "GAMMA": 0.99,
    "LAMBDA": 0.65, "MAX_GRAD_NORM": 10, "NORM_TYPE": "layer_norm", "WANDB_MODE": "disabled",
}  # fmt: skip


def ours(game: str, seeds: int, frames: int, out: Path) -> np.ndarray:
    settings = {"env": game, "agent": "pqn", "bonus": "none", "preset": "large"}
    return pc.runs.train(**settings, seeds=seeds, frames=frames, out=out / game).final_scores()


def theirs(script: Path, game: str, seeds: int, frames: int) -> np.ndarray:
    """A score is the mean of each environment's latest episode. Each core takes seeds in turn."""
    config = THEIRS | {"ENV_NAME": game, "TOTAL_TIMESTEPS": frames, "TOTAL_TIMESTEPS_DECAY": frames}
    train = runpy.run_path(str(script))["make_train"](config)
    keys = list(jax.random.split(jax.random.PRNGKey(0), seeds))
    with fast_convolutions():
        score = jax.jit(lambda key: train(key)["metrics"]["returned_episode_returns"][-1])
        compiled = score.lower(keys[0]).compile()
    shares = np.array_split(range(seeds), min(seeds, usable_cores()))
    calls = [lambda own=own: [float(compiled(keys[seed])) for seed in own] for own in shares]
    return np.concatenate(side_by_side(calls))


def main() -> None:
    parser = parser_for("purejaxql", __doc__)
    parser.add_argument("--peer", type=Path, required=True, help="pqn_minatar.py")
    parser.add_argument("--games", nargs="+", default=GAMES, help="of MinAtar")
    parser.add_argument("--seeds", type=size, default=6, help="of each")
    parser.add_argument("--frames", type=size, default=1_000_000, help="of each seed")
    options, tables = options_from(parser), []
    length = options.seeds, options.frames
    for game in options.games:
        for method in ("ours", "purejaxql"):
            start = time.perf_counter()
            is_ours = method == "ours"
            scores = (
                ours(game, *length, options.out) if is_ours else theirs(options.peer, game, *length)
            )
            rate = round(options.seeds * options.frames / (time.perf_counter() - start))
            names = {"game": game, "method": method, "seed": range(options.seeds)}
            found = {"frame": options.frames, "score": scores.round(3), "per_second": rate}
            tables.append(pd.DataFrame(names | found))
            pd.concat(tables).to_csv(options.out / "purejaxql.csv", index=False)
    for metric in ("score", "per_second"):
        print(metric, pc.report.compare(pd.concat(tables), metric=metric).summary, sep="\n")


if __name__ == "__main__":
    main()
