"""Emulator frames a second of training on Montezuma's Revenge: whole, in parts, and CleanRL's."""

import contextlib
import dataclasses
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax

import pseudocount_jax as pc
from experiments.benchmarks.timing import Workload, agent_steps, carried
from pseudocount_jax.parts.agents import AGENTS
from pseudocount_jax.runs.training.config import configure

GAME, FRAMES = "MontezumaRevenge", 4096
# The defaults of CleanRL's ppo_atari_envpool.py, whose rollout is FRAMES long.
CLEANRL = {
    "preset": "paper",
    "network": "nature",
    "num_envs": 8,
    "rollout_steps": 128,
    "epochs": 4,
    "minibatches": 4,
    "bonus": "none",
}


def whole(seeds: int = 1, **settings: object) -> Workload:
    config = configure(env=GAME, seeds=seeds, **settings)
    return agent_steps(config.build(config.seeds)[1], seeds, FRAMES, has_emulators=True)


def parts(agent: str) -> dict[str, Workload]:
    """One seed of the quick preset. The network's part is the agent on a film, with no bonus."""
    config, key = configure(env=GAME, agent=agent), jax.random.key(0)
    env = config.build_env(config.run.num_envs, config.seeds, None)
    steps = FRAMES // (env.frames_per_step * env.num_envs)
    actions = jax.random.randint(key, (steps, env.num_envs), 0, env.num_actions)
    emulate = jax.jit(lambda state: jax.lax.scan(env.step, state, actions))
    env_state, film = emulate(emulate(env.reset(key)[0])[0])

    def show(time: jax.Array) -> tuple[jax.Array, pc.envs.TimeStep]:
        return time, jax.tree.map(lambda leaf: leaf[time % steps], film)

    replayed = dataclasses.replace(
        env, reset=lambda key: show(jax.numpy.int32(0)), step=lambda time, _: show(time + 1)
    )
    bonus = config.build_bonus(env)
    pay = jax.jit(lambda *args: bonus.update_many(*args)[:2], donate_argnums=0)
    learner = config.build_agent(replayed, pc.bonus.none(), config.build_network(replayed))
    return {
        "emulator": carried(emulate, env_state, FRAMES),
        "bonus": carried(pay, bonus.init(key, film.observation[0, 0]), FRAMES, film.observation),
        "network": agent_steps(learner, 1, FRAMES, has_emulators=True),
    }


def workloads() -> dict[str, Workload]:
    table = {}
    for agent in AGENTS:
        table[agent] = whole(agent=agent)
        table |= {f"{agent}, {name} alone": part for name, part in parts(agent).items()}
    return table | {"ppo, no bonus": whole(bonus="none"), "ppo, 4 seeds": whole(seeds=4)}


@contextlib.contextmanager
def cleanrl(python: Path, script: Path) -> Iterator[Workload]:
    """The script, unchanged. It is frozen between its turns, each of which is one rollout."""
    command = [python.absolute(), "-u", script.absolute(), "--env-id", f"{GAME}-v5"]
    with (
        tempfile.TemporaryDirectory() as logs,
        subprocess.Popen(command, cwd=logs, stdout=subprocess.PIPE, text=True) as process,
    ):

        def rollout() -> int:
            os.kill(process.pid, signal.SIGCONT)
            if not any(line.startswith("SPS") for line in process.stdout):
                raise RuntimeError(f"{script} stopped. Its errors are above.")
            os.kill(process.pid, signal.SIGSTOP)
            return FRAMES

        try:
            rollout()
            yield rollout
        finally:
            process.kill()
