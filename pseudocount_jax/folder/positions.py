"""How far each seed has got: at its checkpoints, and where it failed."""

import contextlib
import dataclasses
import json
import re
from pathlib import Path

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import write_json


@dataclasses.dataclass(kw_only=True)
class Position:
    """How far one seed has got, in what the host counts."""

    seed: int
    frame: int = 0
    steps: int = 0  # of the agent
    episode_rows: int = 0
    metric_rows: int = 0
    recent_scores: list[float] = dataclasses.field(default_factory=list)
    pictured_rooms: list[int] = dataclasses.field(default_factory=list)
    # The cells of a grid that it has been in, each as row × 2³² + column.
    cells: list[int] = dataclasses.field(default_factory=list)
    # Under `init_from`, the frame of the checkpoint that it started from.
    started_from: int | None = None
    # By column, the total and the count so far of the next row of metrics.
    sums: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    # Why the seed goes no further, as a sentence that names it.
    failure: str | None = None

    def is_done(self, frames: int) -> bool:
        return self.frame >= frames or self.failure is not None

    def rows_of(self, table: str) -> int:
        return self.episode_rows if table == layout.EPISODES else self.metric_rows


def write_position(path: Path, position: Position) -> None:
    write_json(path, {"format_version": layout.FORMAT_VERSION, **dataclasses.asdict(position)})


def read_position(path: Path) -> tuple[Position, int]:
    """With the version of the format that it was saved in."""
    about = json.loads(path.read_bytes())
    layout.check_version(path.parent, version := about.pop("format_version"))
    return Position(**about), version


def failure_path(folder: Path, seed: int) -> Path:
    return folder / layout.FAILED / f"seed-{seed}.json"


def failed_positions(folder: Path) -> dict[int, Position]:
    failed = {}
    for path in (folder / layout.FAILED).glob("seed-*.json"):
        try:
            position, _ = read_position(path)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"Cannot read {path} ({error}), which says why that seed failed. Restore it."
            ) from None
        failed[position.seed] = position
    return dict(sorted(failed.items()))


def checkpoint_path(folder: Path, seed: int, frame: int) -> Path:
    return folder / layout.CHECKPOINTS / f"seed-{seed}-frame-{frame}"


def frames_by_seed(folder: Path, seed: int | None = None) -> dict[int, list[int]]:
    """The frames at which each seed, or only `seed`, has a checkpoint, newest first."""
    frames: dict[int, list[int]] = {}
    for path in (folder / layout.CHECKPOINTS).glob("*" if seed is None else f"seed-{seed}-*"):
        if parts := re.fullmatch(r"seed-(\d+)-frame-(\d+)", path.name):
            frames.setdefault(int(parts[1]), []).append(int(parts[2]))
    return {seed: sorted(own, reverse=True) for seed, own in frames.items()}


def saved_positions(folder: Path) -> dict[int, Position]:
    """Each seed's furthest position that can be read. A live run may be removing the older ones."""
    positions = failed_positions(folder)
    for seed, frames in frames_by_seed(folder).items():
        for frame in frames:
            if seed not in positions:
                path = checkpoint_path(folder, seed, frame) / layout.POSITION
                with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
                    positions[seed], _ = read_position(path)
    return positions
