"""Whether a folder holds this run, and where each of its seeds can go on from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pseudocount_jax._settings import flag_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.checkpoints import Position, load_newest, saved_frames
from pseudocount_jax.folder.reader import INCIDENTAL, finished_frames, read_settings
from pseudocount_jax.folder.writer import is_vacant, occupied
from pseudocount_jax.runs.config import RunConfig, configure


def shared_settings(config: RunConfig) -> dict[str, Any]:
    """Those that decide the results."""
    return {name: value for name, value in config.settings().items() if name not in INCIDENTAL}


def is_finished(folder: Path, config: RunConfig) -> bool:
    check_holds(folder, config)
    return finished_frames(folder) == config.run.frames


def check_holds(folder: Path, config: RunConfig) -> None:
    """Refuses a folder that holds anything but this run, or a start of it."""
    if is_vacant(folder):
        return
    if not (folder / layout.CONFIG).exists():
        raise occupied(folder)
    stored, given = configure(**read_settings(folder)).settings(), shared_settings(config)
    changed = [
        name
        for name in given
        if name in stored and name != "frames" and stored[name] != given[name]
    ]
    if given["frames"] < stored["frames"] and _has_passed(folder, config):
        changed.append("frames")
    if changed:
        differences = "; ".join(
            f"{name} ({flag_of(name)}) is {stored[name]} there and {given[name]} here"
            for name in changed
        )
        hint = "Give the same settings to resume it, or choose another --out."
        if changed == ["anneal_frames"] and stored["anneal_frames"] == stored["frames"]:
            hint = (
                "Its step size falls to 0 at its last frame, so it cannot be extended or cut. Start"
                " in another --out, with --anneal-frames as large as you may want --frames."
            )
        raise InputError(f"{folder} holds a run with other settings: {differences}. {hint}")


def _has_passed(folder: Path, config: RunConfig) -> bool:
    """Until then, a run can be given fewer frames and be the run that had them from the start."""
    saved = (frame for seed in config.seeds for frame in saved_frames(folder, seed))
    return max([finished_frames(folder), *saved]) >= config.run.frames


def newest_position(folder: Path, seed: int, like: Mapping[str, Any]) -> Position:
    """Of the seed's newest checkpoint that reads whole, or its start if it has never had one."""
    if loaded := load_newest(folder, seed, like):
        return loaded[0]
    if finished := finished_frames(folder):
        raise InputError(
            f"{folder} finished {finished} frames, but seed {seed} has no checkpoint left to go on"
            f" from. Choose another --out, or delete {layout.FINISHED} to train it again from 0."
        )
    return Position(seed=seed)


def resuming_message(positions: Mapping[int, Position], frames: int) -> str:
    reached = [position.frame for position in positions.values()]
    under_way = [frame for frame in reached if 0 < frame < frames]
    message = f"resuming from frame {min(under_way or reached)}"
    finished, unsaved = sum(frame >= frames for frame in reached), reached.count(0)
    if finished or 0 < unsaved < len(reached):
        message += f" (of {len(reached)} seeds, {finished} finished and {unsaved} start at 0)"
    return message
