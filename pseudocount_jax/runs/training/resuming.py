"""Whether a folder holds this run, and where each of its seeds can go on from."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pseudocount_jax._settings import flag_of, shortened
from pseudocount_jax.envs.names import names_code
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.checkpoints import load_newest
from pseudocount_jax.folder.locks import claim
from pseudocount_jax.folder.positions import Position, failed_positions, frames_by_seed
from pseudocount_jax.folder.reader import finished_frames
from pseudocount_jax.folder.settings import (
    CHOICES,
    CODE,
    INCIDENTAL,
    PARTS,
    UNSTORED,
    amend_config,
    left_to_preset,
    read_code,
    read_settings,
)
from pseudocount_jax.folder.writer import is_vacant, occupied
from pseudocount_jax.runs.config import MOST_SEEDS, Configured, RunConfig, configure

LEGACY_MESSAGE = (
    "This folder is of an earlier release, whose bonus or task has since been mended. It goes on as"
    " it began, with --legacy, and reports keep it apart. For the mended ones, use another --out."
)


def as_started(folder: Path, config: RunConfig) -> RunConfig:
    """`config`, with the folder's own value for each setting that both leave to the preset.

    A run then resumes under its first command, whatever has become of the defaults.
    """
    if not (folder / layout.CONFIG).exists():
        return config
    stored, settings = read_settings(folder), config.settings()
    if any(stored[name] != settings[name] for name in ("env", "agent", "bonus", "preset")):
        return config
    left = left_to_preset(folder)
    own = kept_names(config, stored, left, (*CHOICES, *INCIDENTAL))
    if "frames" not in own and stored.get("anneal_frames") == stored["frames"]:
        own -= {"anneal_frames"}  # it follows --frames
    if names_code(stored.get("network")):  # no preset has one, and a folder is only data
        own -= {"network"}
    kept = configure(**settings | {name: stored[name] for name in own if name in stored})
    unchanged = {name for name in left if stored.get(name) == kept.settings().get(name)}
    return dataclasses.replace(kept, from_preset=config.from_preset | unchanged & set(settings))


def kept_names(
    config: Configured, stored: Mapping[str, Any], left: set[str], never: tuple[str, ...]
) -> set[str]:
    """Those that both `config` and the folder left to the preset, and a label unless given."""
    own = {name for name in config.from_preset if name == "label" or name in left - {*never}}
    return own if "frames" in own else own - _outgrown(stored, config.settings())


def _outgrown(stored: Mapping[str, Any], given: Mapping[str, Any]) -> set[str]:
    """SimHash's table grows with a run that is extended, and keeps its counts."""
    name = "simhash_table_size"
    is_longer = name in stored and name in given and given["frames"] > stored["frames"]
    return {name} if is_longer and given[name] % stored[name] == 0 else set()


def kept_message(asked: RunConfig, kept: RunConfig) -> str | None:
    defaults, own = shared_settings(asked), shared_settings(kept)
    if kept.run.legacy > asked.run.legacy:
        return LEGACY_MESSAGE
    changed = [f"{flag_of(name)} {own[name]}" for name in own if own[name] != defaults[name]]
    return f"The run keeps its own {', '.join(changed)}, not the preset's." if changed else None


def shared_settings(config: RunConfig) -> dict[str, Any]:
    """Those that decide the results."""
    return {name: value for name, value in config.settings().items() if name not in INCIDENTAL}


def is_finished(folder: Path, config: RunConfig) -> bool:
    check_holds(folder, config)
    return finished_frames(folder) == config.run.frames


def check_holds(folder: Path, config: RunConfig) -> None:
    """Refuses a folder that holds anything but this run, or a start of it."""
    if is_vacant(folder):
        if config.run.seeds > MOST_SEEDS:
            raise InputError(
                f"A run may have {MOST_SEEDS:,} seeds, not {config.run.seeds:,}. Split them over"
                " several runs with --first-seed, or a sweep's --seeds-per-job."
            )
        return
    if not (folder / layout.CONFIG).exists():
        raise occupied(folder)
    check_same_settings(folder, _stored_settings(folder, config), shared_settings(config))


def check_same_settings(folder: Path, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """`frames` may differ, unless the folder has passed those given."""
    stored, given = ({**UNSTORED, **each} for each in (stored, given))
    free = {"frames", *_outgrown(stored, given)}
    changed = [
        name for name in given if name in stored.keys() - free and stored[name] != given[name]
    ]
    if given["frames"] < stored["frames"] and _has_passed(folder, given["frames"]):
        changed.append("frames")
    hint = "Give the same settings to resume it, or choose another --out."
    if changed == ["anneal_frames"] and stored["anneal_frames"] == stored["frames"]:
        hint = (
            "Its step size falls to 0 at its last frame, so it cannot be extended or cut. Start"
            " in another --out, with --anneal-frames as large as you may want --frames."
        )
    if changed:
        differences = "; ".join(
            f"{name} ({flag_of(name)}) is {shortened(stored[name])} there and"
            f" {shortened(given[name])} here"
            for name in changed
        )
        raise InputError(f"{folder} holds a run with other settings: {differences}. {hint}")


def _stored_settings(folder: Path, config: RunConfig) -> dict[str, Any]:
    """Read as `config`'s are, without importing anything that the folder names."""
    stored, given = read_settings(folder), config.settings()
    own = {kind: given[kind] for kind in PARTS if names_code(stored.get(kind))}
    if not own:
        return configure(**stored).settings()
    if any(stored.get(kind) != given[kind] for kind in ("agent", *PARTS)):
        return stored
    # The user's factory may have gained or lost a setting, of which `check_code` tells.
    return configure(**{name: stored.get(name, given[name]) for name in given} | own).settings()


def code_history(folder: Path, now: Mapping[str, str]) -> dict[str, list[str]]:
    """Each version of the user's factories that has trained the run, the present one included."""
    earlier = _trained_with(folder)
    return {
        name: [*(other for other in earlier.get(name, ()) if other != code), code]
        for name, code in now.items()
    }


def check_code(folder: Path, config: Any) -> bool:
    """Refuses a factory that has changed, unless that is allowed. Says whether one has."""
    earlier, now = _trained_with(folder), config.code
    changed = [name for name, code in now.items() if earlier.get(name, [code])[-1:] != [code]]
    if changed and not config.run.allow_changed_code:
        raise InputError(
            f"The code of {' and '.join(changed)} has changed since it made {folder}, or Python's"
            " version has, so its results would pass for the new code's. Choose another --out. If"
            " the change is harmless, give --allow-changed-code."
        )
    return bool(changed)


def accept_code(folder: Path, config: Any) -> None:
    """For a finished run, so that it pools with those that the new code makes."""
    if check_code(folder, config):
        with claim(folder):
            amend_config(folder, {CODE: code_history(folder, config.code)})


def _trained_with(folder: Path) -> dict[str, list[str]]:
    """Nothing, for a run that never saved, as it starts afresh."""
    has_trained = (folder / layout.CONFIG).exists() and (
        finished_frames(folder) or frames_by_seed(folder) or failed_positions(folder)
    )
    return read_code(folder) if has_trained else {}


def _has_passed(folder: Path, frames: int) -> bool:
    """Until then, a run can be given fewer frames and be the run that had them from the start."""
    saved = (frame for own in frames_by_seed(folder).values() for frame in own)
    return max([finished_frames(folder), *saved]) >= frames


def newest_position(folder: Path, seed: int, like: Mapping[str, Any]) -> Position:
    """Of the seed's newest checkpoint that reads whole, or its start if it has never had one."""
    if loaded := load_newest(folder, seed, like):
        position, _ = loaded
        return position
    if finished := finished_frames(folder):
        raise InputError(
            f"{folder} finished {finished} frames, but seed {seed} has no checkpoint left to go on"
            f" from. Choose another --out, or delete {layout.FINISHED} to train it again from 0."
        )
    return Position(seed=seed)


def resuming_message(positions: Mapping[int, Position], frames: int) -> str:
    reached = [position.frame for position in positions.values() if not position.failure]
    under_way = [frame for frame in reached if 0 < frame < frames]
    message = f"resuming from frame {min(under_way or reached or [0])}"
    finished, unsaved = sum(frame >= frames for frame in reached), reached.count(0)
    if finished or 0 < unsaved < len(reached):
        message += f" (of {len(reached)} seeds, {finished} finished and {unsaved} start at 0)"
    return message
