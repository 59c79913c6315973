"""Steps a second of 32 seeds under `vmap`, and of one compiled seed after another."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

import pseudocount_jax as pc
from experiments import plain_ppo
from experiments.benchmarks.timing import Workload, agent_steps
from pseudocount_jax.runs.training.config import configure

SEEDS, PULLS, STEPS = 32, 2000, 4096


def both_ways(name: str, run: Callable[[jax.Array], object], steps: int) -> dict[str, Workload]:
    keys = jax.random.split(jax.random.key(0), SEEDS)
    together, alone, each = jax.jit(jax.vmap(run)), jax.jit(run), list(keys)

    def timed(work: Callable[[], object]) -> Workload:
        return lambda: (jax.block_until_ready(work()), SEEDS * steps)[1]

    return {
        f"{name}, vmapped": timed(lambda: together(keys)),
        f"{name}, in turn": timed(lambda: [jax.block_until_ready(alone(key)) for key in each]),
    }


def thompson(key: jax.Array) -> object:
    arms, prior = (
        pc.bandits.bernoulli_arms(jnp.array([0.6, 0.5, 0.4, 0.4])),
        pc.bandits.beta_prior(4),
    )
    return pc.bandits.simulate(
        arms, pc.bandits.thompson(prior), key, PULLS, prior=prior, at=[PULLS]
    )


def workloads() -> dict[str, Workload]:
    _, agent = configure(env="MountainCar-v0", bonus="simhash").build(range(SEEDS))
    updates = STEPS // (plain_ppo.ROLLOUT_STEPS * plain_ppo.NUM_ENVS)
    return {
        **both_ways("Thompson", thompson, PULLS),
        **both_ways("plain PPO", lambda key: plain_ppo.train(key, updates, 1), STEPS),
        "our PPO, vmapped": agent_steps(agent, SEEDS, STEPS, has_emulators=False),
        "our PPO, in turn": agent_steps(agent, 1, SEEDS * STEPS, has_emulators=False),
    }
