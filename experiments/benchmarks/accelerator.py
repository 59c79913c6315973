"""What to run first on a GPU or TPU: CTS's agreement and speed, and PPO's speed and memory."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.benchmarks import purejaxrl, scaling
from experiments.benchmarks.processes import in_a_process, measured_apart
from experiments.benchmarks.timing import carried, save_rates
from experiments.campaign import options_from, parser_for, size
from pseudocount_jax.density.context_trees.backends import name_on
from pseudocount_jax.runs.states import state_shapes
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.placement import bytes_of_a_seed

# Freeway, with what a separate float64 implementation makes of it.
FREEWAY = Path(__file__).parents[2] / "tests" / "data" / "cts_freeway.npz"
SEEDS, TOLERANCE, SECONDS = (1, 8, 64), 1e-4, 2
PPO_SEEDS, PPO_STEPS = (1, 32, 1024), 4096
# Of each task of PPO, its workload for some seeds, and its settings.
TASKS = {
    "CartPole": (functools.partial(purejaxrl.ours, steps=PPO_STEPS), purejaxrl.SETTINGS),
    "maze": (functools.partial(scaling.trained, env="maze"), {"env": "maze"}),
}


def error_of(backend: str, freeway: np.lib.npyio.NpzFile) -> float:
    """The worst relative error in a log-probability or a gain."""
    model = pc.density.cts(backend=backend)
    _, got = jax.jit(model.update_many)(model.init(jax.random.key(0)), freeway["frames"])
    return np.max([abs(getattr(got, name) / freeway[name] - 1) for name in ("log_prob", "gain")])


def frames_per_second(backend: str, frames: np.ndarray, seeds: int) -> float:
    model = pc.density.cts(backend=backend)
    states = jax.jit(jax.vmap(model.init))(jax.random.split(jax.random.key(0), seeds))
    # Sixteen environments, each at another place in the film, as in a rollout.
    places = (np.arange(512).reshape(16, 32).T.ravel() + 7 * np.arange(seeds)[:, None]) % len(
        frames
    )
    learn = jax.jit(jax.vmap(model.update_many), donate_argnums=0)
    workload = carried(learn, states, places.size, jax.device_put(frames[places]))
    workload()
    start, done = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS:
        done += workload()
    return done / (time.perf_counter() - start)


def benchmark(seeds: Sequence[int] = SEEDS) -> pd.DataFrame:
    freeway, device = np.load(FREEWAY), jax.devices()[0]
    default = name_on(device.platform)
    print(f"On {device.device_kind}, with jax {jax.__version__}, the default is {default}.")
    for backend in dict.fromkeys((default, "reference", "parallel")):
        print(f"{backend} is within {(error := error_of(backend, freeway)):.1e} of float64.")
        if not error <= TOLERANCE:
            raise SystemExit(f"That is beyond {TOLERANCE}. Do not use {backend} on this device.")
    table = pd.DataFrame(
        {
            backend: {n: frames_per_second(backend, freeway["frames"], n) for n in seeds}
            for backend in dict.fromkeys((default, "reference"))
        }
    ).rename_axis("seeds")
    print(f"Frames a second, over all seeds:\n{table.round().astype(int).to_string()}")
    return table.round()


def estimated_mb(task: str) -> float:
    """What `train` expects a seed to need."""
    _, agent = configure(**TASKS[task][1]).build([0])
    return sum(bytes_of_a_seed(agent, state_shapes(agent), jax.devices()[0])) / 1e6


def ppo_table(
    tasks: Sequence[str], seeds: Sequence[int], peer: Path | None, rounds: int, path: Path
) -> pd.DataFrame:
    ours = {f"{task}, {n} seeds": (task, n) for task in tasks for n in seeds}
    cases = {name: functools.partial(TASKS[task][0], n) for name, (task, n) in ours.items()}
    for n in seeds if peer else ():
        cases[f"purejaxrl, {n} seeds"] = functools.partial(purejaxrl.theirs, peer, n, PPO_STEPS)
    seconds, memory = measured_apart(cases, rounds)
    each = {task: estimated_mb(task) for task in tasks}
    memory["estimate_mb"] = pd.Series({name: n * each[task] for name, (task, n) in ours.items()})
    return save_rates(seconds, path, memory.round(1))


def main() -> None:
    parser = parser_for("benchmarks", __doc__)
    parser.add_argument("--seeds", type=size, nargs="+", default=SEEDS, help="of CTS, 120 MB each")
    parser.add_argument("--ppo-seeds", type=size, nargs="+", default=PPO_SEEDS, help="of PPO")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS), help="of PPO")
    parser.add_argument("--peer", type=Path, help="purejaxrl's ppo.py, to time that on CartPole")
    parser.add_argument("--rounds", type=size, default=3, help="timed rounds of PPO")
    options = options_from(parser)
    # Apart, so that it has let go of the device's memory when PPO starts.
    in_a_process(benchmark, options.seeds).to_csv(options.out / "accelerator.csv")
    path = options.out / "accelerator_ppo.csv"
    table = ppo_table(options.tasks, options.ppo_seeds, options.peer, options.rounds, path)
    print(f"PPO's steps a second, over all seeds, and its memory:\n{table.to_string()}")


if __name__ == "__main__":
    main()
