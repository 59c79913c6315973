"""The progress bar of a job."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from tqdm.auto import tqdm

from pseudocount_jax.runs.job import Trial

_SEEDS_LISTED = 8


class Progress:
    """Shows how far all trials are, and the recent score and rooms of those under way."""

    def __init__(self, trials: Sequence[Trial], unit: str, *, visible: bool) -> None:
        self._reached = {trial: _reached(trial) for trial in trials}
        self._bar = tqdm(
            total=sum(trial.run.config.frames for trial in trials),
            initial=sum(self._reached.values()),
            unit=f" {unit}",
            unit_scale=True,
            mininterval=1,
            smoothing=0.1,
            dynamic_ncols=True,
            disable=not visible,
        )

    def compiling(self, name: str) -> None:
        self._name, self._latest = name, dict[int, Mapping]()
        self._bar.set_description(f"compiling {name}")

    def working(self) -> None:
        self._bar.unpause()  # so that compiling does not count against the rate
        self._bar.set_description(self._name)

    def show(self, trials: Sequence[Trial], rows: Sequence[Mapping]) -> None:
        if rows:
            self._latest |= {row["seed"]: row for row in rows}
            self._bar.set_postfix_str(_summary([*self._latest.values()]), refresh=False)
        self._reached |= {trial: _reached(trial) for trial in trials}
        self._bar.update(sum(self._reached.values()) - self._bar.n)

    def close(self) -> None:
        self._bar.close()


def _reached(trial: Trial) -> int:
    return min(trial.position.frame, trial.run.config.frames)


def _summary(rows: list[Mapping]) -> str:
    scores = [row["score"] for row in rows if not math.isnan(row["score"])]
    text = f"score {fmean(scores):.4g}" if scores else "score -"
    if rooms := [row["rooms"] for row in sorted(rows, key=lambda r: r["seed"]) if "rooms" in row]:
        listed = len(rooms) <= _SEEDS_LISTED
        text += f", rooms {'/'.join(map(str, rooms)) if listed else f'{fmean(rooms):.1f}'}"
    return text
