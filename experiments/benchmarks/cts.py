"""CTS frames a second: by game, by how it is called, by back end, and beside its peers."""

import functools
import importlib
import itertools
import sys
from pathlib import Path

import envpool
import jax
import numpy as np

import pseudocount_jax as pc
from experiments.benchmarks.timing import Workload

ENVS, STEPS, ROLLOUT = 16, 128, 512
FRAMES = ENVS * STEPS
# The kernel was tuned on the first, and on River Raid.
GAMES = ("MontezumaRevenge", "Seaquest", "MsPacman", "Enduro", "Zaxxon")


def random_play(game: str = GAMES[0], steps: int = STEPS) -> tuple[Workload, np.ndarray]:
    """EnvPool's workload, and 42×42 frames [steps, ENVS] from after the game is under way."""
    pool = envpool.make(
        f"{game}-v5",
        env_type="gymnasium",
        num_envs=ENVS,
        img_height=42,
        img_width=42,
        repeat_action_probability=0.25,
    )
    pool.reset()
    random = np.random.default_rng(0)

    def play(steps: int = STEPS) -> list[np.ndarray]:
        actions = random.integers(pool.action_space.n, size=(steps, ENVS))
        return [pool.step(row)[0][:, -1] for row in actions]

    play()
    return lambda: ENVS * len(play()), np.stack(play(steps))


def cython_cts(folder: Path, symbols: np.ndarray) -> Workload:
    sys.path.insert(0, str(folder))
    model = importlib.import_module("fast_cts").CTSDensityModel()
    rollouts = itertools.cycle(symbols.astype(np.int32).reshape(-1, ROLLOUT, 42, 42))
    # _update leaves out its resizing, as our model's timing does.
    return lambda: len([model._update(frame) for frame in next(rollouts)])


def our_cts(
    symbols: np.ndarray, *, way: str = "rollouts", seeds: int = 1, **options: str | None
) -> Workload:
    """`way` is whole rollouts, steps inside a scan, a call for each step, or queries alone."""
    model = pc.density.cts(**options)
    learn, call = {
        "rollouts": (model.update_many, (ROLLOUT,)),
        "scan": (functools.partial(jax.lax.scan, model.update_many), (ROLLOUT // ENVS, ENVS)),
        "calls": (model.update_many, (ENVS,)),
        "query": (
            lambda state, xs: (state, jax.vmap(model.query, (None, 0))(state, xs)),
            (ROLLOUT,),
        ),
    }[way]
    states = jax.jit(jax.vmap(model.init))(jax.random.split(jax.random.key(0), seeds))
    # Each seed starts at another place in the film.
    length = max(ROLLOUT, len(symbols) // seeds)
    films = np.stack([np.roll(symbols, -61 * ENVS * seed, 0)[:length] for seed in range(seeds)])
    batches = jax.device_put(list(films.reshape(seeds, -1, *call, 42, 42).swapaxes(0, 1)))
    if way == "query":
        states, _ = jax.vmap(model.update_many)(states, films)
    step = jax.jit(jax.vmap(learn), donate_argnums=0)

    def workload() -> int:
        nonlocal states
        for batch in batches:
            states, recodings = step(states, batch)
        jax.block_until_ready(recodings)
        return seeds * length

    return workload


def workloads(cython: Path | None) -> dict[str, Workload]:
    table = {}
    for game in GAMES:
        emulator, frames = random_play(game, 2 * STEPS)
        symbols = np.concatenate(frames) // 32
        ways = ("rollouts", "scan", "calls", "query")
        table |= {f"{game}, {way}": our_cts(symbols, way=way) for way in ways}
        table[f"{game}, reference"] = our_cts(symbols, backend="reference")
        if cython:
            table[f"{game}, Cython"] = cython_cts(cython, symbols)
        if game == GAMES[0]:
            table |= {
                "EnvPool steps": emulator,
                "one still frame": our_cts(symbols[:1].repeat(len(symbols), 0)),
                "whole tree": our_cts(symbols, max_nodes=None),
                "64 seeds": our_cts(symbols, seeds=64),
            }
    return table
