"""Whether a folder holds this job, and with which settings and code it goes on."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pseudocount_jax._common.messages import shortened
from pseudocount_jax.envs.names import names_code
from pseudocount_jax.errors import InputError, RunWarning
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.positions import failed_positions, frames_by_seed
from pseudocount_jax.folder.reader import finished_frames
from pseudocount_jax.folder.settings import (
    FROM_PRESET,
    NEVER_KEPT,
    UNSTORED,
    Kind,
    Stored,
    as_stored,
    stamp_of,
)
from pseudocount_jax.folder.writer import is_vacant, occupied
from pseudocount_jax.parts.fingerprint import OF_SOURCE
from pseudocount_jax.runs.config import Config

C = TypeVar("C", bound=Config)


def stored_in(folder: Path, kind: Kind) -> Stored | None:
    """None if the folder is free. It refuses one that holds anything but a job of this kind."""
    if is_vacant(folder):
        return None
    if not (folder / layout.CONFIG).exists():
        raise occupied(folder)
    return Stored.read(folder, kind)


def check_untouched(folder: Path, stored: Stored | None) -> None:
    """Once the folder is locked, as another process may have come first."""
    if not (stored.stamp == stamp_of(folder) if stored else is_vacant(folder)):
        raise InputError(
            f"Another process has just used {folder}. Start again, or choose another `out`."
        )


def as_started(stored: Stored | None, asked: C) -> C:
    """`asked`, with the folder's own value for each setting that both leave to the preset.

    A job then resumes under its first command, whatever has become of the defaults.
    """
    if not (stored and asked.sources):
        return asked
    theirs, ours, kind = _with_new_names(stored.settings, asked), asked.settings(), asked.kind
    if any(theirs[name] != ours[name] for name in set(kind.choices) - {"seeds", "first_seed"}):
        return asked
    kept = asked.from_preset & ({"label"} | stored.from_preset - {*kind.choices, *kind.incidental})
    kept -= NEVER_KEPT.keys()
    if "frames" not in kept:
        kept -= _outgrown(theirs, ours)
        if theirs.get("anneal_frames") == theirs["frames"]:
            kept -= {"anneal_frames"}  # it follows the frames
    if names_code(theirs.get("network")):  # no preset has one, and a folder is only data
        kept -= {"network"}
    ours |= {name: theirs[name] for name in kept & theirs.keys()}
    unchanged = {
        name for name in stored.from_preset & ours.keys() if theirs.get(name) == ours[name]
    }
    return asked.again(**ours, **{FROM_PRESET: asked.from_preset | unchanged})


def kept_message(asked: Config, kept: Config) -> str | None:
    defaults, own = asked.deciding(), kept.deciding()
    if own.get("legacy") and not defaults["legacy"]:
        return (
            "This folder is of an earlier release, whose bonus or task has since been mended. It"
            " goes on as it began, with `legacy=True`, and reports keep it apart. For the mended"
            " ones, use another `out`."
        )
    changed = [f"`{name}={own[name]!r}`" for name in own if own[name] != defaults[name]]
    return f"The run keeps its own {', '.join(changed)}, not the preset's." if changed else None


def check_same_settings(stored: Stored, config: Config) -> None:
    """`frames` may differ, unless the folder has passed those given."""
    theirs = UNSTORED | _with_new_names(stored.settings, config)
    ours = UNSTORED | as_stored(config.deciding())
    free = {"frames", *_outgrown(theirs, ours)}
    changed = [name for name in ours if name in theirs.keys() - free and theirs[name] != ours[name]]
    if config.frames < theirs.get("frames", 0) and _has_passed(stored.folder, config.frames):
        changed.append("frames")
    hint = "Give the same settings to resume it, or choose another `out`."
    if changed == ["anneal_frames"] and theirs["anneal_frames"] == theirs["frames"]:
        hint = (
            "Its learning rate falls to 0 at its last frame, so it cannot be extended or cut. Start"
            " in another `out`, with `anneal_frames` as large as you may want `frames`."
        )
    if changed:
        differences = "; ".join(
            f"`{name}` is {shortened(theirs[name])} there and {shortened(ours[name])} here"
            for name in changed
        )
        raise InputError(f"{stored.folder} holds a run with other settings: {differences}. {hint}")


def _outgrown(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> set[str]:
    """SimHash's table grows with a run that is extended, and keeps its counts."""
    name = "simhash_table_size"
    is_longer = name in theirs and name in ours and ours["frames"] > theirs["frames"]
    return {name} if is_longer and ours[name] % theirs[name] == 0 else set()


def _with_new_names(theirs: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """The name of a lambda ends in a hash, which formats 1 and 2 took from its compiled code."""

    def is_renamed(old: Any, new: Any) -> bool:
        (stem, _, before), (same, _, now) = str(old).partition("#"), str(new).partition("#")
        return stem == same and now.endswith(OF_SOURCE) and not before.endswith(OF_SOURCE)

    ours = config.settings()
    return {n: ours[n] if is_renamed(v, ours.get(n)) else v for n, v in theirs.items()}


def _has_passed(folder: Path, frames: int) -> bool:
    """Until then, a run can be given fewer frames and be the run that had them from the start."""
    saved = (frame for own in frames_by_seed(folder).values() for frame in own)
    return max([finished_frames(folder), *saved]) >= frames


def checked_code(stored: Stored | None, config: Config) -> dict[str, list[str]]:
    """Each version of the user's factories that the job will have run, the present one last.

    It refuses a factory that has changed, unless that is allowed.
    """
    earlier, now = stored.code if stored and _has_saved(stored.folder) else {}, config.code
    last = {name: earlier[name][-1] for name in now if earlier.get(name)}
    known = [
        name for name in last if last[name].endswith(OF_SOURCE) and now[name].endswith(OF_SOURCE)
    ]
    changed = [name for name in known if last[name] != now[name]]
    if stored and not config.run.allow_changed_code:
        if changed:
            raise InputError(
                f"The code of {' and '.join(changed)} has changed since it made {stored.folder}, so"
                " its results would pass for the new code's. Choose another `out`. If the change is"
                " harmless, give `allow_changed_code=True`."
            )
        if unknown := [name for name in now if earlier and name not in known]:
            warnings.warn(
                f"There is no hash of the source of {' and '.join(unknown)} to compare with that"
                f" which made {stored.folder}, so it is taken to be unchanged.",
                RunWarning,
                stacklevel=2,
            )
    return {
        name: [*(other for other in earlier.get(name, ()) if other != code), code]
        for name, code in now.items()
    }


def _has_saved(folder: Path) -> bool:
    """A job that has not starts afresh."""
    has_records = (folder / layout.RECORDS).exists()
    return any(
        [has_records, finished_frames(folder), frames_by_seed(folder), failed_positions(folder)]
    )
