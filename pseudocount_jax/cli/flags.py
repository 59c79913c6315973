"""A flag for each setting, those of a user's factories included."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pseudocount_jax._common.messages import flag_of
from pseudocount_jax._common.settings import REQUIRED, Setting
from pseudocount_jax.folder.settings import NOT_SETTINGS, PARTS
from pseudocount_jax.parts.part import Part
from pseudocount_jax.runs.config import COMMAND_WORDS, Config, Sections, titles_by_setting
from pseudocount_jax.runs.training.config import choose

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

    @property
    def arguments(self) -> set[str]:
        return {action.dest for action in self._actions if action.option_strings}


def add_command(
    commands: Any, name: str, run: Callable[..., Any], *, takes_settings: bool = False, **about: Any
) -> SettingsParser:
    parser = commands.add_parser(
        name, argument_default=argparse.SUPPRESS, allow_abbrev=False, **about
    )
    parser.takes_settings = takes_settings
    parser.set_defaults(_run=run, _parser=parser)
    return parser


def add_later_help(parser: argparse.ArgumentParser) -> None:
    """For a command whose help depends on its other flags."""
    about = "show this, with your own parts' settings, and stop"
    parser.add_argument("-h", "--help", action="store_true", help=about)


def add_folder_flags(parser: argparse.ArgumentParser, out_help: str) -> None:
    parser.add_argument("--out", help=out_help)
    about = "print every setting's value and where it came from, and stop"
    parser.add_argument("--show-settings", action="store_true", help=about)


def add_sections(parser: argparse.ArgumentParser, sections: Sections) -> None:
    """For settings that a preset may fill in."""
    groups: dict[str, Any] = {}
    for name, (first, *others) in titles_by_setting(sections).items():
        kind = " ".join(first.split()[:2]) + " "  # as in "the bonus cts, rnd"
        title = ", ".join([f"settings of {first}", *(each.removeprefix(kind) for each in others)])
        groups[title] = groups.get(title) or parser.add_argument_group(title)
        setting = sections[first][name]
        _add_flag(groups[title], name, setting.help, **(_BARE if setting.kind is bool else {}))


def add_settings(parser: argparse.ArgumentParser, settings: Mapping[str, Setting]) -> None:
    """For settings with fixed defaults, which the help shows."""
    for name, setting in settings.items():
        if (default := setting.default) is False:  # it must not take a file's name for its value
            parser.add_argument(flag_of(name), action="store_true", help=setting.help)
            continue
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
        about = setting.help + f" ({shown})" * (default is not None)
        _add_flag(parser, name, about, **({"nargs": "+"} if setting.kind is tuple else {}))


def show_help(parser: argparse.ArgumentParser, choices: Iterable[Mapping[str, Any]]) -> None:
    """With the settings of the factories and sums in `choices`."""
    parts: dict[str, Part] = {}
    for given in choices:
        named = {kind: given[kind] for kind in PARTS if re.search("[:+]", str(given.get(kind)))}
        parts |= {part.title: part for part in choose(named)[0] if re.search("[:+]", part.title)}
    print(parser.format_help(), end="")
    for title, part in parts.items():
        print(f"\nsettings of {title}:")
        for name, setting in part.settings.items():
            default = "required" if setting.default is REQUIRED else setting.default
            print(f"  {flag_of(name) + ' X':<21} {f'{setting.help} ({default})'.strip()}")
    parser.exit()


def show_settings(config: Config) -> None:
    """The sources go apart, so that the values can be piped on as JSON."""
    print(json.dumps(config.settings(), indent=2), flush=True)
    for source in sorted(set(config.sources.values())):
        flags = (flag_of(name) for name, own in config.sources.items() if own == source)
        print(f"{source}: {' '.join(flags)}", file=sys.stderr)


def _add_flag(group: Any, name: str, about: str, **more: Any) -> None:
    about = re.sub(r"`(\w+)`", r"\1", about).replace("%", "%%")
    group.add_argument(flag_of(name), help=about, metavar="X", **more)
