"""What is done, running and failed."""

import collections
import dataclasses
import os
from collections.abc import Collection, Sequence
from pathlib import Path

import psutil

from pseudocount_jax.folder import layout
from pseudocount_jax.folder.locks import is_live
from pseudocount_jax.folder.paths import output_folder
from pseudocount_jax.folder.positions import failed_positions
from pseudocount_jax.folder.reader import finished_frames
from pseudocount_jax.folder.sweep import Listing, read_ending, read_listings
from pseudocount_jax.folder.tables import last_frame
from pseudocount_jax.sweeps import slurm


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunStatus:
    """One run of a sweep.

    Attributes:
        state: "done", "running", "queued" (its job is about to run), "failed", "stopped", or
            "waiting" (for a job).
        frame: the latest that it logged.
        reason: why it failed.
        log: the output of its latest job.
    """

    folder: Path
    game: str
    label: str
    state: str
    frame: int
    reason: str
    log: Path | None


def status(out: str | os.PathLike[str]) -> list[RunStatus]:
    """The runs of the sweep last started in `out`, as `pseudocount sweep --status` shows them."""
    out = output_folder(out).absolute()
    return statuses(out, read_listings(out))


def statuses(out: Path, listings: Sequence[Listing]) -> list[RunStatus]:
    queued = slurm.queued_jobs() if any(listing.slurm_job for listing in listings) else set()
    found = []
    for listing in listings:
        state, reason = _state(out, listing, queued)
        found.append(
            RunStatus(
                folder=out / listing.folder,
                game=listing.game,
                label=listing.label,
                state=state,
                frame=last_frame(out / listing.folder / layout.METRICS),
                reason=reason,
                log=out / listing.log if listing.log else None,
            )
        )
    return found


def _state(out: Path, listing: Listing, queued: Collection[str]) -> tuple[str, str]:
    folder = out / listing.folder
    live = is_live(folder)  # first, as a run lets go of its folder after it has finished
    if finished_frames(folder) == listing.frames:
        causes = [str(position.failure) for position in failed_positions(folder).values()]
        return ("failed", " ".join(causes)) if causes else ("done", "")
    if live:
        return "running", ""
    if listing.slurm_job in queued or _is_starting(listing):
        return "queued", ""
    if not listing.log:
        return "waiting", ""
    killed = "failed", "Its job crashed, or was cancelled or killed, perhaps for want of memory."
    return read_ending(out / listing.log, listing.folder) or killed


def _is_starting(listing: Listing) -> bool:
    """Whether its local job lives. A process's number alone may have been used again."""
    try:
        command = psutil.Process(listing.process).cmdline() if listing.process else []
    except psutil.Error:
        return False
    return bool(command) and Path(command[-1]).name == Path(str(listing.log)).parent.name


def tally(runs: Sequence[RunStatus]) -> str:
    counts = collections.Counter(run.state for run in runs)
    text = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
    frames = [run.frame for run in runs if run.state == "running"]
    return f"{text} (the slowest running is at frame {min(frames):,})" if frames else text
