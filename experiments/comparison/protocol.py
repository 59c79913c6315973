"""How a bonus is tuned and measured on a task. It is the same for every bonus."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.comparison.tasks import REWARD_SCALE, TASKS, environment

# Common values, which were not tuned.
PLAIN_PPO = {
    "agent": "ppo",
    "network": "mlp",
    "num_envs": 16,
    "rollout_steps": 64,
    "epochs": 4,
    "minibatches": 4,
    "learning_rate": 1e-3,
    "ratio_clip": 0.2,
    "entropy_cost": 0.01,
    "value_cost": 0.5,
    "normalise_observations": True,
    "normalise_rewards": False,
    "imitation": 0,
    "bonus_head": False,
}
_NORMALISED_ALREADY = ("rnd", "icm", "disagreement", "ride", "noveld", "re3")
_OTHERS = ("cts", "simhash", "first_visit", "binned", "e3b", "ngu", "coin_flip", "pixelcnn")
BONUSES = ("none", *_NORMALISED_ALREADY, *_OTHERS)
BETAS = 1.0, 0.3, 3.0, 0.1  # a tie goes to the first
REPORTED_SEEDS = range(100, 108)


def normalised(bonus: str) -> str:
    """Divided by the deviation of its returns, so that one grid of β suits every bonus."""
    return bonus if bonus in ("none", *_NORMALISED_ALREADY) else f"normalised({bonus})"


def settings_of(task: str, bonus: str) -> dict[str, Any]:
    # The labyrinths' pictures are floats, and would get only a vector's 32 bits.
    as_for_frames = {"simhash_bits": 128} if bonus == "simhash" else {}
    of_task = {"env": environment, "task": task, "frames": TASKS[task].frames}
    return PLAIN_PPO | of_task | {"bonus": normalised(bonus)} | as_for_frames


def trial(out: Path, task: str, bonus: str, beta: float, seeds: range) -> pd.DataFrame:
    results = pc.runs.train(
        out=out / task / f"{quote(bonus, safe='')}-beta-{beta}-from-seed-{seeds[0]}",
        **settings_of(task, bonus),
        beta=beta,
        first_seed=seeds[0],
        seeds=len(seeds),
        group_size=2,  # so that tuning and reporting share a compiled program
        log_every=4096,
        progress=False,
    )
    curve = results.scores_at(np.linspace(0, TASKS[task].frames, 11)[1:]) / REWARD_SCALE
    cells = pd.DataFrame(results.metrics).groupby("seed").coverage.max()
    measures = {
        "score": results.final_scores() / REWARD_SCALE,
        "mean_of_curve": curve.mean(axis=1),
        "coverage": cells.to_numpy() / TASKS[task].cells,
    }
    labels = {"task": task, "bonus": bonus, "beta": beta, "seed": seeds}
    return pd.DataFrame(labels | measures).round(4)


def tuned_and_measured(out: Path, task: str, bonus: str) -> pd.DataFrame:
    """β is chosen by the mean of the learning curve, and where those tie, by coverage."""
    if bonus == "none" or not TASKS[task].has_reward:  # so there is nothing for β to weigh
        return trial(out, task, bonus, BETAS[0], REPORTED_SEEDS)
    tuning = [trial(out, task, bonus, beta, range(TASKS[task].tuning_seeds)) for beta in BETAS]
    best = max(tuning, key=lambda rows: (rows.mean_of_curve.mean(), rows.coverage.mean()))
    return pd.concat([*tuning, trial(out, task, bonus, float(best.beta[0]), REPORTED_SEEDS)])
