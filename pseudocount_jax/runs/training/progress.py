"""The progress bar of a run."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from tqdm.auto import tqdm

_SEEDS_LISTED = 8


class Progress:
    """Shows all seeds' frames, and the recent score and rooms of the seeds under way."""

    def __init__(self, reached: Mapping[int, int], *, frames: int, visible: bool) -> None:
        self._frames = frames
        self._reached = {seed: min(frame, frames) for seed, frame in reached.items()}
        self._latest: dict[int, Mapping] = {}
        self._bar = tqdm(
            total=len(reached) * frames,
            initial=sum(self._reached.values()),
            unit=" frames",
            unit_scale=True,
            mininterval=1,
            smoothing=0.1,
            dynamic_ncols=True,
            disable=not visible,
        )

    def compiling(self, seeds: Sequence[int]) -> None:
        self._latest = {}
        self._name = f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {seeds[0]}-{seeds[-1]}"
        self._bar.set_description(f"compiling {self._name}")

    def training(self) -> None:
        self._bar.unpause()  # so that compiling does not count against the rate
        self._bar.set_description(self._name)

    def show(self, rows: Sequence[Mapping]) -> None:
        for row in rows:
            self._latest[row["seed"]] = row
            self._reached[row["seed"]] = min(row["frame"], self._frames)
        latest = [self._latest[seed] for seed in sorted(self._latest)]
        scores = [row["score"] for row in latest if not math.isnan(row["score"])]
        text = f"score {fmean(scores):.4g}" if scores else "score -"
        if rooms := [row["rooms"] for row in latest if "rooms" in row]:
            listed = len(rooms) <= _SEEDS_LISTED
            text += f", rooms {'/'.join(map(str, rooms)) if listed else f'{fmean(rooms):.1f}'}"
        self._bar.set_postfix_str(text, refresh=False)
        self._bar.update(sum(self._reached.values()) - self._bar.n)

    def close(self) -> None:
        self._bar.close()
