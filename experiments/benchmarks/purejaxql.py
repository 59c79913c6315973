"""Our PQN on MinAtar beside purejaxql's pqn_minatar.py, at its settings: scores and speed.

Give --peer a copy of that file that runs under the installed gymnax. In its best form on a CPU,
its convolution is computed as ours is, and each core runs a seed of its own.
"""

import contextlib
import runpy
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.benchmarks.timing import Workload, save_rates, seconds_per_item, shared_steps
from experiments.campaign import options_from, parser_for, size
from pseudocount_jax._common.cores import side_by_side, usable_cores
from pseudocount_jax._xla.flax_convolutions import fast_convolutions
from pseudocount_jax.runs.training.config import configure

GAMES = ("Breakout-MinAtar", "SpaceInvaders-MinAtar")
TIMED_STEPS = 8 * 4096
OURS = {"agent": "pqn", "bonus": "none", "preset": "large"}
THEIRS = {
    "NUM_ENVS": 128, "NUM_STEPS": 32, "NUM_EPOCHS": 2, "NUM_MINIBATCHES": 32, "LR": 5e-4,
    "LR_LINEAR_DECAY": True, "EPS_START": 1.0, "EPS_FINISH": 0.05, "EPS_DECAY": 0.1, "GAMMA": 0.99,
    "LAMBDA": 0.65, "MAX_GRAD_NORM": 10, "NORM_TYPE": "layer_norm", "WANDB_MODE": "disabled",
}  # fmt: skip


def theirs(script: Path, game: str, frames: int, is_best: bool = True) -> Callable[[int], list]:
    """From a number of seeds to their scores: the mean of each environment's latest episode."""
    config = THEIRS | {"ENV_NAME": game, "TOTAL_TIMESTEPS": frames, "TOTAL_TIMESTEPS_DECAY": frames}
    train = runpy.run_path(str(script))["make_train"](config)
    with fast_convolutions() if is_best else contextlib.nullcontext():
        score = jax.jit(lambda key: train(key)["metrics"]["returned_episode_returns"][-1])
        compiled = score.lower(jax.random.PRNGKey(0)).compile()

    def scores(seeds: int) -> list[float]:
        keys = np.asarray(jax.random.split(jax.random.PRNGKey(0), seeds))
        shares = np.array_split(keys, min(seeds, usable_cores()))
        calls = [lambda own=own: [float(compiled(key)) for key in own] for own in shares]
        return np.concatenate(side_by_side(calls)).tolist()

    return scores


def score_table(script: Path, seeds: int, frames: int, out: Path) -> pd.DataFrame:
    tables = []
    for game in GAMES:
        run = pc.runs.train(**OURS, env=game, seeds=seeds, frames=frames, out=out / game)
        found = {"ours": run.final_scores(), "purejaxql": theirs(script, game, frames)(seeds)}
        for method, scores in found.items():
            names = {"game": game, "method": method, "seed": range(seeds), "frame": frames}
            tables.append(pd.DataFrame(names | {"score": np.round(scores, 3)}))
    return pd.concat(tables)


def workloads(script: Path, game: str) -> dict[str, Workload]:
    """A seed for each core."""
    seeds = usable_cores()

    def peer(steps: int, is_best: bool) -> Workload:
        scores = theirs(script, game, steps, is_best)
        return lambda: len(scores(seeds)) * steps

    agent = configure(**OURS, env=game).build([0])[1]
    return {
        f"{game}, ours": shared_steps(agent, seeds, TIMED_STEPS),
        f"{game}, purejaxql at its best": peer(TIMED_STEPS, True),
        f"{game}, purejaxql with its own convolution": peer(TIMED_STEPS // 4, False),
    }


def main() -> None:
    parser = parser_for("purejaxql", __doc__)
    parser.add_argument("--peer", type=Path, required=True, help="pqn_minatar.py")
    parser.add_argument("--seeds", type=int, default=6, help="for the scores; 0 only times them")
    parser.add_argument("--frames", type=size, default=1_000_000, help="of each seed")
    options = options_from(parser)
    timed = {name: own for game in GAMES for name, own in workloads(options.peer, game).items()}
    print(save_rates(seconds_per_item(timed, 5), options.out / "purejaxql_speed.csv"))
    if options.seeds:
        table = score_table(options.peer, options.seeds, options.frames, options.out)
        table.to_csv(options.out / "purejaxql.csv", index=False)
        print(pc.report.compare(table).summary.to_string())


if __name__ == "__main__":
    main()
