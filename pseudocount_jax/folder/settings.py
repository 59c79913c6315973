"""A run's settings, as its config.json keeps them."""

import importlib.metadata
import json
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pseudocount_jax._legacy import LEGACY
from pseudocount_jax._version import __version__
from pseudocount_jax.envs.names import GYMNAX, suite_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import write_json
from pseudocount_jax.folder.legacy import would_differ

# The settings that say where a run goes and what it logs. They change at most its rounding.
INCIDENTAL = (
    "label", "log_every", "tensorboard", "checkpoint_every", "devices", "group_size", "memory_gb",
    "cts_backend", "allow_changed_code",
)  # fmt: skip
# These say which run it is, and no preset fills them in.
CHOICES = ("env", "agent", "bonus", "preset", "seeds", "first_seed")
SEARCH_INCIDENTAL = (*INCIDENTAL, "workers")
SEARCH_CHOICES = ("env", "novelty", "seeds", "first_seed")
# The key that lists the settings which the user left to the preset.
FROM_PRESET = "from_preset"
# The key that lists, for each of the user's factories, the fingerprints that it was trained with.
CODE = "code_hashes"
NOT_SETTINGS = ("format_version", "versions", FROM_PRESET, CODE)
# These may name a user's code.
PARTS = ("env", "bonus", "network")

# Stored only where it is given. Runs are compared as if the others had None.
FROM_ROUTE = "from_route"
UNSTORED: dict[str, Any] = {FROM_ROUTE: None}

_ANY_AGENT = {"reward_clip": 1.0, "bonus_only": False}
_ON_POLICY = {
    "bonus_head": False,
    "imitation": 0.0,
    "imitation_batch": 32,
    "imitation_steps": 50000,
    "recurrent": False,
    "gru_size": 64,
    "normalise_observations": None,
    "normalise_rewards": None,
}
# By owner, each setting that a folder may lack, and the value at which a run does what it did
# without the setting. Every new setting needs an entry, and no entry ever changes.
WHEN_ABSENT: dict[tuple[str, str], dict[str, Any]] = {
    ("agent", "ppo"): _ANY_AGENT | _ON_POLICY,
    ("agent", "a2c"): _ANY_AGENT | _ON_POLICY,
    ("agent", "dqn"): _ANY_AGENT,
    ("suite", GYMNAX): {"memory_length": None},
    ("bonus", "cts"): {"cts_nodes": 0},
    ("bonus", "simhash"): {"simhash_exact": False},
}
_PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "envpool")


def write_settings(folder: Path, settings: Mapping[str, Any]) -> None:
    installed = {
        name: distribution.version
        for name in _PACKAGES
        for distribution in importlib.metadata.distributions(name=name)
    }
    versions = {"pseudocount-jax": __version__, "python": platform.python_version(), **installed}
    config = {"format_version": layout.FORMAT_VERSION, **settings, "versions": versions}
    write_json(folder / layout.CONFIG, config)


def amend_config(folder: Path, changes: Mapping[str, Any]) -> None:
    """Leaves the format and the versions as they were when the run was trained."""
    write_json(folder / layout.CONFIG, _read_config(folder, ()) | dict(changes))


def read_settings(folder: Path) -> dict[str, Any]:
    return _settings_in(_read_config(folder))


def _settings_in(config: Mapping[str, Any]) -> dict[str, Any]:
    return {name: config[name] for name in config if name not in NOT_SETTINGS} | _absent(config)


def is_search(folder: Path) -> bool:
    """False too if the config cannot be read, which reading its settings then explains."""
    try:
        return _is_of_search(_read_config(folder, ()))
    except InputError:
        return False


def _is_of_search(config: Mapping[str, Any]) -> bool:
    return "novelty" in config and "agent" not in config


def read_search_settings(folder: Path) -> dict[str, Any]:
    return _settings_in(_read_config(folder, SEARCH_CHOICES))


def read_code(folder: Path) -> dict[str, list[str]]:
    return _read_config(folder, ()).get(CODE, {})


def left_to_preset(folder: Path, choices: tuple[str, ...] = CHOICES) -> set[str]:
    """The settings that the run's command did not give. In format 1, any may be so."""
    config = _read_config(folder, choices)
    return {*config.get(FROM_PRESET, config.keys() - {"frames"}), *_absent(config)}


def seeds_of(settings: Mapping[str, Any]) -> range:
    return range(settings["first_seed"], settings["first_seed"] + settings["seeds"])


def method_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Runs that agree in these are trials of one method."""
    others = (
        "env",
        "seeds",
        "first_seed",
        *(INCIDENTAL if "agent" in settings else SEARCH_INCIDENTAL),
    )
    return {name: value for name, value in settings.items() if name not in others}


def _absent(config: Mapping[str, Any]) -> dict[str, Any]:
    owners = {**config, "suite": suite_of(config["env"])}
    return ({} if LEGACY in config else {LEGACY: would_differ(config)}) | {
        name: value
        for (kind, owner), values in WHEN_ABSENT.items()
        for name, value in values.items()
        if owners.get(kind) == owner and name not in config
    }


def _read_config(folder: Path, choices: tuple[str, ...] = CHOICES) -> dict[str, Any]:
    try:
        config = json.loads((folder / layout.CONFIG).read_bytes())
        layout.check_version(folder, config["format_version"])
        if choices == CHOICES and _is_of_search(config):
            raise InputError(
                f"{folder} holds a search, and not a training run. It goes on by `pseudocount"
                " search`, and pc.runs.load_search and pc.report.compare_searches read it."
            )
        if missing := [name for name in (*choices, "frames") if name not in config]:
            raise ValueError(f"it has no {missing[0]!r}")
        seeds_of(config)
        if not all(isinstance(each, list) for each in dict(config.get(CODE, {})).values()):
            raise ValueError(f"its {CODE} are no lists")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        kind = "search" if choices == SEARCH_CHOICES else "training run"
        raise InputError(
            f"{folder} is no run folder: its {layout.CONFIG} is not that of a {kind}"
            f" ({error}). Give the folder that was the run's --out."
        ) from None
    return config
