"""Which environment a name means."""

from pseudocount_jax.envs.games import find_game
from pseudocount_jax.envs.gymnax_names import find_gymnax, names_gymnax, suggested_names

MAZE, ATARI, GYMNAX, OWN = "maze", "atari", "gymnax", "own"


def names_code(name: object) -> bool:
    """Whether the name of a part holds a user's `module:factory`."""
    return isinstance(name, str) and ":" in name


def suite_of(name: object) -> str:
    """It imports no suite, so reports need none."""
    if names_code(name):
        return OWN
    if str(name).strip().lower() == MAZE:
        return MAZE
    return GYMNAX if names_gymnax(name) else ATARI


def find_env(name: str) -> str:
    """The one spelling under which runs store it."""
    suite = suite_of(name)
    if suite == ATARI:
        return find_game(name, also_suggest=[MAZE, *suggested_names()])
    return MAZE if suite == MAZE else find_gymnax(name)
