"""Steps a second of our PPO on CartPole, at the network and settings of purejaxrl's ppo.py.

To time that too, give --peer a copy of it that runs under the installed gymnax. To hold both to one
core, start this under `taskset -c 0`.
"""

import argparse
import runpy
import sys
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp

from experiments.benchmarks.timing import Workload, save_rates, seconds_per_item, shared_steps
from pseudocount_jax.runs.training.config import configure

STEPS = 51_200
OURS = {"num_envs": 4, "rollout_steps": 128, "epochs": 4, "minibatches": 4, "value_cost": 0.5}
OURS |= {"learning_rate": 2.5e-4, "anneal_frames": 10**7}
THEIRS = {
    "ENV_NAME": "CartPole-v1", "NUM_ENVS": 4, "NUM_STEPS": 128,
    "UPDATE_EPOCHS": 4, "NUM_MINIBATCHES": 4, "LR": 2.5e-4, "ANNEAL_LR": True, "GAMMA": 0.99,
    "GAE_LAMBDA": 0.95, "CLIP_EPS": 0.2, "ENT_COEF": 0.01, "VF_COEF": 0.5, "MAX_GRAD_NORM": 0.5,
    "ACTIVATION": "tanh", "DEBUG": False,
}  # fmt: skip


class Towers(nn.Module):
    """Two of 64 and 64 units. Each of our heads reads both, which is a little more work."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return jnp.hstack([nn.tanh(nn.Dense(64)(nn.tanh(nn.Dense(64)(x)))) for _ in range(2)])


SETTINGS = {"env": "CartPole-v1", "bonus": "none", "network": lambda env: Towers(), **OURS}


def ours(seeds: int, steps: int = STEPS) -> Workload:
    return shared_steps(configure(**SETTINGS).build([0])[1], seeds, steps)


def theirs(script: Path, seeds: int, steps: int = STEPS) -> Workload:
    sys.path.insert(0, str(script.parent))
    make_train = runpy.run_path(str(script))["make_train"]
    train = jax.jit(jax.vmap(make_train(THEIRS | {"TOTAL_TIMESTEPS": steps})))
    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    return lambda: jax.block_until_ready(train(keys)) and seeds * steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("experiments/results/purejaxrl.csv"))
    options = parser.parse_args()
    workloads = {}
    for seeds in (1, 8):
        workloads[f"ours, {seeds} seeds"] = ours(seeds)
        if options.peer:
            workloads[f"purejaxrl, {seeds} seeds"] = theirs(options.peer, seeds)
    print(save_rates(seconds_per_item(workloads, options.rounds), options.out))


if __name__ == "__main__":
    main()
