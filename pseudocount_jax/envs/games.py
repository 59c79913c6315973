"""The Atari games: their names, and where they keep the room number."""

import re
import unicodedata
from collections.abc import Iterable
from types import ModuleType

from pseudocount_jax._common.checks import import_extra, unknown_name
from pseudocount_jax._common.legacy import is_legacy
from pseudocount_jax.errors import InputError

ROOM_BYTE = {"MontezumaRevenge": 3, "Venture": 90, "Hero": 28, "PrivateEye": 92}

# The games whose memory, once loaded, is not what a reset leaves.
STARTS_ELSEWHERE_UNLESS_RESET = (
    "Assault", "Backgammon", "BeamRider", "Berzerk", "Boxing", "DemonAttack", "ElevatorAction",
    "FishingDerby", "Freeway", "Frostbite", "HauntedHouse", "Kaboom", "Pitfall2", "PrivateEye",
    "SirLancelot", "Solaris", "SpaceWar", "Surround",
)  # fmt: skip

# Gym's suffixes that ask for other frame skips, stickiness or observations than ours.
_OTHER_SETTINGS = re.compile(r"([-_]ram)?[-_]?(noframeskip|deterministic)?([-_]v[0-5])?$")
# By `game_key`, how papers also write some games.
_ALSO_WRITTEN = {
    "montezuma": "montezumarevenge",
    "montezumasrevenge": "montezumarevenge",
    "yarrevenge": "yarsrevenge",
    "jamesbond007": "jamesbond",
    "upanddown": "upndown",
}


def import_envpool(game: str) -> ModuleType:
    return import_extra("envpool", "envpool>=1.2.5", f"{game!r} is taken for an Atari game, and so")


def find_game(name: str, also_suggest: Iterable[str] = ()) -> str:
    """The game's name as EnvPool spells it, from any of the usual spellings."""
    import_envpool(name)
    from envpool.atari.registration import atari_game_list

    return game_among(atari_game_list, name, also_suggest)


def import_roms(game: str) -> ModuleType:
    return import_extra("ale_py.roms", "ale-py>=0.12", f"A search of the Atari game {game!r}")


def rom_of(game: str) -> str:
    """The path of ale-py's ROM, for a name that `game_among` gave."""
    roms = import_roms(game)
    (rom,) = (rom for rom in roms.get_all_rom_ids() if rom.replace("_", "") == game_key(game))
    return str(roms.get_rom_path(rom))


def needs_reset(game: str) -> bool:
    """Whether ale-py's game must be reset once it is loaded, to start where EnvPool's does."""
    return game in STARTS_ELSEWHERE_UNLESS_RESET and not is_legacy()


def game_among(roms: Iterable[str], name: str, also_suggest: Iterable[str] = ()) -> str:
    games = {
        rom.replace("_", ""): "".join(word.capitalize() for word in rom.split("_")) for rom in roms
    }
    if game := games.get(game_key(name)):
        return game
    if game := games.get(game_key(_OTHER_SETTINGS.sub("", str(name).strip().lower()))):
        raise InputError(
            f"{name!r} asks for settings that are not applied here. Use {game!r}: games run from"
            " pixels with a frame skip of 4, and with sticky actions unless `sticky_actions` is 0."
        )
    raise unknown_name("game", name, [*games.values(), *also_suggest])


def game_key(name: object) -> str:
    """The same for all the usual spellings of a game."""
    return re.sub(r"^ale/|[-_]v5$|['’]s\b|[\W_]", "", str(name).strip().lower())


def loose_key(name: object) -> str:
    """Also the same whatever Gym's suffixes ask for, and for `module:factory` and its factory."""
    text = unicodedata.normalize("NFKC", str(name)).strip().lower().rpartition(":")[2]
    key = game_key(_OTHER_SETTINGS.sub("", re.sub(r"-(bsuite|misc)$", "", text)))
    key = re.sub(r"^(minatar)(.+)", r"\2\1", key)
    return _ALSO_WRITTEN.get(key, key)
