"""Steps a second of each JAX package through our adapter, and in its own vmap and scan.

Both reset episodes as they end, play the same random actions, and keep each observation as our
agents get it.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import jax
import navix
import xminigrid
from craftax.craftax_env import make_craftax_env_from_name
from xminigrid.wrappers import GymAutoResetWrapper

import pseudocount_jax as pc
from experiments.benchmarks.timing import Workload, carried, save_rates, seconds_per_item
from pseudocount_jax.envs.cells import MINIGRID_CELLS, Cells

ENVS, STEPS, KEY = 32, 512, jax.random.key(0)
KEYS = jax.random.split(KEY, ENVS)


def scanned(step: Callable, state: object, num_actions: int) -> Workload:
    """`step` is (state, key, actions) -> (state, what to keep)."""
    rows = jax.random.split(KEY, STEPS), jax.random.randint(KEY, (STEPS, ENVS), 0, num_actions)
    play = jax.jit(lambda state: jax.lax.scan(lambda state, row: step(state, *row), state, rows))
    return carried(play, state, ENVS * STEPS)


def ours(env: pc.envs.Environment) -> Workload:
    def step(state: object, key: jax.Array, actions: jax.Array) -> tuple:
        state, timestep = env.step(state, actions)
        return state, (timestep.observation, timestep.reward, timestep.last)

    return scanned(step, jax.jit(env.reset)(KEY)[0], env.num_actions)


def own_navix(name: str) -> Workload:
    env = navix.make(name, observation_fn=navix.observations.symbolic_first_person)

    def step(timestep: object, key: jax.Array, actions: jax.Array) -> tuple:
        after = jax.vmap(env.step)(timestep, actions)
        return after, (MINIGRID_CELLS.one_hot(after.observation), after.reward, after.is_done())

    return scanned(step, jax.jit(jax.vmap(env.reset))(KEYS), int(env.action_space.n))


def own_xminigrid(name: str) -> Workload:
    env, params = xminigrid.make(name)
    env, cells = GymAutoResetWrapper(env), Cells((13, 12))

    def step(timestep: object, key: jax.Array, actions: jax.Array) -> tuple:
        after = jax.vmap(env.step, (None, 0, 0))(params, timestep, actions)
        return after, (cells.one_hot(after.observation), after.reward, after.last())

    start = jax.jit(jax.vmap(env.reset, (None, 0)))(params, KEYS)
    return scanned(step, start, env.num_actions(params))


def own_craftax(name: str) -> Workload:
    env = make_craftax_env_from_name(name, auto_reset=True)

    def step(state: object, key: jax.Array, actions: jax.Array) -> tuple:
        keys = jax.random.split(key, ENVS)
        observation, state, reward, done, _ = jax.vmap(env.step)(keys, state, actions)
        return state, (observation, reward, done)

    return scanned(step, jax.jit(jax.vmap(env.reset))(KEYS)[1], env.num_actions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("experiments/results/adapters.csv"))
    options = parser.parse_args()
    workloads = {
        "navix, ours": ours(pc.envs.navix("Navix-DoorKey-8x8-v0", ENVS)),
        "navix, its own": own_navix("Navix-DoorKey-8x8-v0"),
        "xminigrid, ours": ours(pc.envs.xminigrid("xminigrid/MiniGrid-DoorKey-8x8", ENVS)),
        "xminigrid, its own": own_xminigrid("MiniGrid-DoorKey-8x8"),
        "Craftax-Classic, ours": ours(pc.envs.craftax("Craftax-Classic-Symbolic-v1", ENVS)),
        "Craftax-Classic, its own": own_craftax("Craftax-Classic-Symbolic-v1"),
    }
    print(save_rates(seconds_per_item(workloads, options.rounds), options.out))


if __name__ == "__main__":
    main()
