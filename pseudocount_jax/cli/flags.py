"""A flag for each setting, those of a user's factories included."""

import argparse
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pseudocount_jax._settings import Settings, flag_of
from pseudocount_jax.folder.settings import NOT_SETTINGS, PARTS
from pseudocount_jax.runs.config import COMMAND_WORDS, SECTIONS, choose, sections_by_setting
from pseudocount_jax.runs.parts.options import REQUIRED, Option, options_of_class
from pseudocount_jax.runs.parts.part import Part
from pseudocount_jax.sweeps.launch import Launch

_BARE: dict[str, Any] = {"nargs": "?", "const": "true"}


class SettingsParser(argparse.ArgumentParser):
    """Can take any flag as a setting, as a user's are not known until their module is imported."""

    takes_settings = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        flags = (re.match(r"--[^\W\d][\w-]*(?==|$)", word) for word in args or ())
        for flag in (found[0] for found in flags if found and self.takes_settings):
            is_taken = flag[2:].replace("-", "_") in (*COMMAND_WORDS, *NOT_SETTINGS)
            if flag not in self._option_string_actions and not is_taken:
                self.add_argument(flag, help=argparse.SUPPRESS, **_BARE)
        return super().parse_known_args(args, namespace)


def add_command(commands: Any, name: str, **about: str) -> SettingsParser:
    """A command that trains. Its `help` is left to it, as it depends on the other flags."""
    parser = commands.add_parser(
        name, argument_default=argparse.SUPPRESS, allow_abbrev=False, add_help=False, **about
    )
    parser.takes_settings = True
    parser.add_argument(
        "-h",
        "--help",
        action="store_true",
        help="show this, with your own parts' settings, and stop",
    )
    return parser


def add_folder_flags(parser: argparse.ArgumentParser, out_help: str) -> None:
    parser.add_argument("--out", help=out_help)
    parser.add_argument(
        "--show-settings", action="store_true", help="print every setting's value, and stop"
    )


def add_run_settings(parser: argparse.ArgumentParser) -> None:
    groups: dict[str, Any] = {}
    for name, sections in sections_by_setting().items():
        first, *others = sections
        flag = f"{first.partition(' ')[0]} "
        title = ", ".join([f"settings of {first}", *(each.removeprefix(flag) for each in others)])
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        _add_flag(groups[title], name, SECTIONS[sections[0]][name])


def add_launch_settings(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "where the jobs run", options_of_class(Launch))


def add_settings(
    parser: argparse.ArgumentParser, title: str, options: Mapping[str, Option]
) -> None:
    group = parser.add_argument_group(title)
    for name, option in options.items():
        _add_flag(group, name, option)


def add_fields(parser: argparse.ArgumentParser, cls: type[Settings], lists: Sequence[str]) -> None:
    """For settings with fixed defaults, which the help shows. `lists` take several words."""
    for name, option in options_of_class(cls).items():
        if (default := option.default) is False:  # it must not take a file's name for its value
            parser.add_argument(flag_of(name), action="store_true", help=option.help)
            continue
        if default is not None:
            shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
            option = option._replace(help=f"{option.help} ({shown})")
        _add_flag(parser, name, option, **({"nargs": "+"} if name in lists else {}))


def show_help(parser: argparse.ArgumentParser, choices: Iterable[Mapping[str, Any]]) -> None:
    """With the settings of the factories and sums in `choices`."""
    parts: dict[str, Part] = {}
    for given in choices:
        named = {kind: given[kind] for kind in PARTS if re.search("[:+]", str(given.get(kind)))}
        _, chosen, _ = choose(named)
        parts |= {part.title: part for part in chosen if part.factories or "+" in part.title}
    print(parser.format_help(), end="")
    for title, part in parts.items():
        print(f"\nsettings of {title}:")
        for name, option in part.options.items():
            default = "required" if option.default is REQUIRED else option.default
            print(f"  {flag_of(name) + ' X':<21} {f'{option.help} ({default})'.strip()}")
    parser.exit()


def _add_flag(group: Any, name: str, option: Option, **more: Any) -> None:
    bare = _BARE if isinstance(option.default, bool) or name.startswith("normalise") else {}
    group.add_argument(flag_of(name), help=option.help, metavar="X", **bare, **more)
