"""From the settings that a user gave to every setting of a job, with where each came from."""

import abc
import dataclasses
import inspect
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Self

from pseudocount_jax._common.checks import unknown_name
from pseudocount_jax._common.readers import Count, Positive, Text, count
from pseudocount_jax._common.settings import REQUIRED, Setting, Settings
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.settings import FROM_PRESET, NOT_SETTINGS, Kind
from pseudocount_jax.parts.part import Part
from pseudocount_jax.parts.presets import BY_LENGTH, Sourced, by_length

GIVEN = "given"
# Of a new run. Each seed has checkpoints of its own, and a line in each figure.
MOST_SEEDS = 4096
# The other arguments of `train` and `sweep`, which no part may have as a setting.
COMMAND_WORDS = (
    "out", "progress", "callback", "help", "show_settings", "distributed", "coordinator",
    "num_processes", "process_id", "games", "method", "methods", "grid", "status", "seeds_per_job",
    "runs_per_job", "parallel", "gpus", "slurm", "partition", "account", "cpus", "job_memory_gb",
    "time", "report",
)  # fmt: skip

# Groups of our own settings, under the titles by which help and messages know them.
Sections = Mapping[str, Mapping[str, Setting]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class SeedSettings(Settings):
    """Those that training and a search share.

    Attributes:
        first_seed: the seeds count up from this one.
        legacy: make the parts as folders of formats 1 and 2 had them.
        label: the name in reports.
        checkpoint_every: frames between a seed's checkpoints (every 5 minutes).
        group_size: the most seeds that a device takes at once (as many as fit).
        memory_gb: seeds run in groups that fit this (most of the free).
        allow_changed_code: go on though a factory of yours has changed, as that is harmless.
    """

    first_seed: Annotated[int, count(0)] = 0
    legacy: bool = False
    # The rest change no result, and are listed in folder.settings.INCIDENTAL.
    label: Text | None = None
    checkpoint_every: Annotated[int, count(1, 10**12)] | None = None
    group_size: Count | None = None
    memory_gb: Positive | None = None
    allow_changed_code: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(abc.ABC):
    """Every setting of one job."""

    kind: ClassVar[Kind]
    run: Any  # the job's own settings
    values: Mapping[str, Any]  # of its parts' settings
    parts: Any = dataclasses.field(compare=False)
    sources: Mapping[str, str] = dataclasses.field(compare=False)

    @abc.abstractmethod
    def again(self, **settings: Any) -> Self:
        """A config of this kind, from what `record` gives."""

    def check_new(self) -> None:
        """Refuses what only a folder that holds the job already may have."""
        return

    @property
    def seeds(self) -> range:
        return range(self.run.first_seed, self.run.first_seed + self.run.seeds)

    @property
    def frames(self) -> int:
        return self.run.frames

    @property
    def from_preset(self) -> set[str]:
        """Those that were not given. A folder that holds the job keeps its own values of them."""
        return {name for name, source in self.sources.items() if source != GIVEN}

    @property
    def code(self) -> dict[str, str]:
        """The fingerprint of each of the user's factories."""
        return {str(name): name.code for part in self.parts for name in part.factories}

    def settings(self) -> dict[str, Any]:
        return {**vars(self.run), **self.values}

    def deciding(self) -> dict[str, Any]:
        """The settings that decide the results."""
        return {n: value for n, value in self.settings().items() if n not in self.kind.incidental}

    def record(self) -> dict[str, Any]:
        return self.settings() | {FROM_PRESET: sorted(self.from_preset)}


def resolved(
    sections: Sections, given: Mapping[str, Any], presets: Mapping[str, Sourced], *length: int
) -> tuple[dict[str, Any], dict[str, str]]:
    """The value of each setting and its source: as given, or else a preset's, or else its default.

    `length` is the job's frames and steps, from which a preset may follow.
    """
    values, sources = {}, {}
    for title, settings in sections.items():
        for name, setting in settings.items():
            value, source = presets.get(name, (setting.default, f"default of {title}"))
            if name in given:
                value, source = given[name], source if name in given.get(FROM_PRESET, ()) else GIVEN
            elif value is REQUIRED:
                raise InputError(f"{title} has no default for `{name}`. Give it a value.")
            elif name in presets and value == BY_LENGTH:
                value = by_length(name, *length)
            values[name], sources[name] = setting.read(name, value), source
    return values, sources


def sections_of(parts: Iterable[Part]) -> dict[str, Mapping[str, Setting]]:
    sections: dict[str, Mapping[str, Setting]] = {}
    for part in parts:  # two lambdas may have one title
        sections[part.title] = {**sections.get(part.title, {}), **part.settings}
    return sections


def titles_by_setting(sections: Sections) -> dict[str, list[str]]:
    titles: dict[str, list[str]] = {}
    for title, settings in sections.items():
        for name in settings:
            titles.setdefault(name, []).append(title)
    return titles


def check_names_differ(parts: Iterable[Part], of_run: Iterable[str]) -> None:
    owners = dict.fromkeys([*of_run, *COMMAND_WORDS, *NOT_SETTINGS], "the run")
    for part in sorted(parts, key=lambda part: bool(part.factories)):
        for name in part.settings:
            if name in owners:
                prefix = part.title.rpartition(":")[2].rpartition(".")[2].strip("<>()")
                raise InputError(
                    f"{part.title} has a setting {name}, and so has {owners[name]}, so `{name}`"
                    f" would be ambiguous. Rename it, as in {prefix}_{name}."
                )
            owners[name] = part.title


def unused(name: str, parts: Collection[Part], known: Iterable[str], ours: Sections) -> InputError:
    """The error for a name that is not one of the `known` settings of a job with these parts."""
    for factory in (each for part in parts for each in part.factories):
        if name in inspect.signature(factory.factory).parameters:
            return InputError(
                f"`{name}` is an argument of {factory}, but no setting. A setting comes after a *"
                " in the factory's arguments, and its default is a number, text, true or false,"
                " None, or a tuple of those."
            )
    if owners := (titles := titles_by_setting(ours)).get(name):
        return InputError(
            f"`{name}` is a setting of {' and '.join(owners)}, which this run does not use. Leave"
            " it out."
        )
    own = (f" {p.title} has: {', '.join(p.settings) or 'none'}." for p in parts if p.factories)
    error = unknown_name("setting", name, [*known, *titles])
    if prefixed := [f"`{each}`" for each in known if each.endswith(f"_{name}")]:
        error = InputError(f"Unknown setting {name!r}. Did you mean {' or '.join(prefixed)}?")
    return InputError(f"{error}{''.join(own)}")
