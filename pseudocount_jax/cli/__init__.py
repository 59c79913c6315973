"""The `pseudocount` command."""

import argparse
import contextlib
import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from tqdm import tqdm

from pseudocount_jax import __version__
from pseudocount_jax._common.messages import as_flags, say, worded
from pseudocount_jax.cli import bandits, evaluate, potential, report, search, sweep, train
from pseudocount_jax.cli.flags import SettingsParser
from pseudocount_jax.errors import DivergedError, InputError, RunWarning, is_from_users_code
from pseudocount_jax.runs.config import titles_by_setting
from pseudocount_jax.runs.training.config import SECTIONS


def make_parser() -> argparse.ArgumentParser:
    parser = SettingsParser(
        prog="pseudocount", description="Count-based exploration in JAX.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (train, sweep, report, evaluate, search, bandits, potential):
        command.add_to(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(make_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a folder's name need not be valid text
        sys.stdout.reconfigure(errors="backslashreplace")
    # A search also takes the settings of train's bonuses and environments.
    flags = {*options.pop("_parser").arguments, *titles_by_setting(SECTIONS)}
    with as_flags(flags), _plain_warnings():
        try:
            return options.pop("_run")(**options) or 0
        except (InputError, DivergedError, OSError) as error:
            if is_from_users_code(error):
                raise
            say(f"pseudocount: {error}", file=sys.stderr)
            return 2 if isinstance(error, InputError) else 1
        except KeyboardInterrupt:
            say("pseudocount: interrupted. The results so far are kept.", file=sys.stderr)
            return 130


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    """Ours are for the user, and need no file or line."""
    usual = warnings.showwarning

    def show(message: Any, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, RunWarning):
            tqdm.write(worded(f"pseudocount: warning: {message}"), file=sys.stderr)  # above a bar
        else:
            usual(message, category, *args, **kwargs)

    warnings.showwarning = show
    try:
        yield
    finally:
        warnings.showwarning = usual
