"""A flag for each setting."""

import argparse
import dataclasses
from typing import Any

from pseudocount_jax._settings import flag_of, setting_fields
from pseudocount_jax.runs.config import SECTIONS, sections_by_setting
from pseudocount_jax.sweeps.launch import Launch


def add_flag(group: Any, field: dataclasses.Field) -> None:
    bare = {"nargs": "?", "const": "true"} if field.type is bool else {}
    group.add_argument(flag_of(field.name), help=field.metadata["help"], metavar="X", **bare)


def add_run_settings(parser: argparse.ArgumentParser) -> None:
    groups: dict[str, Any] = {}
    for name, sections in sections_by_setting().items():
        title = f"settings of {' and '.join(sections)}"
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        fields = setting_fields(SECTIONS[sections[0]])
        add_flag(groups[title], next(field for field in fields if field.name == name))


def add_launch_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where the jobs run")
    for field in setting_fields(Launch):
        add_flag(group, field)
