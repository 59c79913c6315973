"""Frames a second, over all seeds, of the quick presets on Montezuma's Revenge."""

import argparse
from pathlib import Path

from experiments.benchmarks.timing import Workload, agent_steps, save_rates, seconds_per_item
from pseudocount_jax.runs.catalogue import AGENTS
from pseudocount_jax.runs.config import configure

FRAMES = 8192


def training(agent_name: str, bonus: str, seeds: int) -> Workload:
    config = configure(env="MontezumaRevenge", agent=agent_name, bonus=bonus, seeds=seeds)
    _, agent = config.build(config.seeds)
    steps = max(1, FRAMES // (seeds * agent.frames_per_step))
    return agent_steps(agent, seeds, steps, steps * seeds * agent.frames_per_step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", nargs="+", choices=list(AGENTS), default=list(AGENTS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("figures/train_speed.csv"))
    options = parser.parse_args()
    workloads = {
        f"{agent}, bonus {bonus}, {seeds} seed(s)": training(agent, bonus, seeds)
        for agent in options.agents
        for bonus, seeds in [("cts", 1), ("cts", 4), ("none", 1)]
    }
    print(save_rates(seconds_per_item(workloads, options.rounds), options.out).to_string())


if __name__ == "__main__":
    main()
