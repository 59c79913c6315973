"""Reads a compiled GPU program's text: the kernels that it launches, and what it copies."""

import math
import re
from typing import NamedTuple

_LAUNCHING = ("fusion", "custom-call", "copy", "sort")
_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%\S+ = (?P<type>\(.*?\)|\S+) (?P<kind>[\w-]+)\(")


class Cost(NamedTuple):
    launches: int
    largest_copy: int  # in bytes


def cost_of(text: str) -> Cost:
    """A loop counts as often as it turns, or once if XLA does not know how often that is."""
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) .*\{\n((?s:.*?))^\}", text, re.MULTILINE))

    def cost(name: str) -> Cost:
        launches = largest = 0
        for line in bodies[name].splitlines():
            if not (instruction := _INSTRUCTION.match(line)):
                continue
            kind, called = instruction["kind"], re.findall(r"%([\w.-]+)", line.partition("), ")[2])
            called = [each for each in called if each in bodies]
            launches += kind in _LAUNCHING
            if kind == "copy" or (kind == "fusion" and _only_moves(bodies[called[0]])):
                largest = max(largest, _bytes(instruction["type"]))
            if kind in ("while", "call", "conditional", "async-start"):
                turns = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
                for inner in map(cost, called):
                    launches += inner.launches * int(turns[1] if turns else 1)
                    largest = max(largest, inner.largest_copy)
        return Cost(launches, largest)

    return cost(re.findall(r"^ENTRY %(\S+)", text, re.MULTILINE)[0])


def _only_moves(body: str) -> bool:
    kinds = {each["kind"] for each in map(_INSTRUCTION.match, body.splitlines()) if each}
    return kinds <= {"parameter", "copy", "transpose", "bitcast", "tuple"}


def _bytes(types: str) -> int:
    return max(
        int(bits or 8) // 8 * math.prod(map(int, filter(None, sides.split(","))))
        for bits, sides in re.findall(r"[a-z]+(\d*)\[([\d,]*)\]", types)
    )
