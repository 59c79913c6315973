"""The seeds that a report compares, and the frame at which it compares them."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.reader import SeedResults
from pseudocount_jax.report.methods import Pool
from pseudocount_jax.report.metrics import SCORE


@dataclasses.dataclass(frozen=True)
class Trials:
    """One method's seeds on one game, which may come from several folders."""

    runs: list[SeedResults]
    rows: np.ndarray  # which of the runs' seeds take part, in the order of their numbers

    @property
    def seeds(self) -> np.ndarray:
        return self._gather([run.seeds for run in self.runs])

    @property
    def reached(self) -> np.ndarray:
        return self._gather([np.minimum(r.frames_reached(), r.frames) for r in self.runs])

    @property
    def failed(self) -> np.ndarray:
        return self._gather([np.isin(run.seeds, list(run.failures)) for run in self.runs])

    def scores_at(self, frames: ArrayLike) -> np.ndarray:
        return self._gather([run.scores_at(frames) for run in self.runs])

    def rooms_at(self, frames: ArrayLike) -> np.ndarray:
        return self._gather([run.rooms_at(frames) for run in self.runs])

    def with_runs(self) -> list[tuple[int, SeedResults]]:
        """Each seed, and the run that holds it."""
        pairs = [(seed, run) for run in self.runs for seed in run.seeds]
        return [pairs[row] for row in self.rows]

    def _gather(self, by_run: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(by_run)[self.rows]


# By game, and then by method.
ByGame = dict[str, dict[str, Trials]]


def trials_of(methods: Mapping[str, Sequence[Pool]]) -> dict[tuple[str, str], Trials]:
    """All the seeds, by game and method."""
    runs: dict[tuple[str, str], list[SeedResults]] = {}
    for label, pools in methods.items():
        for run in (run for pool in pools for run in pool.runs):
            runs.setdefault((run.settings["env"], label), []).append(run)
    return {
        cell: Trials(own, np.concatenate([run.seeds for run in own]).argsort())
        for cell, own in runs.items()
    }


def gather_trials(
    methods: Mapping[str, Sequence[Pool]], frames: int | None, notes: list[str], metric: str = SCORE
) -> tuple[ByGame, int]:
    """Without `frames`, compares at the most that every seed with a score has reached."""
    cells = trials_of(methods)

    def leave_out(
        reason: str, unfit: Mapping[tuple[str, str], np.ndarray], advice: str = "Train for longer."
    ) -> None:
        for (game, label), dropped in unfit.items():
            trials = cells.pop((game, label))
            if dropped.any():
                seeds = ", ".join(map(str, trials.seeds[dropped]))
                notes.append(f"Left out, as {reason}: {game}, {label}, seeds {seeds}.")
            if not dropped.all():
                cells[game, label] = Trials(trials.runs, trials.rows[~dropped])
        if not cells:
            raise InputError(f"No seed is left to report, as {reason}. {advice}")

    def unscored(frame: float) -> dict[tuple[str, str], np.ndarray]:
        return {cell: np.isnan(trials.scores_at([frame])[:, 0]) for cell, trials in cells.items()}

    failures = [
        f"{game}, {label}: {failure}"
        for (game, label), trials in cells.items()
        for run in trials.runs
        for failure in run.failures.values()
    ]
    notes += [f"Failed, in {failure}" for failure in failures]
    # A failed seed counts only at a frame that it reached, and never holds the others back.
    leave_out(
        "they failed",
        {cell: t.failed & (t.reached < (frames or np.inf)) for cell, t in cells.items()},
        " ".join(failures[:1]),
    )
    has_not, had_not = (
        f"no episode {verb} ended" if metric == SCORE else f"no {metric} {verb} been logged"
        for verb in ("has", "had")
    )
    leave_out(
        has_not,
        {cell: np.isnan(t.scores_at([np.inf])[:, 0]) & ~t.failed for cell, t in cells.items()},
    )
    if frames is None:
        frames, (game, label) = min((int(t.reached.min()), cell) for cell, t in cells.items())
        if (most := max(t.reached.max() for t in cells.values())) > frames:
            notes.append(
                f"Some seeds have reached {most:,} frames, but {game}, {label} only {frames:,}."
                " `frames` compares later, without those that are behind."
            )
    behind = {cell: trials.reached < frames for cell, trials in cells.items()}
    leave_out(f"{frames:,} frames have not been reached", behind)
    leave_out(f"{had_not} by frame {frames:,}", unscored(frames))
    games = sorted({game for game, _ in cells})
    return {g: {m: cells[g, m] for m in methods if (g, m) in cells} for g in games}, frames
