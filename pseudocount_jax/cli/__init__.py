"""The `pseudocount` command."""

import argparse
import io
import sys
from collections.abc import Sequence

from pseudocount_jax._version import __version__
from pseudocount_jax.cli import bandits, evaluate, report, sweep, train
from pseudocount_jax.errors import DivergedError, InputError


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pseudocount", description="Count-based exploration in JAX.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    train.add_to(commands)
    sweep.add_to(commands)
    report.add_to(commands)
    evaluate.add_to(commands)
    bandits.add_to(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(make_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a folder's name need not be valid text
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return options.pop("run")(**options) or 0
    except (InputError, DivergedError, OSError) as error:
        print(f"pseudocount: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("pseudocount: interrupted. The results so far are kept.", file=sys.stderr)
        return 130
