"""`pseudocount bandits`."""

import argparse
from typing import Any

import numpy as np

from pseudocount_jax._settings import flag_of, setting_fields
from pseudocount_jax.runs import bandits
from pseudocount_jax.runs.bandit.config import BanditConfig

_LISTS = ("arms", "algorithms", "prior")


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "bandits",
        help="compare bandit algorithms by regret and exploration potential",
        description="Runs bandit algorithms over many seeds, and draws their exploration potential"
        " and regret. With no flags, that is the experiment of Leike 2016.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.set_defaults(_run=_run)
    parser.add_argument("--out", default="runs/bandits", help="a new folder (runs/bandits)")
    for field in setting_fields(BanditConfig):
        is_list, description = field.name in _LISTS, field.metadata["help"]
        if field.default is not None:
            description += f" ({' '.join(map(str, np.atleast_1d(np.array(field.default))))})"
        parser.add_argument(
            flag_of(field.name), nargs="+" if is_list else None, help=description, metavar="X"
        )


def _run(out: str, **settings: Any) -> None:
    for name, record in bandits(out=out, progress=True, **settings).items():
        pulls = "/".join(f"{mean:.0f}" for mean in record.pulls[:, -1].mean(axis=0))
        print(
            f"{name}: regret {record.regret[:, -1].mean():.4g},"
            f" potential {record.potential[:, -1].mean():.3g}, pulls {pulls}"
        )
    print(f"The results are in {out}")
