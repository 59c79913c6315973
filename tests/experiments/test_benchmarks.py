import pytest

from experiments.benchmarks import accelerator
from experiments.benchmarks.launches import cost_of

PROGRAM = """
%moves (p: f32[4,3]) -> f32[3,4] {
  %p = f32[4,3]{1,0} parameter(0)
  ROOT %t = f32[3,4]{1,0} transpose(%p), dimensions={1,0}
}

%adds (p: f32[99]) -> f32[99] {
  %p = f32[99]{0} parameter(0)
  ROOT %s = f32[99]{0} add(%p, %p)
}

%turn (p: (f32[99], s16[7])) -> (f32[99], s16[7]) {
  %a = f32[99]{0} fusion(%x), kind=kLoop, calls=%adds
  %b = f32[3,4]{1,0} fusion(%y), kind=kLoop, calls=%moves
  ROOT %c = (f32[99]{0}, s16[7]{0}) tuple(%a, %z)
}

ENTRY %main (x: s16[7]) -> s16[7] {
  %k = s16[7]{0} copy(%x)
  %w = (f32[99]{0}, s16[7]{0}) while(%t), body=%turn, backend_config={"known_trip_count":{"n":"5"}}
}
"""


def test_launches_are_counted_through_loops_and_a_transposition_is_a_copy():
    assert cost_of(PROGRAM) == (1 + 5 * 2, 48)


@pytest.mark.parametrize("error", [1e-3, float("nan")])
def test_a_back_end_that_disagrees_is_not_timed(error, monkeypatch):
    monkeypatch.setattr(accelerator, "error_of", lambda *_: error)
    with pytest.raises(SystemExit, match="Do not use"):
        accelerator.benchmark()
