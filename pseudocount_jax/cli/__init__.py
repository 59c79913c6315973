"""The `pseudocount` command."""

import argparse
import contextlib
import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from tqdm import tqdm

from pseudocount_jax._version import __version__
from pseudocount_jax.cli import bandits, evaluate, potential, report, search, sweep, train
from pseudocount_jax.cli.flags import SettingsParser
from pseudocount_jax.errors import DivergedError, InputError, RunWarning, is_from_users_code


def make_parser() -> argparse.ArgumentParser:
    parser = SettingsParser(
        prog="pseudocount", description="Count-based exploration in JAX.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    train.add_to(commands)
    sweep.add_to(commands)
    search.add_to(commands)
    report.add_to(commands)
    evaluate.add_to(commands)
    bandits.add_to(commands)
    potential.add_to(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(make_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a folder's name need not be valid text
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _plain_warnings():
            return options.pop("_run")(**options) or 0
    except (InputError, DivergedError, OSError) as error:
        if is_from_users_code(error):
            raise
        print(f"pseudocount: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("pseudocount: interrupted. The results so far are kept.", file=sys.stderr)
        return 130


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    """Ours are for the user, and need no file or line."""
    usual = warnings.showwarning

    def show(message: Any, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, RunWarning):
            tqdm.write(f"pseudocount: warning: {message}", file=sys.stderr)  # clear of any bar
        else:
            usual(message, category, *args, **kwargs)

    warnings.showwarning = show
    try:
        yield
    finally:
        warnings.showwarning = usual
