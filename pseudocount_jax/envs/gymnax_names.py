"""The names of gymnax's environments, read without importing it."""

import re
from types import ModuleType

from pseudocount_jax._common.checks import import_extra, unknown_name
from pseudocount_jax.envs.package_names import name_key

# Those known by their bare names too. MinAtar's bare names are Atari's.
_USUAL = (
    "Acrobot-v1",
    "CartPole-v1",
    "Catch-bsuite",
    "DeepSea-bsuite",
    "FourRooms-misc",
    "FrozenLake-misc",
    "MemoryChain-bsuite",
    "MountainCar-v0",
    "MountainCarContinuous-v0",
    "Pendulum-v1",
)

# Whose observations take finitely many values, though gymnax declares most of them as floats.
_DISCRETE = re.compile(
    r".*-MinAtar|(Catch|DeepSea|DiscountingChain|MemoryChain|UmbrellaChain)-bsuite"
    r"|(FourRooms|FrozenLake|MetaMaze|Snake)-misc"
)
_CONTINUOUS = ("MountainCarContinuous", "Pendulum", "PointRobot", "Reacher", "Swimmer")


def has_discrete_states(name: str) -> bool:
    return bool(_DISCRETE.fullmatch(name))


def import_gymnax(needed_by: str) -> ModuleType:
    return import_extra("gymnax", "gymnax>=1.1", needed_by)


def names_gymnax(name: object) -> bool:
    """Whether `name` is meant as one of gymnax's, be it spelt rightly or not."""
    return bool(re.search("minatar|bsuite|misc$", name_key(name))) or any(
        name_key(name) in _spellings(usual) for usual in _USUAL
    )


def find_gymnax(name: object) -> str:
    """The name as gymnax spells it, from any case and punctuation."""
    known = import_gymnax(repr(name)).registered_envs
    for each in known:
        if name_key(name) in _spellings(each):
            return each
    raise unknown_name("gymnax environment", name, known)


def has_continuous_actions(name: str) -> bool:
    return name.partition("-")[0] in _CONTINUOUS


def suggested_names() -> list[str]:
    return list(_USUAL)


def _spellings(name: str) -> set[str]:
    base, suite = name.split("-")
    return {name_key(name), name_key(suite + base), *([name_key(base)] if name in _USUAL else [])}
