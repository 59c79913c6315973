"""The names of MiniGrid, DeepMind Control, Craftax, navix and xminigrid."""

import importlib
import re
from collections.abc import Iterable
from types import ModuleType

from pseudocount_jax._common.checks import import_extra, unknown_name
from pseudocount_jax.errors import InputError

XMINIGRID_PREFIX = "xminigrid/"  # its own names are MiniGrid's, and its scores are not

ACHIEVEMENT = "achievement/"  # starts the name of each of Craftax's measures

_REQUIREMENTS = {
    "envpool": "envpool>=1.2.5",
    "craftax": "craftax>=1.6.1",
    "navix": "navix>=0.7.4",
    "xminigrid": "xminigrid>=0.9.3",
}
_CRAFTAX = [
    f"Craftax-{game}{view}-v1" for game in ("", "Classic-") for view in ("Symbolic", "Pixels")
]
FULL_OBSTRUCTED_MAZE = "MiniGrid-ObstructedMaze-Full"
MULTIROOM = "multiroom"
# Farama's own names. The second has six rooms by a slip that it keeps.
_MULTIROOMS = {"N2-S4-v0": (2, 4), "N4-S5-v0": (6, 5), "N4-S5-v1": (4, 5), "N6-v0": (6, 10)}
_MOST_ROOMS, _ROOM_SIDES = 12, range(4, 11)
_CONTROL_PREFIX = "^(dmcontrol|dmc)"
# How a `name_key` starts, in each family.
PATTERNS = {
    MULTIROOM: "minigridmultiroom",
    "minigrid": "minigrid",
    "craftax": "craftax",
    "navix": "navix",
    "xminigrid": "xminigrid|xland",
    "control": f"{_CONTROL_PREFIX}|"
    "(acrobot|ballincup|cartpole|cheetah|dog|finger|fish|hopper|humanoid|lqr|manipulator|pendulum"
    "|pointmass|quadruped|reacher|stacker|swimmer|walker)"
    "(swi|catch|bal|three|two|run|fetch|sta|trot|walk|spin|turn|upright|hop|cmu|lqr|bring|insert"
    "|easy|hard|escape)",
}


def name_key(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def import_package(module: str, needed_by: str = "This environment") -> ModuleType:
    return import_extra(module, _REQUIREMENTS[module], needed_by)


def find_minigrid(name: object) -> str:
    known = import_package("envpool", repr(name)).list_all_envs()
    return _find("MiniGrid task", name, [each for each in known if each.startswith("MiniGrid-")])


def multirooms() -> dict[str, tuple[int, int, bool]]:
    """By name, the number of rooms, the side of the largest, and whether there is a noisy TV."""
    sizes = {f"N{n}-S{s}-v0": (n, s) for n in range(2, _MOST_ROOMS + 1) for s in _ROOM_SIDES}
    return {
        f"MiniGrid-MultiRoom{'NoisyTV' * has_tv}-{name}": (rooms, side, has_tv)
        for has_tv, own in ((False, sizes | _MULTIROOMS), (True, sizes))
        for name, (rooms, side) in own.items()
    }


def find_multiroom(name: object) -> str:
    known = multirooms()
    # Without its version, this one means what it always has.
    name = f"{name}-v0" if name_key(name).endswith("n4s5") else name
    try:
        return _find("MultiRoom", name, known)
    except InputError:
        raise InputError(
            f"Unknown MultiRoom {name!r}. Write MiniGrid-MultiRoom-N7-S4-v0 for 7 rooms of side 4"
            f" or less. N may be 2 to {_MOST_ROOMS}, and S {_ROOM_SIDES[0]} to {_ROOM_SIDES[-1]}."
        ) from None


def find_control(name: object) -> str:
    import_package("envpool", repr(name))
    specs = importlib.import_module("envpool.registration").registry.specs
    known = [each for each, (module, *_) in specs.items() if module == "envpool.mujoco.dmc"]
    return _find("DeepMind Control task", name, known, _CONTROL_PREFIX)


def find_craftax(name: object) -> str:
    import_package("craftax", repr(name))
    is_whole = re.search("symb|pix", name_key(name)) or name_key(name) not in (
        "craftax",
        "craftaxclassic",
    )
    return _find("Craftax game", name if is_whole else f"{name}-Symbolic", _CRAFTAX, "autoreset")


def find_navix(name: object) -> str:
    return _find("navix task", name, import_package("navix", repr(name)).registry())


def find_xminigrid(name: object) -> str:
    known = import_package("xminigrid", repr(name)).registered_environments()
    if "xland" in name_key(name):
        raise InputError(
            f"{name!r} has no goal until it is given a ruleset. Make it with one in a factory of"
            " your own, through pc.envs.from_functions."
        )
    known = [XMINIGRID_PREFIX + each for each in known if each.startswith("MiniGrid-")]
    return _find("xminigrid task", name, known, "(?<=xminigrid)minigrid|v0$")


def _find(kind: str, name: object, known: Iterable[str], optional: str = "^$") -> str:
    """From any case and punctuation. The version may be left out where there is only one."""

    def key(text: object) -> str:
        return re.sub(optional, "", name_key(text))

    known = list(known)
    matches = [each for each in known if key(each) == key(name)] or [
        each for each in known if re.sub(r"v\d$", "", key(each)) == re.sub(r"v0$", "", key(name))
    ]
    if len(matches) > 1:
        raise InputError(f"{name!r} could be {' or '.join(matches)}. Give its version too.")
    if not matches:
        raise unknown_name(kind, name, known)
    return matches[0]
