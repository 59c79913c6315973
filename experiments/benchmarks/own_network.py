"""PPO on Atari with our small network, and with the same layers written as a user would."""

import argparse
import contextlib
from pathlib import Path
from unittest import mock

import flax.linen as nn
import jax

from experiments.benchmarks.timing import save_rates, seconds_per_item
from experiments.benchmarks.training import whole
from pseudocount_jax.agents import networks


class Small(nn.Module):
    @nn.compact
    def __call__(self, frames: jax.Array) -> jax.Array:
        x = nn.relu(nn.LayerNorm()(nn.Conv(16, (4, 4), 2, padding="VALID")(frames / 255)))
        x = nn.relu(nn.Conv(32, (4, 4), 2, padding="VALID")(x))
        return nn.relu(nn.LayerNorm()(nn.Dense(128)(x.reshape(len(x), -1))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("experiments/results/own_network.csv"))
    options = parser.parse_args()
    workloads = {"ours": whole(), "nn.Conv as a product": whole(network=lambda env: Small())}
    with mock.patch.object(networks, "fast_convolutions", contextlib.nullcontext):
        workloads["nn.Conv as XLA has it"] = whole(network=lambda env: Small())
    print(save_rates(seconds_per_item(workloads, options.rounds), options.out))


if __name__ == "__main__":
    main()
