"""Checks that CTS's back ends agree on this machine's device, and times them for several seeds."""

import time
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.benchmarks.timing import carried
from experiments.campaign import options_from, parser_for, size
from pseudocount_jax.density.context_trees.backends import name_on

# Freeway, with what a separate float64 implementation makes of it.
FREEWAY = Path(__file__).parents[2] / "tests" / "data" / "cts_freeway.npz"
SEEDS, TOLERANCE, SECONDS = (1, 8, 64), 1e-4, 2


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


def main() -> None:
    parser = parser_for("benchmarks", __doc__)
    parser.add_argument("--seeds", type=size, nargs="+", default=SEEDS, help="120 MB each")
    options = options_from(parser)
    benchmark(options.seeds).to_csv(options.out / "accelerator.csv")


if __name__ == "__main__":
    main()
