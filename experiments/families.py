"""What the presets learn in each family, with a memory, and with continuous actions."""

from pathlib import Path

import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import grow_table, options_from, parser_for

_PLAIN = {"bonus": "none"}
# Each is the settings of a run. Whatever is left out is the preset's.
RUNS = {
    "minigrid": {"env": "MiniGrid-DoorKey-6x6-v0", "frames": "200k", "seeds": 5},
    "navix": {"env": "Navix-DoorKey-5x5-v0", "frames": "100k", "seeds": 5},
    "xminigrid": {"env": "xminigrid/MiniGrid-DoorKey-5x5", "frames": "150k", "seeds": 5},
    "craftax": {"env": "Craftax-Classic-Symbolic-v1", "frames": "200k", "seeds": 2} | _PLAIN,
    "control": {"env": "CartpoleSwingup-v1", "frames": "500k", "seeds": 3} | _PLAIN,
    "pendulum": {"env": "Pendulum-v1", "frames": "100k", "seeds": 8} | _PLAIN,
    **{
        f"car-{bonus}": {
            "env": "MountainCarContinuous-v0",
            "frames": "200k",
            "seeds": 8,
            "bonus": bonus,
        }
        for bonus in ("none", "cts", "simhash", "rnd")
    },
    **{
        f"chain-{name}": {
            "env": "MemoryChain-bsuite",
            "frames": "100k",
            "seeds": 8,
            "recurrent": on,
        }
        | _PLAIN
        for name, on in (("plain", False), ("recurrent", True))
    },
    "empty-recurrent": {
        "env": "MiniGrid-Empty-Random-6x6-v0",
        "frames": "100k",
        "seeds": 5,
        "recurrent": True,
    }
    | _PLAIN,
}


def trained(out: Path, name: str) -> pd.DataFrame:
    """The presets were tuned on seeds 0 to 7."""
    results = pc.runs.train(out=out / name, first_seed=100, **RUNS[name])
    early = pd.DataFrame(results.episodes).groupby("seed").head(16).groupby("seed")["return"].mean()
    scores = {"first_16_episodes": early.to_numpy(), "score": results.final_scores()}
    return pd.DataFrame({"seed": results.seeds, **scores}).round(3)


def main() -> None:
    parser = parser_for("families", __doc__)
    parser.add_argument("--runs", nargs="+", choices=list(RUNS), default=list(RUNS))
    options = options_from(parser)
    path = options.out / "families.csv"
    for name in options.runs:
        grow_table(path, {"run": name}, trained, options.out, name)
    print(pd.read_csv(path).groupby("run", sort=False)["score"].agg(["min", "median", "max"]))


if __name__ == "__main__":
    main()
