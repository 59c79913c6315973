"""Writing files so that a kill at any moment leaves the old one or the new one."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from pseudocount_jax.folder import layout


def draft_of(path: Path) -> Path:
    return path.with_name(path.name + layout.DRAFT)


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Names `path` in an OSError. That of a full disk names nothing."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    draft = draft_of(path)
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "wb") as file:
                yield file
            sync(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=2).encode() + b"\n")


def sync(path: Path) -> None:
    """Waits until the file would outlast the machine."""
    with writing_to(path), open(path, "ab") as file:
        os.fsync(file.fileno())
