"""A job's settings, as its config.json keeps them."""

import dataclasses
import functools
import importlib.metadata
import json
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pseudocount_jax import __version__
from pseudocount_jax._common.legacy import LEGACY
from pseudocount_jax.bonus.visits import OBSERVATION
from pseudocount_jax.envs.names import suite_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import write_json
from pseudocount_jax.folder.legacy import would_differ
from pseudocount_jax.parts.agents import AGENTS
from pseudocount_jax.parts.bonuses import BONUSES
from pseudocount_jax.parts.envs import SUITES
from pseudocount_jax.parts.expressions import our_bonuses_in

# The settings that say where a run goes and what it logs. They change at most its rounding.
INCIDENTAL = (
    "label", "log_every", "tensorboard", "checkpoint_every", "devices", "group_size", "memory_gb",
    "cts_backend", "allow_changed_code",
)  # fmt: skip
# The key that lists the settings which the user left to the preset.
FROM_PRESET = "from_preset"
# The key that lists, for each of the user's factories, the fingerprints that it was trained with.
CODE = "code_hashes"
NOT_SETTINGS = ("format_version", "versions", FROM_PRESET, CODE)
# These may name a user's code.
PARTS = ("env", "agent", "bonus", "network")
MONITOR = "monitor"  # this may too, and starts the names of its own settings
# A command must give these itself. They are never taken over from a folder.
NEVER_KEPT = {MONITOR: None, "init_from": None, "init_bonus": False}

# Stored only where it is given. Runs are compared as if the others had None.
FROM_ROUTE = "from_route"
UNSTORED: dict[str, Any] = {FROM_ROUTE: None}

# A folder that lacks a setting ran at that setting's default, but for these, by bonus. Changing a
# default needs an entry here, and no entry ever changes.
WHEN_ABSENT: dict[str, dict[str, Any]] = {
    "cts": {"cts_nodes": 0},
    "simhash": {"simhash_exact": False},
    "rnd": {"rnd_normalise": True},
    "disagreement": {"disagreement_hidden": 128},
    "coin_flip": {"coin_flip_replays": 8, "coin_flip_replay_batch": None, "coin_flip_averaging": 0},
}
_PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "envpool")


class Kind(NamedTuple):
    """Of job."""

    name: str
    command: str
    readers: str
    choices: tuple[str, ...]  # the settings that say which job it is, which no preset fills in
    incidental: tuple[str, ...]


_SEEDS = ("seeds", "first_seed")
TRAINING = Kind(
    "training run",
    "train",
    "pc.runs.load reads",
    ("agent", "env", "bonus", "preset", *_SEEDS),
    INCIDENTAL,
)
SEARCH = Kind(
    "search",
    "search",
    "pc.runs.load_search and pc.report.compare_searches read",
    ("novelty", "env", *_SEEDS),
    (*INCIDENTAL, "workers"),
)
BANDITS = Kind(
    "bandit experiment",
    "bandits",
    "pc.runs.bandits reads",
    ("algorithms", "arms", *_SEEDS),
    INCIDENTAL,
)


def kind_of(settings: Mapping[str, Any]) -> Kind:
    return next((k for k in (TRAINING, SEARCH, BANDITS) if k.choices[0] in settings), TRAINING)


@dataclasses.dataclass(frozen=True)
class Stored:
    """A folder's config.json, as it was read or written."""

    folder: Path
    config: dict[str, Any]
    stamp: tuple[int, int] | None = None  # of the file that was read

    @classmethod
    def read(cls, folder: Path, kind: Kind | None = TRAINING) -> "Stored":
        """With no `kind`, any will do."""
        try:
            stamp, config = stamp_of(folder), json.loads((folder / layout.CONFIG).read_bytes())
            layout.check_version(folder, config["format_version"])
            found = kind_of(config)
            if kind and found != kind and found.choices[0] in config:
                raise InputError(
                    f"{folder} holds a {found.name}, and not a {kind.name}. It goes on by"
                    f" `pseudocount {found.command}`, and {found.readers} it."
                )
            needed = (*found.choices, "steps" if found == BANDITS else "frames")
            if missing := [name for name in needed if name not in config]:
                raise ValueError(f"it has no {missing[0]!r}")
            seeds_of(config)
            if not all(isinstance(each, list) for each in dict(config.get(CODE, {})).values()):
                raise ValueError(f"its {CODE} are no lists")
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{folder} is no run folder: its {layout.CONFIG} is not that of a"
                f" {(kind or TRAINING).name} ({error}). Give the folder that was the run's `out`."
            ) from None
        return cls(folder, config, stamp)

    @classmethod
    def of(cls, folder: Path, record: Mapping[str, Any]) -> "Stored":
        """As this release would write it."""
        installed = {
            name: distribution.version
            for name in _PACKAGES
            for distribution in importlib.metadata.distributions(name=name)
        }
        versions = {
            "pseudocount-jax": __version__,
            "python": platform.python_version(),
            **installed,
        }
        config = {"format_version": layout.FORMAT_VERSION, **record, "versions": versions}
        return cls(folder, as_stored(config))

    def write(self) -> None:
        write_json(self.folder / layout.CONFIG, self.config)

    def amended(self, changes: Mapping[str, Any]) -> "Stored":
        """Leaves the format and the versions as they were when the job ran."""
        (stored := Stored(self.folder, self.config | as_stored(changes))).write()
        return stored

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        own = {name: value for name, value in self.config.items() if name not in NOT_SETTINGS}
        return own | _absent(self.config)

    @property
    def code(self) -> dict[str, list[str]]:
        return self.config.get(CODE, {})

    @property
    def from_preset(self) -> set[str]:
        """The settings that the job's command did not give. In format 1, any may be so."""
        absent = self.settings.keys() - self.config.keys()
        return {*self.config.get(FROM_PRESET, self.config.keys() - {"frames"}), *absent}


def stamp_of(folder: Path) -> tuple[int, int]:
    """It changes whenever the folder's config is written."""
    about = (folder / layout.CONFIG).stat()
    return about.st_mtime_ns, about.st_size


def as_stored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With lists for tuples, and plain text for the names of factories."""
    return json.loads(json.dumps(settings))


def is_search(folder: Path) -> bool:
    """False too if the config cannot be read, which reading its settings then explains."""
    try:
        return kind_of(Stored.read(folder, None).config) == SEARCH
    except InputError:
        return False


def seeds_of(settings: Mapping[str, Any]) -> range:
    return range(settings["first_seed"], settings["first_seed"] + settings["seeds"])


def method_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Runs that agree in these are trials of one method."""
    others = ("env", *_SEEDS, *kind_of(settings).incidental)
    return {name: value for name, value in unmonitored(settings).items() if name not in others}


def unmonitored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without those of the monitor, which changes nothing that is learnt."""
    prefixes = (f"{MONITOR}_",) if settings.get(MONITOR) else ()
    return {n: v for n, v in settings.items() if n != MONITOR and not n.startswith(prefixes)}


def _absent(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are newer than the folder, at the values that it ran with."""
    if (kind := kind_of(config)) == BANDITS:
        return {}
    bonuses = our_bonuses_in(expression := str(config["bonus" if kind == TRAINING else "novelty"]))
    parts = [*map(BONUSES.get, bonuses), AGENTS.get(str(config.get("agent")))]
    parts += [SUITES.get(suite_of(config["env"]))] * (kind == TRAINING)
    values = {n: s.default for part in filter(None, parts) for n, s in part.settings.items()}
    values |= NEVER_KEPT if kind == TRAINING else {}
    values |= {"count_by": OBSERVATION} if "first_visit(" in expression else {}
    for bonus in bonuses:
        values |= WHEN_ABSENT.get(bonus, {})
    values |= {} if LEGACY in config else {LEGACY: would_differ(config)}
    return as_stored({name: value for name, value in values.items() if name not in config})
