import numpy as np
import pytest
from PIL import Image, ImageSequence

from pseudocount_jax.report.film import Trace, save_film


@pytest.mark.parametrize(
    ("trace", "heights"),
    [
        (Trace("score", np.array([-1.0, 0, 3])), [0, 0.25, 1]),
        (Trace("bonus", np.array([1.0, 4])), [0.25, 1]),
        (Trace("bonus", np.zeros(2)), [0, 0]),
        (Trace("count", np.array([0, 9, 99, np.inf]), is_logarithmic=True), [0, 0.5, 1, 1]),
    ],
)
def test_heights_worked_by_hand(trace, heights):
    np.testing.assert_allclose(trace.heights(), heights)


def test_each_trace_has_a_panel_of_its_own(tmp_path):
    screens = [np.zeros((10, 160), np.uint8)] * 2
    rising = Trace("count", np.array([0, np.inf]), is_logarithmic=True)
    save_film(tmp_path / "a.gif", screens, [rising, Trace("bonus", np.array([1.0, 0]))])
    with Image.open(tmp_path / "a.gif") as film:
        _, last = (np.asarray(each.convert("RGB"), int) for each in ImageSequence.Iterator(film))
    is_dot = last[..., 0] - last[..., 2] > 150
    upper, lower = (np.nonzero(panel)[0].mean() for panel in np.split(is_dot[20:], 2))
    assert (upper, lower) == pytest.approx((18, 82), abs=1)
