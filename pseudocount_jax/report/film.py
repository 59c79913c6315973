"""A GIF of an episode, with the bonus or the score traced beneath it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pseudocount_jax.folder.files import replacing
from pseudocount_jax.report.style import COLOURS

_WIDTH = 320
_CAPTION, _TRACE, _MARGIN = 18, 64, 6
# Atari's four frames to a step, to the nearest that a GIF can time.
_STEP_MILLISECONDS = 70


def save_film(
    path: Path,
    screens: Sequence[np.ndarray],
    values: np.ndarray,
    name: str = "bonus",
    steps: Sequence[int] | None = None,
) -> None:
    """`screens` are uint8, [H, W] or [H, W, 3]. `steps` numbers them, if some were skipped."""
    pictures = _pictures(screens, values, name, steps or range(1, len(screens) + 1))
    with replacing(path) as file:
        next(pictures).save(
            file, "GIF", save_all=True, append_images=pictures, duration=_STEP_MILLISECONDS, loop=0
        )


def _pictures(
    screens: Sequence[np.ndarray], values: np.ndarray, name: str, steps: Sequence[int]
) -> Iterator[Image.Image]:
    scale = max(1, _WIDTH // screens[0].shape[1])
    height, width = (scale * length for length in screens[0].shape[:2])
    floor = height + _CAPTION + _TRACE
    xs = np.linspace(_MARGIN, width - _MARGIN, len(values))
    above = values - min(values.min(), 0)
    ys = floor - _TRACE * above / (above.max() or 1)
    points = list(zip(xs.tolist(), ys.tolist(), strict=True))
    blank = Image.new("RGB", (width, floor + _MARGIN), "white")
    ImageDraw.Draw(blank).line(points, "lightgrey")
    for step, screen in enumerate(screens):
        picture = blank.copy()
        picture.paste(Image.fromarray(screen).resize((width, height), Image.Resampling.NEAREST))
        pen, (x, y) = ImageDraw.Draw(picture), points[step]
        pen.line(points[: step + 1], COLOURS[0])
        pen.ellipse((x - 3, y - 3, x + 3, y + 3), COLOURS[1])
        now, most = (
            f"{v:.0f}" if abs(v) >= 100 else f"{v:.3g}" for v in (values[step], values.max())
        )
        caption = f"step {steps[step]}    {name} {now}    (highest {most})"
        pen.text((_MARGIN, height + 2), caption, "black")
        yield picture.quantize(method=Image.Quantize.FASTOCTREE)
