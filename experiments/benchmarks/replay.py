"""Rollouts a second that go into a replay, and draws from it for imitation, as it grows."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import pseudocount_jax as pc
from experiments.benchmarks.timing import Workload, carried, save_rates, seconds_per_item
from experiments.campaign import options_from, parser_for
from pseudocount_jax.agents import imitation, replay

STEPS, EPISODE, ROLLOUTS = 4, 1000, 1000  # the paper's DQN acts for four steps at a time
ENV = pc.envs.maze(1)


def adding(rows: int) -> Workload:
    time = np.arange(ROLLOUTS * STEPS).reshape(ROLLOUTS, STEPS, 1) % EPISODE
    steps = replay.Experience(
        frame=np.zeros((*time.shape, *ENV.observation_shape[:-1]), np.uint8),
        action=np.zeros(time.shape, np.int32),
        reward=np.ones(time.shape, np.float32),
        terminated=time == EPISODE - 2,
        valid=time != EPISODE - 1,
    )

    def add(memory: replay.Replay, steps: replay.Experience) -> tuple[replay.Replay, None]:
        return replay.add(memory, steps, jnp.zeros_like(steps.reward), 0.99), None

    run = jax.jit(functools.partial(jax.lax.scan, add), donate_argnums=0)
    return carried(run, replay.empty_replay_for(ENV, rows), ROLLOUTS, jax.device_put(steps))


def drawing(rows: int) -> Workload:
    memory = imitation.empty_memory(config := pc.agents.PPOConfig(imitation_steps=rows), ENV)
    draw = jax.jit(lambda memory, key: imitation.draw(config, ENV, memory, key, (8, 32)))
    return lambda: len([jax.block_until_ready(draw(memory, jax.random.key(0))) for _ in range(20)])


def main() -> None:
    options = options_from(parser_for("benchmarks", __doc__))
    workloads = {
        f"{make.__name__}, {rows} rows": make(rows)
        for make in (adding, drawing)
        for rows in (10**4, 10**6)
    }
    print(save_rates(seconds_per_item(workloads, 9), options.out / "replay_speed.csv").to_string())


if __name__ == "__main__":
    main()
