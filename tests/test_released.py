import json

import pytest

from tests import released
from tests.released import INTERFACE, breaks, broken, interface

RECORD = json.loads(INTERFACE.read_text())


def test_every_released_call_flag_and_default_is_kept():
    pytest.importorskip("gymnasium")
    assert broken(RECORD, interface()) == []


@pytest.mark.parametrize(
    ("current", "is_break"),
    [
        ("a b=1 *c=2", False),
        ("a=0 b=1 d=3 *c=2 *e=4", False),
        ("a b=1 c=2 **rest", False),
        ("a b=1", True),
        ("a b *c=2", True),
        ("a b=1 *c=3", True),
        ("a d=3 b=1 *c=2", True),
        ("a *b=1 *c=2", True),
        ("a b=1 *c=2 *e", True),
    ],
)
def test_what_counts_as_a_break(current, is_break):
    assert breaks("a b=1 *c=2", current) == is_break


@pytest.mark.parametrize("current", [{"f": "a=2", "g": ""}, {"g": ""}])
def test_recording_only_adds(current, tmp_path, monkeypatch):
    monkeypatch.setattr(released, "INTERFACE", path := tmp_path / "interface.json")
    path.write_text('{"f": "a=1"}')
    monkeypatch.setattr(released, "interface", lambda: current)
    with pytest.raises(SystemExit, match=r"break released programs: \['f'\]"):
        released.record()
    assert path.read_text() == '{"f": "a=1"}'
    monkeypatch.setattr(released, "interface", lambda: {"f": "a=1 b=2", "g": ""})
    released.record()
    assert json.loads(path.read_text()) == {"f": "a=1 b=2", "g": ""}
