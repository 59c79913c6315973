"""A sweep folder's own files: its list of runs, and what their jobs leave."""

import dataclasses
import json
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import write_json


@dataclasses.dataclass(kw_only=True)
class Listing:
    """One run of a sweep. Paths are relative to the sweep's folder, so that it can be moved."""

    folder: str
    game: str
    label: str
    frames: int
    log: str | None = None  # of its latest job
    slurm_job: str | None = None
    process: int | None = None  # of a local job


def write_listings(out: Path, listings: Sequence[Listing]) -> None:
    runs = list(map(dataclasses.asdict, listings))
    write_json(out / layout.SWEEP, {"format_version": layout.FORMAT_VERSION, "runs": runs})


def read_listings(out: Path) -> list[Listing]:
    try:
        sweep = json.loads((out / layout.SWEEP).read_bytes())
        layout.check_version(out, sweep["format_version"])
        return [Listing(**run) for run in sweep["runs"]]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{out} is no sweep folder: its {layout.SWEEP} cannot be read ({error})."
            " Give the folder that was the sweep's `out`."
        ) from None


def new_jobs_folder(out: Path) -> Path:
    """A job's files are named by its number, which a later job may get again."""
    return out / layout.JOBS / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"


def write_ending(log: Path, state: str, reason: str, refused: Mapping[Path, str] = {}) -> None:
    """`refused` has the reason of each run that the job could not take up."""
    by_name = {"/".join(folder.parts[-3:]): why for folder, why in refused.items()}
    write_json(log.with_suffix(".json"), {"state": state, "reason": reason, "refused": by_name})


def clear_ending(log: Path) -> None:
    log.with_suffix(".json").unlink(missing_ok=True)


def read_ending(log: Path, run: str) -> tuple[str, str] | None:
    """The state and reason that the job with this log gave as it ended, unless it was killed."""
    if not log.with_suffix(".json").exists():
        return None
    ending = json.loads(log.with_suffix(".json").read_bytes())
    if run in ending.get("refused", ()):
        return "failed", ending["refused"][run]
    return ending["state"], ending["reason"]


def unstarted_runs(folder: Path) -> list[str]:
    """Those that `folder` lists, if it is a sweep's, and that have no tables yet."""
    listings = read_listings(folder) if (folder / layout.SWEEP).exists() else []
    return [run.folder for run in listings if not (folder / run.folder / layout.METRICS).exists()]
