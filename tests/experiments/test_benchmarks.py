import sys

import pandas as pd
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


@pytest.mark.slow
def test_the_accelerators_command_gives_rates_and_memory_at_a_small_size(tmp_path, monkeypatch):
    peer = tmp_path / "ppo.py"
    peer.write_text("make_train = lambda config: lambda key: [key + config['TOTAL_TIMESTEPS']]")
    flags = f"--seeds 1 --ppo-seeds 2 --tasks CartPole --rounds 1 --peer {peer} --out {tmp_path}"
    monkeypatch.setattr(sys, "argv", ["accelerator", *flags.split()])
    accelerator.main()
    assert (pd.read_csv(tmp_path / "accelerator.csv")["reference"] > 0).all()
    table = pd.read_csv(tmp_path / "accelerator_ppo.csv", index_col="workload")
    assert list(table.index) == ["CartPole, 2 seeds", "purejaxrl, 2 seeds"]
    ours = table.iloc[0]
    # Two seeds of 9,347 weights, each with Adam's two moments.
    assert ours["per_second"] > 0
    assert 2 * 3 * 9347 * 4e-6 < ours["estimate_mb"] < ours["peak_mb"]
