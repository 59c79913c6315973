"""A GIF of an episode, with the bonus, the pseudo-count or the score traced beneath it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from pseudocount_jax.folder.files import replacing
from pseudocount_jax.report.style import COLOURS

_WIDTH = 320
_CAPTION, _TRACE, _MARGIN = 18, 64, 6
_PANEL = _CAPTION + _TRACE + _MARGIN
# Atari's four frames to a step, to the nearest that a GIF can time.
_STEP_MILLISECONDS = 70


class Trace(NamedTuple):
    name: str
    values: np.ndarray  # one for each screen
    is_logarithmic: bool = False  # drawn as log(1 + value)

    def heights(self) -> np.ndarray:
        """From 0 to 1. A pseudo-count may be infinite, and is then drawn at the top."""
        drawn = np.log1p(self.values) if self.is_logarithmic else self.values
        finite = drawn[np.isfinite(drawn)]
        low, high = finite.min(initial=0), finite.max(initial=0)
        return np.nan_to_num((drawn - low) / (high - low or 1)).clip(0, 1)

    def caption(self, index: int) -> str:
        now, most = (
            f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"
            for value in (self.values[index], self.values.max())
        )
        return f"{self.name} {now}    (highest {most}{', log scale' * self.is_logarithmic})"


def save_film(
    path: Path,
    screens: Sequence[np.ndarray],
    traces: Sequence[Trace],
    steps: Sequence[int] | None = None,
) -> None:
    """`screens` are uint8, [H, W] or [H, W, 3]. `steps` numbers them, if some were skipped."""
    pictures = _pictures(screens, traces, steps or range(1, len(screens) + 1))
    with replacing(path) as file:
        next(pictures).save(
            file, "GIF", save_all=True, append_images=pictures, duration=_STEP_MILLISECONDS, loop=0
        )


def _pictures(
    screens: Sequence[np.ndarray], traces: Sequence[Trace], steps: Sequence[int]
) -> Iterator[Image.Image]:
    scale = max(1, _WIDTH // screens[0].shape[1])
    height, width = (scale * length for length in screens[0].shape[:2])
    blank = Image.new("RGB", (width, height + _PANEL * len(traces)), "white")
    xs = np.linspace(_MARGIN, width - _MARGIN, len(screens))
    panels = []
    for top, trace in zip(range(height, blank.height, _PANEL), traces, strict=True):
        ys = top + _CAPTION + _TRACE * (1 - trace.heights())
        points = list(zip(xs.tolist(), ys.tolist(), strict=True))
        ImageDraw.Draw(blank).line(points, "lightgrey")
        panels.append((top, trace, points))
    for index, screen in enumerate(screens):
        picture = blank.copy()
        picture.paste(Image.fromarray(screen).resize((width, height), Image.Resampling.NEAREST))
        pen = ImageDraw.Draw(picture)
        for top, trace, points in panels:
            x, y = points[index]
            pen.line(points[: index + 1], COLOURS[0])
            pen.ellipse((x - 3, y - 3, x + 3, y + 3), COLOURS[1])
            step = f"step {steps[index]}    " if top == height else ""
            pen.text((_MARGIN, top + 2), step + trace.caption(index), "black")
        yield picture.quantize(method=Image.Quantize.FASTOCTREE)
