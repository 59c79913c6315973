"""Which environment a name means."""

import re

from pseudocount_jax.envs import package_names
from pseudocount_jax.envs.games import find_game
from pseudocount_jax.envs.gymnax_names import find_gymnax, names_gymnax, suggested_names

MAZE, ATARI, GYMNAX, OWN = "maze", "atari", "gymnax", "own"
_FINDERS = {
    MAZE: lambda name: MAZE,
    GYMNAX: find_gymnax,
    package_names.MULTIROOM: package_names.find_multiroom,
    "minigrid": package_names.find_minigrid,
    "control": package_names.find_control,
    "craftax": package_names.find_craftax,
    "navix": package_names.find_navix,
    "xminigrid": package_names.find_xminigrid,
}
SUGGESTED = (
    MAZE,
    "MiniGrid-DoorKey-8x8-v0",
    "Craftax-Symbolic-v1",
    "Navix-DoorKey-8x8-v0",
    "CartpoleSwingup-v1",
)


def names_code(name: object) -> bool:
    """Whether the name of a part holds a user's `module:factory`."""
    return isinstance(name, str) and ":" in name


def suite_of(name: object) -> str:
    """It imports no suite, so reports need none."""
    if names_code(name):
        return OWN
    if str(name).strip().lower() == MAZE:
        return MAZE
    if names_gymnax(name):
        return GYMNAX
    key, patterns = package_names.name_key(name), package_names.PATTERNS
    return next((suite for suite in patterns if re.match(patterns[suite], key)), ATARI)


def find_env(name: str) -> str:
    """The one spelling under which runs store it."""
    suite = suite_of(name)
    if suite == ATARI:
        return find_game(name, also_suggest=[*SUGGESTED, *suggested_names()])
    return _FINDERS[suite](name)
