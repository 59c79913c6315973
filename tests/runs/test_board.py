import time

from pseudocount_jax.runs.board import Board


def test_a_resume_within_the_second_keeps_the_earlier_events_and_sorts_after_them(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(time, "time", lambda: 1.8e9)
    for column in "earlier", "later":
        board = Board(tmp_path, {0: 0})
        board.log([{"seed": 0, "frame": 1, column: 1.0}])
        board.close()
    earlier, later = (path.read_bytes() for path in sorted(tmp_path.rglob("events*")))
    assert b"earlier" in earlier
    assert b"later" in later
