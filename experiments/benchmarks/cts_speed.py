"""CTS frames a second on Montezuma's Revenge: alone, vmapped, in a training step, and its peers."""

import argparse
import importlib
import sys
from pathlib import Path

import envpool
import jax
import jax.numpy as jnp
import numpy as np

import pseudocount_jax as pc
from experiments.benchmarks.timing import (
    Workload,
    agent_steps,
    carried,
    save_rates,
    seconds_per_item,
)

ENVS, STEPS = 16, 128
FRAMES = ENVS * STEPS


def random_play() -> tuple[Workload, np.ndarray]:
    """EnvPool's workload, and 42×42 frames [STEPS, ENVS] from after the game is under way."""
    pool = envpool.make(
        "MontezumaRevenge-v5",
        env_type="gymnasium",
        num_envs=ENVS,
        img_height=42,
        img_width=42,
        repeat_action_probability=0.25,
    )
    pool.reset()
    random = np.random.default_rng(0)

    def play() -> list[np.ndarray]:
        return [pool.step(random.integers(18, size=ENVS))[0][:, -1] for _ in range(STEPS)]

    play()
    return lambda: ENVS * len(play()), np.stack(play())


def cython_cts(folder: Path, symbols: np.ndarray) -> Workload:
    sys.path.insert(0, str(folder))
    model = importlib.import_module("fast_cts").CTSDensityModel()
    # _update leaves out its resizing, as our model's timing does.
    return lambda: len([model._update(frame) for frame in symbols.astype(np.int32)])


def our_cts(symbols: np.ndarray, seeds: int) -> Workload:
    model, key = pc.density.cts(), jax.random.key(0)
    if seeds == 1:
        learn = jax.jit(model.update_many, donate_argnums=0)
        return carried(learn, model.init(key), FRAMES, jnp.asarray(symbols))
    states = jax.jit(jax.vmap(model.init))(jax.random.split(key, seeds))
    learn = jax.jit(jax.vmap(model.update_many), donate_argnums=0)
    return carried(learn, states, FRAMES, jnp.asarray(symbols).reshape(seeds, -1, 42, 42))


def training_on_a_film(frames: np.ndarray, bonus: pc.bonus.Bonus, seeds: int) -> Workload:
    """A training step in which little but the bonus costs time: no emulator, a small network."""
    no = jnp.zeros(ENVS, bool)

    def show(time: jax.Array) -> tuple[jax.Array, pc.envs.TimeStep]:
        return time, pc.envs.TimeStep(
            observation=jnp.asarray(frames)[time % STEPS, ..., None],
            reward=jnp.zeros(ENVS),
            terminated=no,
            truncated=no,
            first=no,
            room=jnp.zeros(ENVS, jnp.int32),
        )

    env = pc.envs.Environment(
        reset=lambda key: show(jax.random.randint(key, (), 0, STEPS)),
        step=lambda time, actions: show(time + 1),
        num_envs=ENVS,
        num_actions=18,
        observation_shape=(42, 42, 1),
        max_episode_steps=2**31 - 1,
    )
    agent = pc.agents.ppo(pc.agents.PPOConfig(network="mlp", epochs=1), env, bonus)
    return agent_steps(agent, seeds, 4 // seeds, FRAMES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cython",
        type=Path,
        help="a folder with a built copy of utils/fast_cts.pyx from steveKapturowski/tensorflow-rl",
    )
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--out", type=Path, default=Path("figures/cts_speed.csv"))
    options = parser.parse_args()

    emulator, frames = random_play()
    symbols = frames.reshape(FRAMES, 42, 42) // 32
    workloads = {"EnvPool steps": emulator}
    if options.cython:
        workloads["Cython CTS"] = cython_cts(options.cython, symbols)
    peers = list(workloads)
    bonuses = {"cts": pc.bonus.cts(layout="stack_last"), "none": pc.bonus.none()}
    for seeds in (1, 4):
        workloads[f"CTS, {seeds} seed(s)"] = our_cts(symbols, seeds)
        for name, bonus in bonuses.items():
            workloads[f"{name} {seeds}"] = training_on_a_film(frames, bonus, seeds)

    seconds = seconds_per_item(workloads, options.rounds)
    for seeds in (1, 4):
        extra = seconds.pop(f"cts {seeds}") - seconds.pop(f"none {seeds}")
        seconds[f"CTS in a training step, {seeds} seed(s)"] = extra
    rates = save_rates(seconds, options.out)
    for peer in peers:
        rates[f"× {peer}"] = (rates["per_second"] / rates["per_second"][peer]).round(2)
    print(rates.to_string())


if __name__ == "__main__":
    main()
