"""Paths as users give them, and as libraries can take them."""

import contextlib
import errno
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pseudocount_jax.errors import InputError

# More than the longest path inside a run's folder, which is that of a checkpoint's data.
_ROOM_INSIDE = 200
# TensorStore splits at a backslash, and refuses names like its own locks'. Orbax reads brackets as
# a pattern, and takes "gs:" or a first folder such as /gs for a bucket.
_PLAIN_NAME = re.compile(r"(?!.*\.__lock$)[A-Za-z0-9_ .,=+-]+")
_BUCKETS = ("gs", "s3", "az", "hf")


def user_path(name: str, given: Any, *, room: int = 0) -> Path:
    """`given` with ~ expanded, if the system allows a path `room` bytes longer than it."""
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise InputError(f"{name} must be the name of a file or folder, not {given!r}.")
    path = Path(os.path.expanduser(given))
    existing = next(filter(os.path.exists, (path.absolute(), *path.absolute().parents)))
    # The system looks no further than the first folder that is missing, so each is tried alone.
    inside = "x/" * (room // 2)
    for trial in (path.absolute() / inside, *(existing / part for part in path.parts)):
        try:
            os.stat(trial)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise InputError(
                    f"{name} is too long for this file system: {str(path)[:60]}... Most allow 255"
                    " bytes for each name in a path. Choose a shorter one."
                ) from None
    return path


def output_folder(given: Any, *, room: int = 0) -> Path:
    return user_path("`out`", given, room=_ROOM_INSIDE + room)


@contextlib.contextmanager
def plainly_named(path: Path) -> Iterator[Path]:
    """`path`, through a temporary link to its folder if orbax or TensorStore might misread that."""
    folder = path.parent.resolve()
    _, *names = folder.parts
    if all(map(_PLAIN_NAME.fullmatch, names)) and not set(names[:1]) & set(_BUCKETS):
        yield folder / path.name
        return
    with tempfile.TemporaryDirectory() as links:
        link = Path(links) / "folder"
        link.symlink_to(folder, target_is_directory=True)
        yield link / path.name


def folder_name(text: str) -> str:
    """A name that every file system takes, from a label or the name of a part."""
    name = re.sub(r"[^\w.+=-]+", "_", text).lstrip("_.=-+").rstrip("_.")[:150]
    return name.encode()[:255].decode(errors="ignore") or "method"  # file systems count bytes
