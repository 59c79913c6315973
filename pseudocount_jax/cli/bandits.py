"""`pseudocount bandits`."""

from typing import Any

import jax

from pseudocount_jax.cli.flags import add_command, add_settings
from pseudocount_jax.runs import bandits
from pseudocount_jax.runs.bandit.config import SECTIONS

_MOST_SHOWN = 20


def add_to(commands: Any) -> None:
    parser = add_command(
        commands,
        "bandits",
        _run,
        takes_settings=True,  # those of a user's policy
        help="compare bandit algorithms by regret and exploration potential",
        description="Runs bandit algorithms over many seeds, and draws their exploration potential"
        " and regret. With no flags, that is the experiment of Leike 2016. The same command again"
        " resumes.",
    )
    parser.add_argument("--out", default="runs/bandits", help="the folder (runs/bandits)")
    add_settings(parser, SECTIONS["the experiment"])


def _run(out: str, **settings: Any) -> None:
    for name, record in bandits(out=out, progress=True, **settings).items():
        last = jax.tree.map(lambda field: field[:, -1].mean(axis=0), record)
        pulls = "/".join(f"{mean:.0f}" for mean in last.pulls[:_MOST_SHOWN])
        print(
            f"{name}: regret {last.regret:.4g}, potential {last.potential:.3g},"
            f" pulls {pulls}{'/…' * (len(last.pulls) > _MOST_SHOWN)},"
            f" simple regret {last.simple_regret:.3g}, names the best arm {last.names_best:.0%}"
        )
    print(f"The results are in {out}")
