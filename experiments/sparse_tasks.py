"""How many seeds of our agents solve three sparse tasks, with each bonus."""

import pandas as pd

import pseudocount_jax as pc
from experiments.campaign import parser_for
from pseudocount_jax.runs.parts.agents import AGENTS

BONUSES = ["cts", "pixelcnn", "simhash", "rnd", "none"]
# A task's settings, and the score from which a seed has solved it.
TASKS = {
    "maze": ({"env": "maze", "frames": "400k"}, 0.5),
    "deep-sea": ({"env": "DeepSea-bsuite", "deep_sea_size": 14, "frames": "200k"}, 0.5),
    "mountain-car": ({"env": "MountainCar-v0", "frames": "400k"}, -180),
}


def main() -> None:
    parser = parser_for("sparse_tasks", __doc__)
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--bonuses", nargs="+", default=BONUSES, help="as --bonus takes them")
    parser.add_argument("--agent", choices=list(AGENTS), default="ppo")
    parser.add_argument("--seeds", default=8, help="seeds of each task and bonus")
    parser.add_argument("--first-seed", default=100, help="the presets were tuned on 0 to 11")
    options = parser.parse_args()
    shared = {name: getattr(options, name) for name in ("agent", "seeds", "first_seed")}

    tables = []
    for task in options.tasks:
        settings, solved_from = TASKS[task]
        for bonus in options.bonuses:
            out = options.out / f"{task}-{options.agent}-{bonus}"
            results = pc.runs.train(out=out, bonus=bonus, **settings, **shared)
            table = pd.DataFrame({"task": task, "bonus": bonus, "seed": results.seeds})
            table["score"] = results.final_scores().round(4)
            tables.append(table.assign(solved=table.score >= solved_from))
    table = pd.concat(tables)
    table.to_csv(options.out / "sparse_tasks.csv", index=False)
    print(f"Seeds that solved each task, of {options.seeds}:")
    print(table.pivot_table("solved", "bonus", "task", aggfunc="sum", sort=False))


if __name__ == "__main__":
    main()
