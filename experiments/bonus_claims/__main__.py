"""Runs an experiment from the paper of a bonus, beside what must fail there.

A claim's table grows as its seeds finish, and what a table has is not run again.
"""

from pathlib import Path

import pandas as pd

from experiments.bonus_claims import counting, digits
from experiments.bonus_claims.trials import curve_of, outcomes
from experiments.bonus_claims.with_agents import CLAIMS
from experiments.campaign import grow_table, options_from, parser_for

FIRST_SEED = 100
# Each makes one seed's rows, whose last column is the result. With it stands the number of seeds.
WITHOUT_AGENTS = {
    "rnd": (digits.rnd_errors, 9),
    "disagreement": (digits.successor_rewards, 5),
    "coin-flips": (counting.count_ratios, 3),
}


def without_agent(name: str, path: Path) -> pd.DataFrame:
    make, seeds = WITHOUT_AGENTS[name]
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        grow_table(path, {"seed": seed}, lambda seed: make(seed).round(5), seed)
    table = pd.read_csv(path)
    _, *labels, result = table
    return table.groupby(labels, sort=False)[result].agg(["median", "min", "max"])


def trained(out: Path, name: str, method: str, seed: int) -> pd.DataFrame:
    claim, origin = CLAIMS[name], {}
    if claim.follows:
        earlier = next(iter(CLAIMS[claim.follows].methods))
        trained(out, claim.follows, earlier, seed)
        origin = {"init_from": out / claim.follows / f"{earlier}-{seed}", "init_bonus": True}
    return curve_of(out / name / f"{method}-{seed}", claim, method, seed, **origin)


def with_agent(name: str, path: Path, out: Path, methods: list[str]) -> pd.DataFrame:
    for method in methods:
        for seed in range(FIRST_SEED, FIRST_SEED + CLAIMS[name].seeds):
            grow_table(path, {"method": method, "seed": seed}, trained, out, name, method, seed)
    return outcomes(pd.read_csv(path), CLAIMS[name].target)


def main() -> None:
    parser = parser_for("bonus_claims", __doc__)
    parser.add_argument("claim", choices=[*CLAIMS, *WITHOUT_AGENTS])
    parser.add_argument("--methods", nargs="+", help="only these, of a claim that trains agents")
    parser.add_argument("--tables", type=Path, help="a folder of tables to go on from (--out)")
    options = options_from(parser)
    name = options.claim
    known = list(CLAIMS[name].methods) if name in CLAIMS else []
    if unknown := set(options.methods or ()) - set(known):
        parser.error(f"{name} has no method {min(unknown)!r}. It has {known}.")
    path = (options.tables or options.out) / f"{name}.csv"
    if name in CLAIMS:
        print(with_agent(name, path, options.out, options.methods or known).to_string())
    else:
        print(without_agent(name, path).to_string())


if __name__ == "__main__":
    main()
