import pandas as pd
import pytest

import pseudocount_jax as pc
from pseudocount_jax.report import reference
from tests.report.folders import write_run


@pytest.fixture
def small_table(tmp_path, monkeypatch):
    """Two seeds of Pong, which score their frames and three times that, to 5,000 frames."""
    rows = [
        ("Pong", "Ours", seed, frame, seed * frame, 7)
        for seed in (1, 3)
        for frame in range(100, 5001, 100)
    ]
    table = pd.DataFrame(rows, columns=["game", "method", "seed", "frame", "score", "rooms"])
    table.to_csv(tmp_path / "ours.csv", index=False)
    monkeypatch.setattr(reference, "TABLE", tmp_path / "ours.csv")
    monkeypatch.setattr(reference, "EVERY", 100)


@pytest.mark.usefixtures("small_table")
def test_they_are_drawn_as_far_as_the_users_runs_and_change_no_table(tmp_path, monkeypatch):
    write_run(tmp_path / "runs" / "a", [1, 2], frames=950, sticky_actions=0.0)
    write_run(tmp_path / "runs" / "b", [3, 4], frames=950, env="Breakout")
    figures = {}
    monkeypatch.setitem(
        pc.report.compare.__globals__,
        "save_figure",
        lambda out, name, figure: figures.update({name: figure}),
    )
    beside = pc.report.compare(tmp_path / "runs", reference=True, out=tmp_path / "report")
    alone = pc.report.compare(tmp_path / "runs")
    for name in ("scores", "summary", "iqm", "improvement"):
        pd.testing.assert_frame_equal(getattr(beside, name), getattr(alone, name))
    assert any("sticky_actions=0.25" in note for note in beside.notes)
    for name, last in (("curves", 2000), ("rooms", 7)):
        breakout, pong = figures[name].axes
        assert (len(breakout.lines), len(pong.lines)) == (1, 2)
        assert pong.lines[-1].get_xydata()[-1].tolist() == [1000, last]
        assert figures[name].legends[0].get_texts()[-1].get_text() == "Ours (reference)"


@pytest.mark.usefixtures("small_table")
@pytest.mark.parametrize(
    ("env", "metric", "message"),
    [("Breakout", "score", "only of Pong"), ("Pong", "auc", "no other")],
)
def test_what_they_cannot_show_is_refused(env, metric, message, tmp_path):
    with pytest.raises(pc.InputError, match=message):
        pc.report.compare(write_run(tmp_path / "a", [1], env=env), reference=True, metric=metric)


def test_the_shipped_table_is_one_that_compare_reads():
    table = pc.report.reference_curves()
    assert not (table["frame"] % reference.EVERY).any()
    seeds = table[["game", "method", "seed"]].drop_duplicates()
    assert len(pc.report.compare(table).scores) == len(seeds)
