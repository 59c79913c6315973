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
def replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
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
    with open(path, "ab") as file:
        os.fsync(file.fileno())
