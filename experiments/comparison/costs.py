"""What each bonus of the comparison costs, in time and in memory, as `train` sets it up.

Each pays for and learns from a rollout of random play, at the size of PPO's preset.
"""

import argparse
from pathlib import Path

import jax
import pandas as pd

from experiments.benchmarks.timing import Workload, carried, save_rates, seconds_per_item
from experiments.comparison import protocol
from pseudocount_jax._common.pytree import tree_bytes
from pseudocount_jax.agents.rollout import ActorState, Play, play, start_actor, with_bonus
from pseudocount_jax.runs.training.config import configure

PLACES = {"MiniGrid": "MiniGrid-DoorKey-8x8-v0", "Atari": "MontezumaRevenge"}
_ROLLOUTS = 4


def workload_of(env_name: str, name: str) -> tuple[Workload, float]:
    """With the megabytes of the bonus's state."""
    config, key = configure(env=env_name, bonus=protocol.normalised(name)), jax.random.key(0)
    env = config.build_env(config.run.num_envs, [0], None)
    bonus = config.build_bonus(env)

    def at_random(key: jax.Array, observations: jax.Array) -> tuple[jax.Array, None]:
        return jax.random.randint(key, (env.num_envs,), 0, env.num_actions), None

    actor = jax.jit(lambda key: start_actor(env, bonus, key))(key)
    steps = config.values["rollout_steps"]
    actor, played = jax.jit(lambda actor: play(env, at_random, actor, key, steps))(actor)

    def learn(actor: ActorState, played: Play) -> tuple:
        actor, rollout = with_bonus(bonus, actor, played)
        return actor, rollout.bonus

    size = round(tree_bytes(actor.bonus) / 1e6, 1)
    once = carried(jax.jit(learn, donate_argnums=0), actor, played.valid.size, played)
    return lambda: sum(once() for _ in range(_ROLLOUTS)), size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bonuses", nargs="+", default=protocol.BONUSES[1:])
    parser.add_argument("--places", nargs="+", choices=list(PLACES), default=list(PLACES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("experiments/results/bonus_costs.csv"))
    options = parser.parse_args()
    workloads, sizes = {}, {}
    for place in options.places:
        for name in options.bonuses:
            if (name, place) != ("binned", "Atari"):  # it takes no frames
                label = f"{name}, {place}"
                workloads[label], sizes[label] = workload_of(PLACES[place], name)
    seconds = seconds_per_item(workloads, options.rounds)
    print(save_rates(seconds, options.out, pd.DataFrame({"state_mb": sizes})).to_string())


if __name__ == "__main__":
    main()
