"""Times `pseudocount report` on made-up results: 60 games × 2 methods × 5 seeds."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.sixty_games import GAMES
from pseudocount_jax.envs.games import ROOM_BYTE, game_key
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.settings import Stored
from pseudocount_jax.report.baselines import read_baselines
from pseudocount_jax.runs.training.config import configure

SEEDS, EPISODES, FRAMES = 5, 10_000, 40_000_000


def make_up(folder: Path, game: str, bonus: str, chance: np.random.Generator) -> None:
    random, human = read_baselines(None).get(game_key(game), (0, 1000))
    progress = np.tile(np.arange(1, EPISODES + 1) / EPISODES, SEEDS)
    skill = chance.lognormal(0.2 * (bonus == "cts"), 0.4, SEEDS).repeat(EPISODES) * progress
    rows = pd.DataFrame({"seed": np.arange(SEEDS).repeat(EPISODES)})
    rows["frame"] = (FRAMES * progress).round().astype(int)
    rooms = {"rooms": 1 + (5 * skill).astype(int)} if game in ROOM_BYTE else {}
    scores = (random + (human - random) * chance.normal(skill, 0.2)).round()
    losses = ("loss", "bonus", "policy_loss", "value_loss", "entropy")
    Stored.of(
        folder, configure(env=game, bonus=bonus, seeds=SEEDS, frames=FRAMES).settings()
    ).write()
    for name, columns in (
        (layout.EPISODES, {"return": scores, "length": 1000}),
        (layout.METRICS, {loss: chance.random(len(rows)).round(7) for loss in losses}),
    ):
        rows.assign(**columns, **rooms).to_csv(folder / name, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="figures/report_speed", help="for the made-up report")
    out, chance = parser.parse_args().out, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as runs:
        for game in GAMES:
            for bonus in ("none", "cts"):
                make_up(Path(runs, game, bonus), game, bonus, chance)
        start = time.perf_counter()
        command = [sys.executable, "-m", "pseudocount_jax", "report", runs, "--out", out]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"{time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
