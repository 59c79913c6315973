"""Looks values up in presets.toml."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

TABLES = tomllib.loads((files(__package__) / "presets.toml").read_text("utf-8"))
BY_LENGTH = "by length"


class Sourced(NamedTuple):
    value: Any
    source: str


def presets_of(part: str, words: Sequence[str]) -> dict[str, Sourced]:
    """What the tables of `part` say of a run that `words` describe."""

    def within(table: dict[str, Any], path: str) -> dict[str, Sourced]:
        found = {n: Sourced(v, f"preset {path}") for n, v in table.items() if type(v) is not dict}
        for word in filter(table.__contains__, words):
            found |= within(table[word], f"{path}.{word}")
        return found

    return within(TABLES.get(part, {}), part)


def by_length(name: str, frames: int, steps: int) -> int:
    if name == "anneal_frames":
        return frames
    if name == "epsilon_steps":
        return max(1, steps // 10)
    # SimHash's table. Even if every code is new, at most 2.4% of the last then seem familiar.
    return min(max(2**18, 2 ** (2 * steps - 1).bit_length()), 2**28)
