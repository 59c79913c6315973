"""Each seed's checkpoints. They are a seed's own, so any devices and groups can take them up."""

import errno
import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pseudocount_jax.bonus.sketch import widened
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import draft_of
from pseudocount_jax.folder.migrations import arrays_to_derive, stored_names, zeroed_arrays
from pseudocount_jax.folder.positions import (
    Position,
    checkpoint_path,
    frames_by_seed,
    read_position,
    write_position,
)

_KEPT = 2


class DamagedError(InputError):
    """A checkpoint cannot be read, though an older one may be."""


def saved_frames(folder: Path, seed: int) -> list[int]:
    """The frames at which `seed` has a checkpoint, newest first."""
    return frames_by_seed(folder, seed).get(seed, [])


def save_checkpoint(folder: Path, position: Position, arrays: Mapping[str, np.ndarray]) -> None:
    from pseudocount_jax.folder.arrays import save_arrays  # reports need not wait for orbax

    path = checkpoint_path(folder, position.seed, position.frame)
    draft = draft_of(path)
    try:
        write_position(draft / layout.POSITION, position)
        save_arrays(draft / layout.ARRAYS, arrays)
        draft.rename(path)
    except (OSError, ValueError) as error:  # TensorStore raises ValueError for a full disk
        shutil.rmtree(draft, ignore_errors=True)
        raise OSError(errno.EIO, f"it was not saved: {_cause(error)}", str(path)) from error
    for frame in saved_frames(folder, position.seed)[_KEPT:]:
        _remove(checkpoint_path(folder, position.seed, frame))


def load_checkpoint(
    folder: Path, seed: int, frame: int, like: Mapping[str, Any]
) -> tuple[Position, dict[str, np.ndarray]]:
    """The arrays named in `like`, each of which must have the shape and type that it has there."""
    from pseudocount_jax.folder.arrays import load_arrays

    path = checkpoint_path(folder, seed, frame)
    try:
        position, version = read_position(path / layout.POSITION)
        if (position.seed, position.frame) != (seed, frame):
            raise ValueError(f"it holds seed {position.seed} at frame {position.frame}")
        derived = arrays_to_derive(folder, position, version) | zeroed_arrays(like, version)
        names = stored_names(like, version)
        read = load_arrays(
            path / layout.ARRAYS, map(names.__getitem__, like.keys() - derived), version
        )
        arrays = {name: derived[name] if name in derived else read[names[name]] for name in like}
        for name, wanted in like.items():
            if name.endswith("sketch.cells"):  # a run that was extended has a larger one
                arrays[name] = widened(arrays[name], wanted.shape[-1])
            if (arrays[name].shape, arrays[name].dtype) != (wanted.shape, wanted.dtype):
                raise ValueError(f"its {name} does not fit the settings in {layout.CONFIG}")
    except (InputError, MemoryError):
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedError(f"The checkpoint {path} cannot be read: {_cause(error)}.") from error
    return position, arrays


def saved_shapes(folder: Path, seed: int, frame: int) -> dict[str, tuple[int, ...]]:
    """Of a checkpoint's arrays, none of which is read."""
    from pseudocount_jax.folder.arrays import shapes_of_arrays

    path = checkpoint_path(folder, seed, frame)
    try:
        return shapes_of_arrays(path / layout.ARRAYS, read_position(path / layout.POSITION)[1])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedError(f"The checkpoint {path} cannot be read: {_cause(error)}.") from error


def load_newest(
    folder: Path, seed: int, like: Mapping[str, Any]
) -> tuple[Position, dict[str, np.ndarray]] | None:
    """The seed's newest checkpoint that reads whole, or None if it has none at all."""
    frames = saved_frames(folder, seed)
    for frame in frames:
        try:
            return load_checkpoint(folder, seed, frame, like)
        except DamagedError as error:
            if frame == frames[-1]:
                raise InputError(
                    f"{error} Seed {seed} has no earlier one. Restore it, or delete that seed's"
                    " checkpoints to train it again from frame 0."
                ) from None
            print(f"{error} Going back to the one before.", file=sys.stderr)
    return None


def discard_later(folder: Path, positions: Mapping[int, Position]) -> None:
    """Removes the checkpoints past each seed's position, and whatever a kill left half written."""
    for draft in (folder / layout.CHECKPOINTS).glob(f"*{layout.DRAFT}"):
        shutil.rmtree(draft)
    for seed, frames in frames_by_seed(folder).items():
        for frame in frames:
            if seed in positions and frame > positions[seed].frame:
                _remove(checkpoint_path(folder, seed, frame))


def _remove(path: Path) -> None:
    # Renamed first, so that a kill does not leave half a checkpoint under a good name.
    shutil.rmtree(path.rename(draft_of(path)))


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    text = getattr(error, "strerror", None) or str(error)
    # TensorStore's messages run to pages.
    if code := re.search(r"(?:os_error_code='|OS error )(\d+)", text):
        return os.strerror(int(code[1]))
    return re.split(r" \[|\n| in OCDBT| at local file", text)[0][:200]
